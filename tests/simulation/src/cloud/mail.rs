//! The stream and the queues, and the mappings that turn what they carry into invocations.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use hookhold::host::{Batch, Dispatcher, Processor, Queue, Unavailable, WakeUp};
use serde_json::{Value, json};

use super::process::Call;
use super::{instance, invoke};
use crate::actors;
use crate::check::{Item, Kind};
use crate::fault::Fault::{self, *};
use crate::world::{DAY, HOUR, MINUTE, SECOND, World, sleep, spawn, world};

const TIMEOUT: Duration = Duration::from_secs(60);
/// After this many, the stream skips a record and a queue moves a message to the dead letters.
const TRIES: u32 = 3;

#[derive(Default)]
pub struct Mail {
    /// The batch that each mapping is gathering.
    gathering: BTreeMap<Mapping, Vec<Letter>>,
    letters: u64,
    stream_returns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mapping {
    from_stream: bool,
    to_dispatcher: bool,
}

#[derive(Clone)]
struct Letter {
    id: String,
    record: Value,
    tries: u32,
}

impl World {
    /// From now on the stream gives nothing for over a day, and it keeps a record for only one.
    pub fn maybe_lose_stream(&mut self) {
        if self.draw(&[StreamGone], 0.5).is_some() {
            self.mail.stream_returns = self.now() + DAY + self.rng.u64(1..HOUR / 4);
        }
    }

    pub(super) fn stream(&mut self, inserted: &Item) {
        let wait = self.mail.stream_returns.saturating_sub(self.now());
        if matches!(inserted.kind(), Kind::Receipt | Kind::Delivery) && wait <= DAY {
            let to_dispatcher = inserted.kind() == Kind::Delivery;
            let keys = json!({ "pk": inserted.0["pk"], "sk": inserted.0["sk"] });
            let record = |id: &str| json!({ "dynamodb": { "Keys": keys, "SequenceNumber": id } });
            self.post(Mapping { from_stream: true, to_dispatcher }, wait, record);
        }
    }

    fn post(&mut self, mapping: Mapping, wait: u64, record: impl Fn(&str) -> Value) {
        let faults: &[Fault] = match mapping.from_stream {
            true => &[RecordDropped, RecordRepeated, RecordReordered],
            false => &[MessageDropped, MessageRepeated, MessageReordered],
        };
        let longest = self.pick(&[50, 10 * SECOND, 3 * MINUTE]);
        let delays = match self.draw(faults, 3.0) {
            Some(RecordDropped | MessageDropped) => vec![],
            Some(RecordRepeated | MessageRepeated) => vec![0, self.rng.u64(..longest)],
            Some(_) => vec![self.rng.u64(..longest)],
            None => vec![0],
        };
        for delay in delays {
            self.mail.letters += 1;
            let id = self.mail.letters.to_string();
            carry(mapping, Letter { record: record(&id), id, tries: 0 }, wait + delay);
        }
    }
}

/// The first letter to arrive opens a batch, and a moment later takes it to the function.
fn carry(mapping: Mapping, letter: Letter, delay: u64) {
    spawn(async move {
        sleep(delay).await;
        let is_first = world(|world| {
            let batch = world.mail.gathering.entry(mapping).or_default();
            batch.push(letter);
            batch.len() == 1
        });
        if is_first {
            sleep(world(|world| world.rng.u64(..30))).await;
            let letters = world(|world| world.mail.gathering.remove(&mapping));
            hand_over(mapping, letters.unwrap_or_default()).await;
        }
    });
}

async fn hand_over(mapping: Mapping, letters: Vec<Letter>) {
    let records: Vec<&Value> = letters.iter().map(|letter| &letter.record).collect();
    let batch: Batch = serde_json::from_value(json!({ "Records": records })).expect("a batch");
    let role = if mapping.to_dispatcher { "dispatcher" } else { "processor" };
    let reply = invoke(role, TIMEOUT, async {
        let inbox = instance();
        let deadline = inbox.now() + TIMEOUT;
        match mapping.to_dispatcher {
            true => Dispatcher::new(inbox).handle(batch, deadline).await,
            false => Processor::new(inbox, actors::app()).handle(batch, deadline).await,
        }
    });
    let failures = reply.await.map(|reply| reply.batch_item_failures);
    for letter in letters {
        let failed = failures.as_ref().is_none_or(|failures| {
            failures.iter().any(|failure| failure.item_identifier == letter.id)
        });
        if failed && letter.tries + 1 < TRIES {
            let wait = if mapping.from_stream { SECOND } else { 6 * MINUTE };
            carry(mapping, Letter { tries: letter.tries + 1, ..letter }, wait);
        }
    }
}

pub struct Queues;

#[async_trait]
impl Queue for Queues {
    async fn send(&self, batch: &[WakeUp]) -> Result<(), Unavailable> {
        let batch = batch.to_vec();
        let send = move |world: &mut World| {
            for WakeUp { key, delay } in batch {
                let body = key.to_string();
                let mapping = Mapping { from_stream: false, to_dispatcher: body.contains("/d") };
                let wait = (delay.as_millis() as u64).next_multiple_of(SECOND);
                world.post(mapping, wait, |id| json!({ "messageId": id, "body": body }));
            }
        };
        let call = Call::new(&[CrashBefore, CrashAfter, ReplyLost, QueueFails], 0.7);
        call.make(send).await.map_err(|fault| Unavailable(format!("{fault:?}")))
    }
}
