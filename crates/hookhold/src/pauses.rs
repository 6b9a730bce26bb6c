//! Which names are paused, as a worker sees it during one invocation.

use std::time::Duration;

use hookhold_core::time::Timestamp;
use tokio::sync::Mutex;

use crate::inbox::Inbox;
use crate::store::StoreError;
use crate::store::control::Paused;

/// A pause takes hold within this time, even in the middle of a long batch.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Pauses {
    seen: Mutex<Option<(Paused, Timestamp)>>,
}

impl Pauses {
    pub async fn has(&self, inbox: &Inbox, name: &str) -> Result<bool, StoreError> {
        let mut seen = self.seen.lock().await;
        let now = inbox.now();
        let (paused, _) = match &mut *seen {
            Some(seen) if now.since(seen.1) < TRUSTED_FOR => seen,
            stale => stale.insert((inbox.store.control("").await?, now)),
        };
        Ok(paused.names.contains(name))
    }
}
