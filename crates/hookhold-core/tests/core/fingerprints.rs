//! A fingerprint changes with the meaning of a JSON text, and with nothing else.

use hookhold_core::digest::Digest;
use hookhold_core::fingerprint::scan;
use proptest::prelude::*;
use serde_json::Value;

use crate::sender::{Sender, seeded};

fn of(json: &str) -> Digest {
    scan(json.as_bytes(), &["meta.attempt"], &[]).expect(json).fingerprint
}

#[test]
fn spelling_and_volatile_fields_do_not_count() {
    assert_eq!(
        of(r#"{"a":"é/","b":[1]}"#),
        of("\u{feff}{ \"b\": [ 1 ],\r\n\"\\u0061\": \"\\u00e9\\/\" }\n")
    );
    assert_eq!(of(r#"{"meta":{"attempt":{"n":1}}}"#), of(r#"{"meta":{}}"#));
}

#[test]
fn everything_else_counts() {
    for (one, other) in [
        ("9007199254740992", "9007199254740993"),
        ("1e400", "1e401"),
        ("1", "\"1\""),
        ("[1,2]", "[2,1]"),
        ("[[1],2]", "[[1,2]]"),
        (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
        (r#"{"attempt":1}"#, r#"{"attempt":2}"#),
        (r#""\ud800""#, r#""\ud801""#),
    ] {
        assert_ne!(of(one), of(other), "{one} and {other}");
    }
}

#[test]
fn values_are_found_beside_any_depth_of_nesting() {
    let json = format!(
        r#"{{"a":{}1{},"b":[0,{{"c": 7 }}]}}"#,
        r#"{"a":"#.repeat(200_000),
        "}".repeat(200_000)
    );
    let found = scan(json.as_bytes(), &[], &["b.1.c", "b.2"]).unwrap().found;
    assert_eq!((&json[found[0].clone().unwrap()], &found[1]), ("7", &None));
}

/// If this fails, a retry of any stored event would become a conflict, or a second event.
#[test]
fn the_canonical_form_never_changes() {
    let event = Sender::of("hmac").send(r#"{"type":"a","b":[1.50,null,{"c":"é"}]}"#);
    assert_eq!(
        event.fingerprint.to_string(),
        "45d43f39781382b1d38d23e94fec44a74b1ab2142c977126bc592a4707af58a8"
    );
    assert_eq!(
        event.identity.to_string(),
        "1ecf2649409cc38ac466191fe7bf14d6fb4a572757da1b0c8ea600ca0450dd3a"
    );
}

/// From a small alphabet, so that two values are often nearly equal.
fn value() -> impl Strategy<Value = Value> {
    let text = "[ab\"é]{0,2}";
    let leaf =
        prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from), text.prop_map(Value::from)];
    leaf.prop_recursive(4, 16, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn respelled(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[ {} ]", items.iter().map(respelled).collect::<Vec<_>>().join(" ,"))
        }
        Value::Object(members) => {
            let member =
                |(key, it): (&String, _)| format!("{} :\t{}", Value::from(&**key), respelled(it));
            format!("{{\n{}}}", members.iter().rev().map(member).collect::<Vec<_>>().join(","))
        }
        leaf => leaf.to_string().replace('é', "\\u00E9"),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fingerprints_are_equal_exactly_when_values_are(one in value(), other in value()) {
        prop_assert_eq!(of(&one.to_string()), of(&respelled(&one)));
        prop_assert_eq!(of(&one.to_string()) == of(&respelled(&other)), one == other);
    }

    #[test]
    fn json_is_what_serde_json_takes_for_it(whole in value(), at: prop::sample::Index, put in r#"[\[\]{},:" 1]?"#) {
        let mut pieces: Vec<String> = whole.to_string().chars().map(String::from).collect();
        *at.get_mut(&mut pieces) = put;
        let text = pieces.concat();
        let is_json = serde_json::from_str::<Value>(&text).is_ok();
        prop_assert_eq!(scan(text.as_bytes(), &[], &[]).is_some(), is_json, "{}", text);
    }
}
