//! A line for each event that the inbox lacked, and a count of them all.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use hookhold_core::key::EventKey;
use serde_json::json;

use super::listing::Listed;
use super::verdict::PATIENCE;
use crate::terminal::output::{self, count};
use crate::terminal::when::Time;

pub enum Outcome {
    /// In a dry run.
    Missing,
    Stored,
    Requested,
    Awaited,
    Elsewhere,
    Failed {
        cause: String,
    },
}

impl Outcome {
    fn name(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Stored => "stored",
            Self::Requested => "requested",
            Self::Awaited => "awaited",
            Self::Elsewhere => "elsewhere",
            Self::Failed { .. } => "failed",
        }
    }
}

pub struct Report {
    json: bool,
    pub held: usize,
    counts: BTreeMap<&'static str, usize>,
    failed: usize,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, held: 0, counts: BTreeMap::new(), failed: 0 }
    }

    pub fn add(&mut self, key: &EventKey, listed: &Listed, outcome: Outcome) -> Result<()> {
        let (Listed { id, event_type, at, .. }, result) = (listed, outcome.name());
        let cause = if let Outcome::Failed { cause } = outcome { Some(cause) } else { None };
        *self.counts.entry(result).or_default() += 1;
        self.failed += usize::from(cause.is_some());
        if self.json {
            let at = Time(*at);
            return output::json(&json!({
                "key": key, "id": id, "type": event_type, "sent": at, "result": result, "cause": cause,
            }));
        }
        output::line(
            format!("{result:9}  {at}  {key}  {event_type}  {}", cause.unwrap_or_default())
                .trim_end(),
        )
    }

    pub fn finish(&self) -> Result<()> {
        let total = count(self.held + self.counts.values().sum::<usize>(), "event");
        let others: String =
            self.counts.iter().map(|(name, number)| format!(", {number} {name}")).collect();
        output::note(format_args!("{total} listed: {} in the inbox already{others}.", self.held));
        let any = |outcome: Outcome| self.counts.contains_key(outcome.name());
        if any(Outcome::Requested) || any(Outcome::Awaited) {
            let minutes = PATIENCE.as_secs() / 60;
            output::note(format_args!(
                "The provider resends in its own time. A later run shows what has not come, and asks again after {minutes} minutes."
            ));
        }
        if any(Outcome::Elsewhere) {
            output::note(
                "The provider counts those marked `elsewhere` as delivered, so another receiver may \
                 have applied them. If none has, recover them with --since.",
            );
        }
        ensure!(self.failed == 0, "{} could not be recovered", count(self.failed, "event"));
        Ok(())
    }
}
