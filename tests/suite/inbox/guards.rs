//! Once for each business key, and only if newer.

use hookhold::OnTie;

use super::*;

#[derive(Deserialize)]
struct Change {
    object: String,
    version: i64,
    /// `None` deletes the object.
    status: Option<String>,
}

fn change(id: &str, version: i64, status: Option<&str>) -> Value {
    json!({ "id": id, "type": "change", "object": "sub", "version": version, "status": status })
}

async fn versioned(on_tie: OnTie) -> TestInbox {
    let changed = move |event: Event<Change>| async move {
        let Change { object, version, status } = event.data;
        let plan = Plan::if_newer(&object, version, on_tie);
        Ok(match status {
            Some(status) => plan.update(counter(&object).set("status", status)),
            None => plan.delete(counter(&object)),
        })
    };
    TestInbox::with_config(app().on("shop", "change", changed), CONFIG).await
}

#[tokio::test(start_paused = true)]
async fn two_events_for_one_business_key_apply_once_even_in_one_batch() {
    async fn sold(event: Event<Value>) -> Result<Plan, Failure> {
        let sale = event.data["sale"].as_str().unwrap_or_default();
        Ok(Plan::once_per(&event.event_type, sale).update(counter("orders").add("total", 1)))
    }
    let inbox = TestInbox::with_config(app().on("shop", "*", sold), CONFIG).await;
    for (id, (scope, sale)) in
        [("paid", "s1"), ("paid", "s1"), ("paid", "s2"), ("refunded", "s1")].into_iter().enumerate()
    {
        inbox.send("shop", json!({ "id": id.to_string(), "type": scope, "sale": sale })).await;
    }

    inbox.drain().await;

    let duplicates =
        claims(&inbox).into_iter().filter(|claim| claim["outcome"] == "duplicate").count();
    assert_eq!((total(&inbox).await, duplicates, rows(&inbox, "marker").len()), (3, 1, 3));
    assert!(receipts(&inbox).iter().all(|row| row["state"] == "completed"));
}

#[tokio::test(start_paused = true)]
async fn a_late_event_is_stale_and_the_newer_state_stays() {
    let inbox = versioned(OnTie::Review).await;
    processed(&inbox, change("a", 266, Some("active"))).await;

    let late = processed(&inbox, change("b", 265, Some("incomplete"))).await;

    assert_ended(&inbox, &late.key, Outcome::Stale).await;
    assert_eq!(inbox.item(counter("sub")).await["status"], "active");
}

#[tokio::test(start_paused = true)]
async fn a_late_update_does_not_bring_a_deleted_item_back() {
    let inbox = versioned(OnTie::Review).await;
    processed(&inbox, change("a", 9, Some("active"))).await;
    processed(&inbox, change("c", 11, None)).await;

    let late = processed(&inbox, change("b", 10, Some("past_due"))).await;

    assert_ended(&inbox, &late.key, Outcome::Stale).await;
    assert_eq!(inbox.item(counter("sub")).await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn the_newest_of_one_batch_wins_in_any_order() {
    let inbox = versioned(OnTie::Review).await;
    for version in [3, -1, 10, 4, 9] {
        inbox
            .send("shop", change(&format!("v{version}"), version, Some(&version.to_string())))
            .await;
    }
    inbox.drain().await;
    assert_eq!(
        (&inbox.item(counter("sub")).await["status"], claims(&inbox).len()),
        (&json!("10"), 5)
    );
}

#[tokio::test(start_paused = true)]
async fn a_tie_follows_the_stated_rule_in_both_orders() {
    for [first, second] in [["active", "paused"], ["paused", "active"]] {
        let rules = [
            (OnTie::Apply, second, Some(Outcome::Applied), None),
            (OnTie::Skip, first, Some(Outcome::Stale), None),
            (OnTie::Review, first, None, Some(Cause::VersionTie)),
        ];
        for (rule, stays, outcome, cause) in rules {
            let inbox = versioned(rule).await;
            processed(&inbox, change(first, 266, Some(first))).await;

            let tied = processed(&inbox, change(second, 266, Some(second))).await;

            assert_eq!((tied.outcome, tied.cause), (outcome, cause), "{rule:?}");
            assert_eq!(tied.state == State::NeedsReview, rule == OnTie::Review);
            assert_eq!(inbox.item(counter("sub")).await["status"], stays, "{rule:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_event_uses_up_no_once_per_key() {
    async fn both(event: Event<Change>) -> Result<Plan, Failure> {
        let plan = Plan::once_per("status", &event.data.status.unwrap_or_default());
        Ok(plan
            .and_if_newer("sub", event.data.version, OnTie::Review)
            .update(counter("orders").add("total", 1)))
    }
    let inbox = TestInbox::with_config(app().on("shop", "change", both), CONFIG).await;
    let steps = [
        (5, "a", Outcome::Applied),
        (4, "b", Outcome::Stale),
        (6, "b", Outcome::Applied),
        (7, "a", Outcome::Duplicate),
    ];

    for (version, status, outcome) in steps {
        assert_eq!(
            processed(&inbox, change(&version.to_string(), version, Some(status))).await.outcome,
            Some(outcome)
        );
    }
    assert_eq!(total(&inbox).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_was_built_from_an_old_read_decides_nothing() {
    #[derive(Deserialize)]
    struct Counter {
        total: i64,
    }
    async fn renew(event: Event<Order>) -> Result<Plan, Failure> {
        let read = event.read::<Counter>(counter("orders"), &["total"]).await?;
        let period = read.map_or(0, |counter| counter.total) + 1;
        // Lets the batch's other events read the same.
        tokio::time::sleep(SECOND).await;
        let guarded = match event.data.amount {
            0 => Plan::once_per("renewal", &period.to_string()),
            _ => Plan::if_newer("account", period, hookhold::OnTie::Skip),
        };
        Ok(guarded.update(counter("orders").set("total", period)))
    }
    let inbox = TestInbox::with_config(app().on("shop", "order", renew), CONFIG).await;
    for id in 0..6 {
        inbox.send("shop", order(id, id % 2)).await;
    }
    inbox.drain().await;

    assert_eq!(total(&inbox).await, 6);
    assert!(claims(&inbox).iter().all(|claim| claim["outcome"] == "applied"));
}

#[tokio::test(start_paused = true)]
async fn an_event_that_outlived_its_claim_does_not_tie_with_itself() {
    let inbox = versioned(OnTie::Review).await;
    processed(&inbox, change("1", 5, Some("active"))).await;
    inbox.advance(101 * DAY).await;
    assert_eq!(claims(&inbox).len(), 0);

    let replayed = processed(&inbox, change("1", 5, Some("active"))).await;

    assert_ended(&inbox, &replayed.key, Outcome::Duplicate).await;
}

#[tokio::test(start_paused = true)]
async fn a_guards_refusal_does_not_ask_the_handler_again() {
    let asked = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = asked.clone();
    let once = move |event: Event<Order>| {
        log.lock().unwrap().push(event.id);
        async { Ok(Plan::once_per("sale", "s1").update(counter("orders").add("total", 1))) }
    };
    let inbox = TestInbox::with_config(app().on("shop", "order", once), CONFIG).await;

    processed(&inbox, order(1, 0)).await;
    let second = processed(&inbox, order(2, 0)).await;

    assert_eq!((second.outcome, total(&inbox).await), (Some(Outcome::Duplicate), 1));
    assert_eq!(*asked.lock().unwrap(), ["1", "2"]);
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_the_next_plan_replaces_decides_nothing() {
    let once: fn(i64) -> Plan = |period| Plan::once_per("renewal", &period.to_string());
    for guard in [once, |period| Plan::if_newer("account", period, OnTie::Skip)] {
        // The second event first repeats the first one's period, and then moves on.
        let periods = std::sync::Mutex::new([1, 1].into_iter());
        let renew = move |_: Event<Order>| {
            let plan = guard(periods.lock().unwrap().next().unwrap_or(2));
            async { Ok(plan.require(counter("freeze").absent())) }
        };
        let inbox = TestInbox::with_config(app().on("shop", "order", renew), CONFIG).await;
        processed(&inbox, order(1, 0)).await;
        inbox.put_item(counter("freeze"), json!({})).await;

        let second = processed(&inbox, order(2, 0)).await;

        assert_failed(&second, State::Accepted, Cause::ConditionFailed);
        assert_eq!(claims(&inbox).len(), 1);
    }
}
