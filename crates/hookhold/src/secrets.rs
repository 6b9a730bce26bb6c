//! The functions' cache of secrets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hookhold_core::secret::{Keyring, Secret, SecretId};
use hookhold_core::time::Timestamp;

use crate::ports::{Unavailable, Vault};

/// A retired or revoked secret stops working within this time.
const TRUSTED_FOR: Duration = Duration::from_secs(60);
/// One name is looked up at most this often, so a new secret works within this time.
const LOOKUP_GAP: Duration = Duration::from_secs(3);
/// A slow refresh gives way to the cache well within any provider's deadline.
const REFRESH_TIMEOUT: Duration = Duration::from_millis(500);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// Lookups of tenants that turn out not to exist: 10 a second, and 50 at once.
const MISS_COST: Duration = Duration::from_millis(100);
const MISS_BURST: Duration = Duration::from_secs(5);
const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SecretError {
    #[error("no secret is set: run `hookhold secrets set {0}`")]
    Missing(String),
    #[error("too many requests name tenants that do not exist")]
    TooManyMisses,
    #[error(transparent)]
    Unavailable(Unavailable),
}

type Lookup = Result<Arc<Keyring>, SecretError>;

struct Entry {
    lookup: Lookup,
    checked: Timestamp,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<SecretId, Entry>,
    /// When the misses so far will have been paid for.
    misses_paid: Timestamp,
}

pub(crate) struct Secrets {
    vault: Arc<dyn Vault>,
    variables: HashMap<String, Arc<Keyring>>,
    cache: Mutex<Cache>,
}

/// The `HOOKHOLD_SECRET_<NAME>` variables of this process. An empty one counts as not set.
pub fn secret_variables() -> HashMap<String, Secret> {
    std::env::vars_os()
        .filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with("HOOKHOLD_SECRET_"))?;
            Some((name.to_owned(), Secret::new(value.to_str()?).ok()?))
        })
        .collect()
}

impl Secrets {
    pub fn new(vault: Arc<dyn Vault>, variables: HashMap<String, Secret>) -> Self {
        let variables = variables.into_iter().map(|(name, secret)| (name, Arc::new(secret.into())));
        Self { vault, variables: variables.collect(), cache: Mutex::default() }
    }

    pub async fn get(&self, id: &SecretId, now: Timestamp) -> Lookup {
        self.no_older_than(TRUSTED_FOR, id, now).await
    }

    /// For a signature that failed: the secret may have changed a moment ago.
    pub async fn recheck(&self, id: &SecretId, now: Timestamp) -> Lookup {
        self.no_older_than(LOOKUP_GAP, id, now).await
    }

    /// Whether this would be the instance's first call to the vault.
    pub fn is_cold(&self, id: &SecretId) -> bool {
        self.variable(id).is_none() && self.cache().entries.is_empty()
    }

    fn variable(&self, id: &SecretId) -> Option<Arc<Keyring>> {
        self.variables.get(&id.variable()?).cloned()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn no_older_than(&self, age: Duration, id: &SecretId, now: Timestamp) -> Lookup {
        if let Some(keyring) = self.variable(id) {
            return Ok(keyring);
        }
        let cached = match self.cache().entries.get_mut(id) {
            Some(entry) => {
                let age = if entry.lookup.is_ok() { age } else { LOOKUP_GAP };
                if now.since(entry.checked) < age {
                    return entry.lookup.clone();
                }
                entry.checked = now;
                entry.lookup.clone().ok()
            }
            None => None,
        };
        let may_be_made_up = id.tenant.is_some() && cached.is_none();
        if may_be_made_up {
            self.cache().charge_miss(now)?;
        }
        let lookup = match (self.fetch(id, cached.is_some()).await, cached) {
            (Err(SecretError::Unavailable(error)), Some(keyring)) => {
                tracing::warn!(%error, "serving a cached secret");
                Ok(keyring)
            }
            (lookup, _) => lookup,
        };
        let mut cache = self.cache();
        if may_be_made_up && lookup.is_ok() {
            cache.misses_paid = cache.misses_paid - MISS_COST;
        }
        cache.remember(id, &lookup, now);
        lookup
    }

    async fn fetch(&self, id: &SecretId, is_refresh: bool) -> Lookup {
        let limit = if is_refresh { REFRESH_TIMEOUT } else { LOOKUP_TIMEOUT };
        let late = |_| Err(Unavailable("the secret store did not answer in time".to_owned()));
        match tokio::time::timeout(limit, self.vault.get(id)).await.unwrap_or_else(late) {
            Ok(Some(keyring)) => Ok(Arc::new(keyring)),
            Ok(None) => Err(SecretError::Missing(id.name.clone())),
            Err(error) => Err(SecretError::Unavailable(error)),
        }
    }
}

impl Cache {
    fn charge_miss(&mut self, now: Timestamp) -> Result<(), SecretError> {
        if self.misses_paid >= now + MISS_BURST {
            return Err(SecretError::TooManyMisses);
        }
        self.misses_paid = self.misses_paid.max(now) + MISS_COST;
        Ok(())
    }

    fn remember(&mut self, id: &SecretId, lookup: &Lookup, now: Timestamp) {
        // A failure says nothing about the name, and the provider's retry should get a new try.
        if matches!(lookup, Err(SecretError::Unavailable(_))) {
            self.entries.remove(id);
            return;
        }
        if self.entries.len() >= MAX_ENTRIES {
            self.entries.retain(|_, entry| entry.lookup.is_ok());
            if self.entries.len() >= MAX_ENTRIES / 2 {
                self.entries.retain(|id, _| id.tenant.is_none());
            }
        }
        self.entries.insert(id.clone(), Entry { lookup: lookup.clone(), checked: now });
    }
}
