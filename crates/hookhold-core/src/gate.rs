//! What all dispatchers share about one destination: whether it is down, and its rate.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::key::Key;
use crate::outbox::{Sent, Verdict};
use crate::retry::doubling;
use crate::time::Timestamp;
use crate::work::EARLY;

/// This many different deliveries must fail in a row, so that one bad payload holds up nothing.
const FAILURES_TO_HOLD: usize = 5;
const FIRST_PROBE: Duration = Duration::from_secs(10);
const LONGEST_PROBE_WAIT: Duration = Duration::from_secs(5 * 60);
/// For probes that each leave a delivery in review.
const LONGEST_COSTLY_PROBE_WAIT: Duration = Duration::from_secs(60 * 60);
/// A dispatcher waits at most this long for its turn. The sweeper paces the rest.
const LONGEST_TURN_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// The deliveries that have failed since the last sign of life.
    pub failing: Vec<String>,
    pub hold: Option<Hold>,
    /// The first turn under the rate that nobody has taken, in epoch microseconds.
    pub next_turn: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Timestamp,
    pub next_probe: Timestamp,
    pub probes: u32,
}

impl Gate {
    /// Takes turns for up to `wanted` sends, and gives the time of each.
    pub fn admit(
        &mut self,
        wanted: usize,
        rate: Option<NonZeroU32>,
        now: Timestamp,
    ) -> Vec<Timestamp> {
        match rate {
            _ if self.hold.is_some() => self.take_probe(now).then_some(now).into_iter().collect(),
            Some(rate) => self.take_turns(wanted, rate, now),
            None => vec![now; wanted],
        }
    }

    /// Takes the one send that a held destination gets now, if it is time for it.
    fn take_probe(&mut self, now: Timestamp) -> bool {
        let Some(hold) = self.hold.as_mut().filter(|hold| hold.next_probe <= now + EARLY) else {
            return false;
        };
        hold.probes += 1;
        hold.next_probe = now + doubling(FIRST_PROBE, hold.probes, LONGEST_PROBE_WAIT);
        true
    }

    /// `repeatable` says whether the delivery can be sent again after an unknown result.
    pub fn observe(&mut self, key: &Key, sent: &Sent, repeatable: bool, now: Timestamp) {
        if !sent.verdict.suggests_outage() {
            self.failing.clear();
            self.hold = None;
            return;
        }
        let key = key.to_string();
        if self.failing.len() < FAILURES_TO_HOLD && !self.failing.contains(&key) {
            self.failing.push(key);
        }
        if self.failing.len() < FAILURES_TO_HOLD {
            return;
        }
        let first = Hold { since: now, next_probe: now + FIRST_PROBE, probes: 0 };
        let hold = self.hold.get_or_insert(first);
        if sent.verdict == Verdict::Unknown && !repeatable && hold.probes > 0 {
            hold.next_probe =
                now + doubling(FIRST_PROBE, 2 * hold.probes, LONGEST_COSTLY_PROBE_WAIT);
        }
        if sent.retry_after.is_some() {
            hold.next_probe = hold.next_probe.max(sent.not_before(now));
        }
    }

    fn take_turns(&mut self, wanted: usize, rate: NonZeroU32, now: Timestamp) -> Vec<Timestamp> {
        let spacing = 1_000_000u64.div_ceil(rate.get().into());
        let first = self.next_turn.max(now.millis() * 1000);
        let turns: Vec<Timestamp> = (0..wanted as u64)
            .map(|turn| Timestamp::from_millis((first + turn * spacing) / 1000))
            .take_while(|&at| at <= now + LONGEST_TURN_WAIT)
            .collect();
        if !turns.is_empty() {
            self.next_turn = first + turns.len() as u64 * spacing;
        }
        turns
    }
}
