//! When the next sweep would find something to do. Leaving out the others is what keeps an idle
//! `dev` quiet, and lets a test pass days in a moment.

use std::time::Duration;

use hookhold_core::config::Config;
use hookhold_core::index::{self, Kind, Lane};
use hookhold_core::time::Timestamp;
use hookhold_core::work::{GRACE, State};
use serde_json::json;

use crate::database::{CONTROL, Database, DatabaseError, TABLE};

/// The partitions that a sweep wakes work from, and how long after an entry's time.
const WOKEN: [(Kind, State, Duration); 5] = [
    (Kind::Event, State::Accepted, Duration::ZERO),
    (Kind::Event, State::Processing, Duration::ZERO),
    (Kind::Event, State::NeedsReview, GRACE),
    (Kind::Delivery, State::Accepted, Duration::ZERO),
    (Kind::Delivery, State::Processing, Duration::ZERO),
];

/// What is known of the latest sweep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LastSweep {
    pub at: Timestamp,
    /// The count of [`Database::writes`] when it began.
    pub writes: u64,
    pub woke_work: bool,
}

impl LastSweep {
    /// The first time at which work is due that this sweep has not already passed over, as it does
    /// with that of a paused or held destination.
    pub fn next_due(
        &self,
        database: &Database,
        config: &Config,
    ) -> Result<Option<Timestamp>, DatabaseError> {
        let is_outdated = self.woke_work || *database.writes().borrow() != self.writes;
        let mut times = probes(database)?;
        for (kind, state, delay) in WOKEN {
            for shard in 0..config.shards.get() {
                let due = entries(database, &index::partition(kind, state, shard))?
                    .into_iter()
                    .map(|at| at + delay);
                times.extend(
                    due.filter(|&due| {
                        due > self.at || (is_outdated && state != State::NeedsReview)
                    })
                    .min(),
                );
            }
        }
        Ok(times.into_iter().filter(|&due| due > self.at || is_outdated).min())
    }
}

fn entries(database: &Database, partition: &str) -> Result<Vec<Timestamp>, DatabaseError> {
    let query = json!({
        "TableName": TABLE,
        "IndexName": index::NAME,
        "KeyConditionExpression": "ipk = :partition",
        "ExpressionAttributeValues": { ":partition": { "S": partition } },
    });
    let entries = database.items("Query", query)?;
    Ok(entries.iter().filter_map(|entry| Some(Lane::parse(entry["isk"].as_str()?)?.1)).collect())
}

/// When each destination that is held as down gets its next try.
fn probes(database: &Database) -> Result<Vec<Timestamp>, DatabaseError> {
    let query = json!({
        "TableName": TABLE,
        "KeyConditionExpression": "pk = :control AND begins_with(sk, :gate)",
        "ExpressionAttributeValues": { ":control": { "S": CONTROL }, ":gate": { "S": "gate#" } },
    });
    let gates = database.items("Query", query)?;
    Ok(gates
        .iter()
        .filter_map(|gate| gate["hold"]["next_probe"].as_u64())
        .map(Timestamp::from_millis)
        .collect())
}
