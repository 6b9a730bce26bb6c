//! SQS's part, for `dev` and the kit alike.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use hookhold::host::{Clock, Queue, Unavailable, WakeUp};
use hookhold_core::key::Key;
use hookhold_core::time::Timestamp;
use tokio::sync::Notify;

use crate::sync::lock;

/// Holds each key once, for the earliest time that it was asked for.
pub struct DelayQueue {
    clock: Arc<dyn Clock>,
    waiting: Mutex<Waiting>,
    arrival: Notify,
}

#[derive(Default)]
struct Waiting {
    by_time: BTreeSet<(Timestamp, Key)>,
    by_key: HashMap<Key, Timestamp>,
    sent: u64,
}

impl DelayQueue {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, waiting: Mutex::default(), arrival: Notify::new() }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        lock(&self.waiting).by_time.first().map(|&(due, _)| due)
    }

    /// Removes the keys whose time has come.
    pub(crate) fn take_due(&self) -> Vec<Key> {
        let (mut waiting, now, mut keys) = (lock(&self.waiting), self.clock.now(), Vec::new());
        while waiting.by_time.first().is_some_and(|&(due, _)| due <= now)
            && let Some((_, key)) = waiting.by_time.pop_first()
        {
            waiting.by_key.remove(&key);
            keys.push(key);
        }
        keys
    }

    /// How many wake-ups it was ever given.
    pub fn sent(&self) -> u64 {
        lock(&self.waiting).sent
    }

    pub(crate) async fn arrival(&self) {
        self.arrival.notified().await;
    }
}

#[async_trait]
impl Queue for DelayQueue {
    async fn send(&self, batch: &[WakeUp]) -> Result<(), Unavailable> {
        let (mut waiting, now) = (lock(&self.waiting), self.clock.now());
        for WakeUp { key, delay } in batch {
            let mut due = now + *delay;
            if let Some(&earlier) = waiting.by_key.get(key) {
                waiting.by_time.remove(&(earlier, key.clone()));
                due = due.min(earlier);
            }
            waiting.by_key.insert(key.clone(), due);
            waiting.by_time.insert((due, key.clone()));
            waiting.sent += 1;
        }
        self.arrival.notify_one();
        Ok(())
    }
}
