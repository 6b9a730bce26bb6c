//! Embedded DynamoDB, spoken to in DynamoDB's own JSON.

mod connector;
mod stream;
mod tables;
mod wire;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use dynoxide::DynoxideError;
use dynoxide::storage::Storage;
use hookhold::ItemKey;
use hookhold_core::time::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

pub use self::connector::{Hook, client, loopback_sdk};
pub(crate) use self::connector::{Turns, patient_client};
pub(crate) use self::stream::{Stream, StreamRecord};
pub use self::wire::{DbCall, DbReply, plain};
use crate::sync::lock;

/// The inbox's table.
pub const TABLE: &str = "hookhold-inbox";
pub(crate) const CONTROL: &str = "#control";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct DatabaseError(String);

impl From<DynoxideError> for DatabaseError {
    fn from(error: DynoxideError) -> Self {
        Self(error.to_string())
    }
}

/// Clones share one database. Every method blocks for as long as SQLite takes.
#[derive(Clone)]
pub struct Database {
    engine: dynoxide::Database,
    /// A second connection, for upkeep of the stream that dynoxide has no call for.
    upkeep: Arc<Mutex<Storage>>,
    writes: watch::Sender<u64>,
}

impl Database {
    pub fn memory() -> Result<Self, DatabaseError> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        // Unlike `:memory:`, this kind of database can be opened twice.
        Self::connect(&format!("file:/hookhold-{}?vfs=memdb", NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub(crate) fn open(file: &Path) -> Result<Self, DatabaseError> {
        let name =
            file.to_str().ok_or_else(|| DatabaseError("its path is not UTF-8".to_owned()))?;
        Self::connect(name)
    }

    fn connect(name: &str) -> Result<Self, DatabaseError> {
        let engine = dynoxide::Database::new(name)?;
        let upkeep = Arc::new(Mutex::new(Storage::new(name)?));
        Ok(Self { engine, upkeep, writes: watch::Sender::new(0) })
    }

    fn upkeep(&self, sql: &str) -> Result<(), DatabaseError> {
        let done = lock(&self.upkeep).conn().execute_batch(sql);
        done.map_err(|error| DatabaseError(error.to_string()))
    }

    /// Answers a request as DynamoDB would.
    pub fn execute(&self, call: &DbCall) -> DbReply {
        match self.run(call) {
            Ok(body) => DbReply::Answer { status: 200, body },
            Err(error) => DbReply::Answer { status: error.status_code(), body: error.to_json() },
        }
    }

    /// Makes one call without the SDK.
    pub fn ask(&self, operation: &str, request: Value) -> Result<Value, DatabaseError> {
        let reply = self.run(&DbCall { operation: operation.to_owned(), request })?;
        serde_json::from_str(&reply).map_err(|error| DatabaseError(error.to_string()))
    }

    fn run(&self, call: &DbCall) -> Result<String, DynoxideError> {
        let reply = wire::dispatch(&self.engine, call)?;
        if call.is_write() && call.request["Item"]["pk"]["S"] != CONTROL {
            self.writes.send_modify(|count| *count += 1);
        }
        Ok(reply)
    }

    /// Counts writes, other than the bookkeeping in control rows.
    pub(crate) fn writes(&self) -> watch::Receiver<u64> {
        self.writes.subscribe()
    }

    /// The items of every page of a `Query` or a `Scan`, as plain JSON.
    pub(crate) fn items(
        &self,
        operation: &str,
        mut request: Value,
    ) -> Result<Vec<Value>, DatabaseError> {
        let mut items = Vec::new();
        loop {
            let mut page = self.ask(operation, request.clone())?;
            items.extend(page["Items"].as_array().into_iter().flatten().map(plain));
            match page["LastEvaluatedKey"].take() {
                Value::Null => return Ok(items),
                last => request["ExclusiveStartKey"] = last,
            }
        }
    }

    /// Every item of a table, as plain JSON.
    pub fn rows(&self, table: &str) -> Result<Vec<Value>, DatabaseError> {
        self.items("Scan", json!({ "TableName": table }))
    }

    /// One item, as plain JSON.
    pub fn item(&self, key: &ItemKey) -> Result<Option<Value>, DatabaseError> {
        let attributes = key.attributes().map_err(|error| DatabaseError(format!("{error:?}")))?;
        let reply = self.ask("GetItem", json!({ "TableName": key.table(), "Key": attributes }))?;
        Ok(reply.get("Item").map(plain))
    }

    /// Deletes from the inbox's table what TTL would have by `now`.
    pub fn expire(&self, now: Timestamp) -> Result<(), DatabaseError> {
        let (expired, values) =
            ("expires <= :now", json!({ ":now": { "N": now.secs().to_string() } }));
        let scan = json!({
            "TableName": TABLE,
            "ProjectionExpression": "pk, sk",
            "FilterExpression": expired,
            "ExpressionAttributeValues": values,
        });
        for row in self.items("Scan", scan)? {
            let request = json!({
                "TableName": TABLE,
                "Key": { "pk": { "S": row["pk"] }, "sk": { "S": row["sk"] } },
                "ConditionExpression": expired,
                "ExpressionAttributeValues": values,
            });
            match self.run(&DbCall { operation: "DeleteItem".to_owned(), request }) {
                Ok(_) | Err(DynoxideError::ConditionalCheckFailedException(..)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
