//! The instances that invocations run on.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use fastrand::Rng;
use hookhold::host::{Inbox, Ports};
use hookhold_core::config::Config;

use super::destinations::Network;
use super::mail::Queues;
use super::process::OwnClock;
use super::sdk;
use super::services::{Logs, S3, Secrets};
use crate::actors;
use crate::world::world;

pub struct Functions {
    config: Arc<Config>,
    ports: Ports,
    warm: Option<Arc<Inbox>>,
    processes: u32,
    /// The process whose request is being served, for the trace.
    pub caller: String,
}

impl Functions {
    pub fn new(rng: &mut Rng) -> Self {
        // Each shard costs every sweep seven queries.
        let shards = NonZeroU32::MIN.saturating_add(u32::from(rng.u8(..5) == 0));
        let ports = Ports {
            dynamodb: sdk::client(),
            table: hookhold_local::host::TABLE.to_owned(),
            stack: "simulation".to_owned(),
            bucket: Arc::new(S3),
            queue: Arc::new(Queues),
            vault: Arc::new(Secrets),
            secret_variables: HashMap::new(),
            transport: Arc::new(Network),
            clock: Arc::new(OwnClock),
            log: Arc::new(Logs),
        };
        let config = Arc::new(Config { shards, ..actors::CONFIG.clone() });
        Self { config, ports, warm: None, processes: 0, caller: String::new() }
    }

    pub fn next_process(&mut self) -> u32 {
        self.processes += 1;
        self.processes
    }
}

/// A warm instance, or now and then a cold one with nothing in its caches.
pub fn instance() -> Arc<Inbox> {
    let (warm, config, ports) = world(|world| {
        let Functions { config, ports, warm, .. } = &mut world.functions;
        (warm.take().filter(|_| world.rng.u8(..5) != 0), config.clone(), ports.clone())
    });
    // An inbox reads the clock as it starts, and so cannot be made while the world is borrowed.
    let inbox = warm.unwrap_or_else(|| Arc::new(Inbox::new(config, ports)));
    world(|world| world.functions.warm.insert(inbox).clone())
}
