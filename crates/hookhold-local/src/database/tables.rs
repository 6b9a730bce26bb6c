//! The tables that the template and the project describe.

use hookhold_core::config::{Config, KeyKind, Table};
use hookhold_core::index;
use serde_json::{Value, json};

use super::{Database, DatabaseError, TABLE};

impl Database {
    /// Creates the inbox's table and those of `[tables]`, where they do not exist yet.
    pub fn create_tables(&self, config: &Config) -> Result<(), DatabaseError> {
        if config.tables.contains_key(TABLE) {
            return Err(DatabaseError(format!(
                "`{TABLE}` is the local inbox's own table: rename yours"
            )));
        }
        if self.keys_of(TABLE).is_none() {
            self.ask("CreateTable", inbox_table())?;
        }
        if self.ask("DescribeTimeToLive", json!({ "TableName": TABLE }))?["TimeToLiveDescription"]["TimeToLiveStatus"]
            != "ENABLED"
        {
            let ttl = json!({ "AttributeName": "expires", "Enabled": true });
            self.ask(
                "UpdateTimeToLive",
                json!({ "TableName": TABLE, "TimeToLiveSpecification": ttl }),
            )?;
        }
        for (name, table) in &config.tables {
            let wanted = user_table(name, table);
            match self.keys_of(name) {
                None => drop(self.ask("CreateTable", wanted)?),
                Some(keys) if keys == wanted["KeySchema"] => {}
                Some(_) => {
                    return Err(DatabaseError(format!(
                        "table `{name}` exists with other keys than hookhold.toml gives it, and a table's keys \
                         cannot change: restore them, or delete the data folder to start afresh"
                    )));
                }
            }
        }
        Ok(())
    }

    fn keys_of(&self, table: &str) -> Option<Value> {
        let mut described = self.ask("DescribeTable", json!({ "TableName": table })).ok()?;
        Some(described["Table"]["KeySchema"].take())
    }
}

fn key_schema<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    let roles = names.into_iter().zip(["HASH", "RANGE"]);
    roles.map(|(name, role)| json!({ "AttributeName": name, "KeyType": role })).collect()
}

fn definition(name: &str, kind: KeyKind) -> Value {
    json!({ "AttributeName": name, "AttributeType": kind.attribute_type() })
}

fn inbox_table() -> Value {
    let definitions = ["pk", "sk", "ipk", "isk"].map(|name| definition(name, KeyKind::String));
    json!({
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": definitions,
        "KeySchema": key_schema(["pk", "sk"]),
        "GlobalSecondaryIndexes": [{
            "IndexName": index::NAME,
            "KeySchema": key_schema(["ipk", "isk"]),
            "Projection": { "ProjectionType": "INCLUDE", "NonKeyAttributes": index::PROJECTED },
        }],
        "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "KEYS_ONLY" },
    })
}

fn user_table(name: &str, table: &Table) -> Value {
    let keys = || std::iter::once(&table.key).chain(&table.sort_key);
    json!({
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": keys().map(|key| definition(&key.name, key.kind)).collect::<Value>(),
        "KeySchema": key_schema(keys().map(|key| key.name.as_str())),
    })
}
