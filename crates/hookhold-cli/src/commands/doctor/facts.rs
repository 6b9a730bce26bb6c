//! What doctor has seen, before anything is made of it.

use std::collections::BTreeSet;

use hookhold::host::{Health, StoreError};
use hookhold_core::secret::SecretId;
use hookhold_core::time::Timestamp;

/// Why something could not be seen.
#[derive(Clone, Debug)]
pub enum Unseen {
    /// The service says that it does not exist.
    Absent,
    /// The caller may not look. The functions' roles may well be allowed.
    Denied,
    Failed(String),
}

pub type Seen<T> = Result<T, Unseen>;

#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    pub health: Result<Health, StoreError>,
    pub secrets: Seen<BTreeSet<SecretId>>,
    /// Secrets that could be read and are of no use, each with the reason.
    pub unusable_secrets: Vec<(SecretId, String)>,
    pub targets: Vec<Target>,
    /// Absent for a local inbox.
    pub stack: Option<StackFacts>,
}

/// A destination, a handler or one of the user's tables.
#[derive(Clone)]
pub struct Target {
    pub kind: &'static str,
    pub name: String,
    pub reach: Reach,
}

#[derive(Clone)]
pub enum Reach {
    /// Tried from this machine, whose network is not the functions'.
    Http(Result<(), String>),
    /// A loopback URL in a stack.
    Loopback,
    Aws(Seen<()>),
    /// An AWS service, of which a local inbox knows nothing.
    NotTried,
}

#[derive(Clone)]
pub struct StackFacts {
    /// What a suggested command needs at its end.
    pub flags: String,
    pub table: Seen<Table>,
    /// The attribute by which items expire, if they do.
    pub ttl: Seen<Option<String>>,
    pub recovery: Seen<bool>,
    pub consumers: Vec<Consumer>,
    pub dead_letters: Seen<u64>,
}

#[derive(Clone)]
pub struct Table {
    /// The stream's ARN, if it is on.
    pub stream: Option<String>,
    pub has_index: bool,
    pub protected: bool,
}

/// The processor or the dispatcher.
#[derive(Clone)]
pub struct Consumer {
    pub name: &'static str,
    pub queue_url: String,
    pub mappings: Seen<Vec<Mapping>>,
}

#[derive(Clone)]
pub struct Mapping {
    pub id: String,
    pub source_arn: String,
    pub state: String,
    pub reports_failures: bool,
    /// Only a stream's mapping has one.
    pub last_result: String,
}
