use hookhold_core::plan::{Transaction, Write};
use serde_json::{Value, json};

fn update(id: &str, expression: &str, values: Value) -> Value {
    json!({ "Update": {
        "TableName": "accounts",
        "Key": { "id": { "S": id } },
        "UpdateExpression": expression,
        "ExpressionAttributeValues": values,
    } })
}

fn add(id: &str, amount: impl ToString) -> Value {
    update(id, "ADD credits :n", json!({ ":n": { "N": amount.to_string() } }))
}

fn delete(id: impl ToString) -> Value {
    json!({ "Delete": { "TableName": "accounts", "Key": { "id": { "S": id.to_string() } } } })
}

fn transaction(writes: &[Value]) -> Transaction {
    let writes: Vec<Write> = serde_json::from_value(json!(writes)).unwrap();
    let items = writes.iter().filter_map(|write| write.action().target(None)).collect();
    Transaction { writes, items }
}

/// The joint transaction. A refusal must leave the first as it was.
fn joint(one: &[Value], other: &[Value]) -> Option<Transaction> {
    let mut joint = transaction(one);
    let absorbed = joint.absorb(&transaction(other));
    assert!(absorbed || joint == transaction(one));
    absorbed.then_some(joint)
}

#[test]
fn additions_to_one_item_are_summed_and_the_other_writes_are_kept() {
    assert_eq!(
        joint(&[delete("x"), add("a", 5), add("b", 1)], &[add("c", 9), add("a", -7), delete("y")]),
        Some(transaction(&[delete("x"), add("a", -2), add("b", 1), add("c", 9), delete("y")]))
    );
    let both = |paid: &str, count: &str| {
        update("a", "ADD paid :p, #count :c", json!({ ":p": { "N": paid }, ":c": { "N": count } }))
    };
    assert_eq!(
        joint(&[both("10", "1")], &[both("20", "1")]),
        Some(transaction(&[both("30", "2")]))
    );
}

#[test]
fn what_is_more_than_an_addition_of_whole_numbers_stays_alone() {
    let one = || json!({ ":n": { "N": "1" } });
    let mut conditional = add("a", 1);
    conditional["Update"]["ConditionExpression"] = json!("credits < :n");
    let writes = [
        conditional,
        update("a", "SET credits = :n", one()),
        update("a", "ADD credits :n SET last = :n", one()),
        update("a", "ADD credits :n REMOVE flag", one()),
        update("a", "ADD credits:n\tSET\tlast= :n", one()),
        update("a", "ADD tags :n", json!({ ":n": { "NS": ["1"] } })),
        add("a", "0.1"),
        add("a", i64::MAX),
        delete("a"),
    ];
    for write in writes {
        let writes = [write];
        assert_eq!(joint(&writes, &writes), None, "{writes:?}");
    }
}

#[test]
fn additions_that_differ_in_more_than_their_amounts_stay_alone() {
    let named = |name: &str| {
        let mut write = update("a", "ADD #name :n", json!({ ":n": { "N": "1" } }));
        write["Update"]["ExpressionAttributeNames"] = json!({ "#name": name });
        write
    };
    assert_eq!(joint(&[named("credits")], &[named("debits")]), None);
    let spare = update("a", "ADD credits :n", json!({ ":n": { "N": "1" }, ":m": { "N": "1" } }));
    assert_eq!(joint(&[add("a", 1)], &[spare]), None);
}

#[test]
fn one_common_item_that_is_no_sum_keeps_two_commits_apart() {
    assert_eq!(joint(&[add("a", 1), delete("b")], &[add("a", 1), delete("b")]), None);

    let mut three = joint(&[add("a", 1)], &[add("a", 1), delete("b")]).unwrap();
    assert!(!three.absorb(&transaction(&[add("a", 1), delete("b")])));
}

#[test]
fn a_joint_transaction_has_at_most_a_hundred_actions() {
    let with = |ids: std::ops::Range<u32>| ids.map(delete).chain([add("a", 1)]).collect::<Vec<_>>();
    assert_eq!(joint(&with(0..50), &with(50..99)).unwrap().writes.len(), 100);
    assert_eq!(joint(&with(0..50), &with(50..100)), None);
}

#[test]
fn a_joint_transaction_holds_at_most_four_megabytes() {
    let with = |id: &str, bytes: usize| {
        [add("a", 1), update(id, "SET note = :n", json!({ ":n": { "S": "x".repeat(bytes) } }))]
    };
    // Each placeholder counts two bytes, and the amount one.
    let half = (2 << 20) - 4;
    assert!(joint(&with("b", half), &with("c", half + 1)).is_some());
    assert_eq!(joint(&with("b", half), &with("c", half + 2)), None);
}
