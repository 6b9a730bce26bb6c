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
        self.provide(TABLE, inbox_table())?;
        let ttl = json!({ "AttributeName": "expires", "Enabled": true });
        self.ask(
            "UpdateTimeToLive",
            json!({ "TableName": TABLE, "TimeToLiveSpecification": ttl }),
        )?;
        self.index_expiry()?;
        config
            .tables
            .iter()
            .try_for_each(|(name, table)| self.provide(name, user_table(name, table)))
    }

    /// Creates the table of a `CreateTable` request, or checks the keys of the one that is there.
    fn provide(&self, name: &str, wanted: Value) -> Result<(), DatabaseError> {
        // `DescribeTable` would count and measure every item.
        let Some(stored) = self.engine.get_table_metadata(name)? else {
            return self.ask("CreateTable", wanted).map(drop);
        };
        let [keys, definitions] = [stored.key_schema, stored.attribute_definitions]
            .map(|text| serde_json::from_str::<Vec<Value>>(&text).unwrap_or_default());
        // An index that the user has added brings definitions of its own.
        let mut wanted_definitions =
            wanted["AttributeDefinitions"].as_array().into_iter().flatten();
        if wanted["KeySchema"].as_array() == Some(&keys)
            && wanted_definitions.all(|definition| definitions.contains(definition))
        {
            return Ok(());
        }
        Err(DatabaseError(format!(
            "table `{name}` exists with other keys than hookhold.toml gives it, and a table's keys \
             cannot change: restore them, or delete the data folder to start afresh"
        )))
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
