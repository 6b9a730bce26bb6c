use std::collections::HashMap;

use hookhold_core::config::Config;
use hookhold_core::plan::{Action, Allowed, BadPlan, Condition, Plan, Write};
use serde_dynamo::{AttributeValue, Item};
use serde_json::{Value, json};

fn check(plan: Value) -> Result<(), BadPlan> {
    let config =
        "tables.accounts.key = 'id'\ndestinations.mail = { lambda = 'mail', idempotent = true }";
    let (config, tables) =
        (&Config::parse(config).unwrap(), ["accounts".to_owned(), "inbox".to_owned()]);
    let plan: Plan = serde_json::from_str(&plan.to_string()).unwrap();
    plan.check(Allowed { config, inbox: "inbox", tables: Some(&tables), forwards: 2 })
}

fn delete(table: &str, id: usize) -> Value {
    json!({ "Delete": { "TableName": table, "Key": { "id": { "S": id.to_string() } } } })
}

fn put(id: usize, value: Value) -> Value {
    json!({ "Put": { "TableName": "accounts", "Item": { "id": { "S": id.to_string() }, "x": value } } })
}

#[test]
fn the_claim_guards_and_deliveries_count_towards_the_hundred() {
    let with_writes = |count| {
        check(json!({
            "writes": (0..count).map(|id| delete("accounts", id)).collect::<Vec<_>>(),
            "send": [{ "to": "mail", "body": 1 }, { "to": "mail", "body": 2 }, { "to": "mail", "body": 3 }],
            "once_per": { "scope": "credit", "key": "in_1" },
            "if_newer": { "object": "sub_1", "version": 1, "on_tie": "skip" },
        }))
    };
    assert_eq!([with_writes(92), with_writes(93)], [Ok(()), Err(BadPlan::TooManyActions(101))]);
}

#[test]
fn each_mistake_has_its_name() {
    let writes = |writes: &[Value]| json!({ "writes": writes });
    let key = json!({ "id": { "S": "1" } });
    let bare = |verb: &str| writes(&[json!({ verb: { "TableName": "accounts", "Key": key } })]);
    let cases = [
        (writes(&[delete("inbox", 1)]), BadPlan::InboxTable(1)),
        (
            writes(&[delete("arn:aws:dynamodb:eu-west-1:123456789012:table/inbox", 1)]),
            BadPlan::InboxTable(1),
        ),
        (writes(&[delete("users", 1)]), BadPlan::UnlistedTable("users".to_owned())),
        (
            writes(&[delete("accounts", 1), delete("accounts", 2), put(1, json!({ "N": "1" }))]),
            BadPlan::SameItem(1, 3),
        ),
        (bare("Put"), BadPlan::Malformed(1, "Item")),
        (bare("Update"), BadPlan::Malformed(1, "Key and UpdateExpression")),
        (bare("ConditionCheck"), BadPlan::Malformed(1, "Key and ConditionExpression")),
        (
            json!({ "send": [{ "to": "https://example.com", "body": 1 }] }),
            BadPlan::UnknownDestination("https://example.com".to_owned()),
        ),
        (json!({ "once_per": { "scope": "credit", "key": " " } }), BadPlan::BlankGuard("once_per")),
        (
            json!({ "if_newer": { "object": "", "version": 1, "on_tie": "apply" } }),
            BadPlan::BlankGuard("if_newer"),
        ),
    ];
    for (plan, expected) in cases {
        assert_eq!(check(plan), Err(expected));
    }
    let mut with_item = delete("accounts", 1);
    with_item["Delete"]["Item"] = key.clone();
    assert_eq!(check(writes(&[with_item])), Err(BadPlan::Malformed(1, "Key")));
    let condition = json!({ "TableName": "accounts", "Key": key, "ConditionExpression": "attribute_exists(id)" });
    assert_eq!(check(writes(&[json!({ "ConditionCheck": condition })])), Ok(()));
}

#[test]
fn sizes_are_held_against_dynamodbs_limits() {
    let nested = |bytes: usize| json!({ "L": [{ "M": { "t": { "S": "x".repeat(bytes - "id0xt".len()) } } }] });
    let puts = |sizes: &[usize]| {
        check(
            json!({ "writes": (0..).zip(sizes).map(|(id, &size)| put(id % 10, nested(size))).collect::<Vec<_>>() }),
        )
    };
    assert_eq!([puts(&[409_600]), puts(&[409_601])], [Ok(()), Err(BadPlan::ItemTooLarge(1))]);

    let update = |bytes: usize| {
        let values = json!({ ":v": { "S": "x".repeat(bytes - 2) } });
        let action = json!({ "TableName": "accounts", "Key": { "id": { "S": "a" } }, "UpdateExpression": "SET x = :v", "ExpressionAttributeValues": values });
        check(json!({ "writes": [put(0, nested(304)), { "Update": action }] }))
    };
    assert_eq!([update(4_194_000), update(4_194_001)], [Ok(()), Err(BadPlan::TooLarge(4_194_305))]);
}

#[test]
fn names_and_values_never_enter_an_expression() {
    let (mut action, hostile) = (Action::default(), "a) OR (b".to_owned());
    action.require_any([
        Condition::Absent(hostile.clone()),
        Condition::Compare(hostile.clone(), "<", AttributeValue::S(hostile.clone())),
    ]);
    action.require_all([Condition::Present(hostile.clone())]);
    let expected = "(attribute_not_exists(#hookhold0) OR #hookhold1 < :hookhold0) AND (attribute_exists(#hookhold2))";
    assert_eq!(action.condition_expression.as_deref(), Some(expected));
    assert!(action.expression_attribute_names.values().all(|name| *name == hostile));
}

#[test]
fn an_action_names_its_item_and_can_be_guarded_once_it_is_a_write() {
    let key = Item::from(HashMap::from([("id".to_owned(), AttributeValue::S("1".to_owned()))]));
    let mut write = Write::Delete(Action::on("accounts", key));
    write.action_mut().require_all([]);
    assert_eq!(write, serde_json::from_value(delete("accounts", 1)).unwrap());
    write.action_mut().require_all([Condition::Present("id".to_owned())]);
    assert!(write.action().condition_expression.is_some());
}
