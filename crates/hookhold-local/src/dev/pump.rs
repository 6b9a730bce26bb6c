//! The event source mappings' part: turn the stream and the queue into invocations.
//!
//! Work waits in lanes, one for each destination and for each type of event, and every lane has its
//! own share of invocations. A slow handler or destination therefore fills only its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use hookhold::ItemKey;
use hookhold_core::key::Key;
use tokio::task::{Id, JoinSet};

use super::blocking;
use crate::database::{Database, Stream, TABLE};
use crate::functions::{BATCH, Functions, Mapping, Message};
use crate::queue::DelayQueue;

const INVOCATIONS_IN_A_LANE: usize = 8;
const INVOCATIONS: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
struct LaneName {
    mapping: Mapping,
    /// A destination, or a source and a type.
    subject: String,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Message>,
    running: usize,
}

#[derive(Default)]
struct Pump {
    lanes: HashMap<LaneName, Lane>,
    /// The keys that wait or run. Another wake-up for one of them would only repeat it.
    in_hand: HashSet<Key>,
    invocations: JoinSet<()>,
    batches: HashMap<Id, (LaneName, Vec<Key>)>,
}

pub(super) async fn run(
    functions: &Arc<Functions>,
    database: &Database,
    mut stream: Stream,
    queue: &DelayQueue,
) {
    let (mut pump, mut writes) = (Pump::default(), database.writes());
    loop {
        writes.mark_unchanged();
        let mut keys = queue.take_due();
        keys.retain(|key| !pump.in_hand.contains(key));
        let database = database.clone();
        let messages;
        (stream, messages) = blocking(move || {
            let messages = gather(&database, &mut stream, keys);
            (stream, messages)
        })
        .await;
        pump.add(messages);
        pump.start(functions);

        let wait = queue.next_due().map_or(Duration::MAX, |due| due.since(functions.inbox.now()));
        tokio::select! {
            _ = writes.changed() => {}
            () = queue.arrival() => {}
            () = tokio::time::sleep(wait) => {}
            Some(ended) = pump.invocations.join_next_with_id() => {
                pump.end(ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
        }
    }
}

/// The stream's new records and `keys`, each with its lane.
fn gather(database: &Database, stream: &mut Stream, keys: Vec<Key>) -> Vec<(LaneName, Message)> {
    let records = stream.read().unwrap_or_else(|error| {
        tracing::warn!(%error, "the stream cannot be read, which leaves new work to the sweeper");
        Vec::new()
    });
    let messages =
        records.into_iter().map(Message::Stream).chain(keys.into_iter().map(Message::Queue));
    messages.map(|message| (lane_of(database, &message), message)).collect()
}

fn lane_of(database: &Database, message: &Message) -> LaneName {
    let key = message.key();
    let row =
        database.item(&ItemKey::new(TABLE, "pk", key.event.as_str()).and("sk", key.sort_key()));
    let row = row.ok().flatten().unwrap_or_default();
    let subject = row["destination"]
        .as_str()
        .map_or_else(|| format!("{} {}", key.event.source(), row["type"]), str::to_owned);
    LaneName { mapping: message.mapping(), subject }
}

impl Pump {
    fn add(&mut self, messages: Vec<(LaneName, Message)>) {
        for (lane, message) in messages {
            if self.in_hand.insert(message.key().clone()) {
                self.lanes.entry(lane).or_default().waiting.push_back(message);
            }
        }
    }

    fn start(&mut self, functions: &Arc<Functions>) {
        for (name, lane) in &mut self.lanes {
            while !lane.waiting.is_empty()
                && lane.running < INVOCATIONS_IN_A_LANE
                && self.invocations.len() < INVOCATIONS
            {
                let batch: Vec<Message> =
                    lane.waiting.drain(..lane.waiting.len().min(BATCH)).collect();
                let (functions, keys) = (
                    functions.clone(),
                    batch.iter().map(|message| message.key().clone()).collect(),
                );
                // What it leaves undone is still in the table, where the sweeper finds it.
                let invocation =
                    self.invocations.spawn(async move { drop(functions.invoke(&batch).await) });
                self.batches.insert(invocation.id(), (name.clone(), keys));
                lane.running += 1;
            }
        }
    }

    fn end(&mut self, invocation: Id) {
        let Some((name, keys)) = self.batches.remove(&invocation) else { return };
        for key in &keys {
            self.in_hand.remove(key);
        }
        self.lanes.entry(name).and_modify(|lane| lane.running -= 1);
        self.lanes.retain(|_, lane| lane.running > 0 || !lane.waiting.is_empty());
    }
}
