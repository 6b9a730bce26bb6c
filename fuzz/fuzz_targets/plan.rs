//! No plan makes its check panic, and a commit shares with its twin only if it has no condition.
#![no_main]

use std::sync::LazyLock;

use hookhold_core::config::Config;
use hookhold_core::plan::{Allowed, Plan, Transaction, Write};

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::parse("").unwrap());

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let Ok(plan) = serde_json::from_slice::<Plan>(json) else { return };
    if plan.check(Allowed { config: &CONFIG, inbox: "inbox", tables: None, forwards: 0 }).is_err() {
        return;
    }
    let items = plan.writes.iter().filter_map(|write| write.action().target(None)).collect();
    let alone = Transaction { writes: plan.writes, items };
    let mut joint = alone.clone();
    if !joint.absorb(&alone) {
        return assert_eq!(joint, alone);
    }
    for write in alone.writes.iter().filter(|write| write.action().target(None).is_some()) {
        let Write::Update(update) = write else { panic!("{write:?} was shared") };
        assert!(update.condition_expression.is_none());
        assert!(update.update_expression.as_ref().unwrap().starts_with("ADD "));
    }
});
