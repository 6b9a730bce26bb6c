//! TTL's part. dynoxide's own reads every item, and only by the system's clock.

use dynoxide::DynoxideError;
use hookhold_core::time::Timestamp;
use serde_json::json;

use super::{Database, DatabaseError, DbCall, TABLE};
use crate::sync::lock;

/// An item's `expires` in SQL. SQLite uses the index only for this very expression.
const EXPIRES: &str = "CAST(json_extract(item_json, '$.expires.N') AS REAL)";
const ITEMS_IN_A_PAGE: usize = 100;

impl Database {
    /// With it, finding the expired items costs nothing for those that are not.
    pub(super) fn index_expiry(&self) -> Result<(), DatabaseError> {
        self.run_sql(&format!(
            r#"CREATE INDEX IF NOT EXISTS hookhold_expiry ON "{TABLE}" ({EXPIRES})"#
        ))
    }

    /// Deletes from the inbox's table some of what TTL would have by `now`, and gives whether there
    /// was any.
    pub(crate) fn expire_some(&self, now: Timestamp) -> Result<bool, DatabaseError> {
        let mut deleted = false;
        for (pk, sk) in self.expired_keys(now)? {
            let request = json!({
                "TableName": TABLE,
                "Key": { "pk": { "S": pk }, "sk": { "S": sk } },
                // It may have been reopened since it was found.
                "ConditionExpression": "expires <= :now",
                "ExpressionAttributeValues": { ":now": { "N": now.secs().to_string() } },
            });
            match self.run(&DbCall { operation: "DeleteItem".to_owned(), request }) {
                Ok(_) => deleted = true,
                Err(DynoxideError::ConditionalCheckFailedException(..)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(deleted)
    }

    fn expired_keys(&self, now: Timestamp) -> Result<Vec<(String, String)>, DynoxideError> {
        let sqlite = lock(&self.sqlite);
        // `INDEXED BY` makes it an error, and not a slow scan, if the index cannot serve.
        let mut query = sqlite.conn().prepare(&format!(
            r#"SELECT json_extract(item_json, '$.pk.S'), json_extract(item_json, '$.sk.S')
               FROM "{TABLE}" INDEXED BY hookhold_expiry
               WHERE {EXPIRES} <= {} LIMIT {ITEMS_IN_A_PAGE}"#,
            now.secs()
        ))?;
        let keys = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(keys.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use hookhold_core::config::Config;

    use super::*;

    #[test]
    fn what_has_expired_goes_page_by_page_and_nothing_else_does() {
        let database = Database::memory().unwrap();
        database.create_tables(&Config::parse("").unwrap()).unwrap();
        let put = |pk: &str, name: &str, seconds: u64| {
            let number = json!({ "N": seconds.to_string() });
            let item = json!({ "pk": { "S": pk }, "sk": { "S": "event" }, name: number });
            database.ask("PutItem", json!({ "TableName": TABLE, "Item": item })).unwrap();
        };
        (0..=ITEMS_IN_A_PAGE).for_each(|n| put(&format!("old-{n}"), "expires", 1000));
        put("later", "expires", 1001);
        put("reopened", "expires", 999);
        put("reopened", "due", 999);

        let pages = [(); 3].map(|()| database.expire_some(Timestamp::from_secs(1000)).unwrap());

        assert_eq!(pages, [true, true, false]);
        let rows = database.rows(TABLE).unwrap();
        let mut left: Vec<_> = rows.iter().map(|row| row["pk"].as_str().unwrap()).collect();
        left.sort_unstable();
        assert_eq!(left, ["later", "reopened"]);
    }
}
