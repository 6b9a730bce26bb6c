//! hookhold without AWS: the kit that tests handlers, and the host behind `hookhold dev`.
//!
//! Both run the production code on the real SDK against embedded DynamoDB. Start at [`TestInbox`].

mod agenda;
mod database;
mod dev;
mod functions;
mod gateway;
mod kit;
mod memory;

pub use hookhold_core::work::{Cause, Outcome, State};
pub use kit::{Fault, Response, Stored, TestInbox};

/// For hookhold's own command line and tests. It may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::database::{
        Database, DatabaseError, DbCall, DbReply, Hook, Stream, StreamRecord, TABLE, client,
        loopback_sdk, plain,
    };
    pub use crate::dev::{Attached, Dev, DevError, DevOptions, Endpoints, attach, folder_vault};
    pub use crate::functions::{Functions, Message, TIMEOUT};
    pub use crate::gateway::gateway_event;
    pub use crate::kit::{Effect, Hold};
    pub use crate::memory::{DelayQueue, ManualClock, MemoryBucket, MemoryLog, MemoryVault};
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/handlers.md")]
struct Manual;
