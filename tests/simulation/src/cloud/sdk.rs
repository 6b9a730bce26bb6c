//! The product's own DynamoDB client, with its retries and timeouts, on a wire that has faults.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::retry::RetryPartition;
use aws_sdk_dynamodb::config::{IdentityCache, StalledStreamProtectionConfig};
use hookhold_local::host::{DbCall, DbReply, Hook};
use serde_json::json;

use super::process::Call;
use super::table::items_put;
use crate::fault::Fault::{self, *};
use crate::world::world;

const READ: &[Fault] = &[CrashBefore, ReplyLost, Stall, Suspension, Throttling];
const WRITE: &[Fault] = &[
    CrashBefore,
    CrashAfter,
    ReplyLost,
    LateRequest,
    Stall,
    Suspension,
    OperatorRace,
    Throttling,
    TransactionConflict,
];

pub fn client() -> Client {
    let config = hookhold_local::host::client(Arc::new(Wire)).config().to_builder();
    let config = config
        // The default budget of retries is the whole program's, and would tie one seed to the next.
        .retry_partition(RetryPartition::custom("simulation").build())
        // These two go by the machine's clock.
        .identity_cache(IdentityCache::no_cache())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    Client::from_conf(config.build())
}

struct Wire;

#[async_trait]
impl Hook for Wire {
    async fn call(&self, request: DbCall) -> DbReply {
        let actions = request.request["TransactItems"].as_array().map(Vec::len);
        let conflict = DbReply::conflict(&request);
        let call = match request.is_write() {
            // Most reads are the sweeper's, and there is little to learn from each.
            false => Call::new(READ, 0.15),
            true => Call {
                event: items_put(&request).first().map(|item| item.event().to_owned()),
                ..Call::new(WRITE, if actions.is_some() { 2.0 } else { 1.0 })
            },
        };
        match (call.make(|world| world.serve(request)).await, actions) {
            (Ok(reply), _) => reply,
            (Err(TransactionConflict), _) => conflict,
            (Err(Throttling), Some(actions)) if world(|world| world.rng.bool()) => {
                one_action_throttled(actions)
            }
            (Err(Throttling), _) => DbReply::throttled(),
            (Err(_), _) => DbReply::Lost,
        }
    }
}

fn one_action_throttled(actions: usize) -> DbReply {
    let mut reasons = vec![json!({ "Code": "None" }); actions];
    reasons[world(|world| world.rng.usize(..actions))] = json!({ "Code": "ThrottlingError" });
    let error = json!({ "__type": "TransactionCanceledException", "CancellationReasons": reasons });
    DbReply::Answer { status: 400, body: error.to_string() }
}
