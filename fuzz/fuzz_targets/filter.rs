//! A route's `where` finds what `serde_json` finds in the payload's tree.
#![no_main]

use std::sync::LazyLock;

use hookhold_core::config::Config;
use serde_json::Value;

const TOML: &str = r#"
sources.s.provider = "stripe"
destinations.d = { http = "https://example.com", idempotent = true }
routes = [{ source = "s", to = "d", where = { "a.0" = ["x", true, 10] } }]
"#;
static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::parse(TOML).unwrap());

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let selects = CONFIG.routes[0].selects("s", "", || payload.into());
    let Ok(tree) = serde_json::from_slice::<Value>(payload) else { return };
    match tree.pointer("/a/0") {
        // The tree's numbers are rounded, and the filter's are exact.
        Some(Value::Number(number)) if number.is_f64() => {
            assert!(!selects || (number.as_f64().unwrap() - 10.0).abs() < 1e-9);
        }
        found => assert_eq!(selects, found.is_some_and(|it| it == "x" || it == true || it == 10)),
    }
});
