//! What expires, when, and what a redelivery finds afterwards.

use super::conflicts::quarantined;
use super::*;

#[tokio::test(start_paused = true)]
async fn only_finished_items_carry_an_expiry_and_it_is_in_epoch_seconds() {
    let inbox = shop("[retention]\nreceipts = '7d'").await;
    processed(&inbox, order("finished", 1)).await;
    processed(&inbox, json!({ "id": "in-review", "type": "order" })).await;
    inbox.send("shop", order("finished", 2)).await;
    inbox.send("shop", order("waiting", 1)).await;

    let expiring: Vec<Value> = inbox
        .rows()
        .iter()
        .filter_map(|row| Some(json!([row["pk"], row["sk"], row.get("expires")?])))
        .collect();

    let after = |days: u32| (inbox.now() + days * DAY).secs();
    assert_eq!(inbox.rows().len(), 5);
    assert_eq!(
        expiring,
        [
            json!(["shop:finished", "event", after(7)]),
            json!(["shop:finished", "event#claim", after(100)])
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_after_the_receipt_expired_has_no_second_effect() {
    let inbox = shop("").await;
    processed(&inbox, order(1, 3)).await;
    inbox.advance(31 * DAY).await;
    assert_eq!((receipts(&inbox).len(), claims(&inbox).len()), (0, 1));

    let again = processed(&inbox, order(1, 3)).await;

    assert_ended(&inbox, &again.key, Outcome::Applied).await;
    assert_eq!(total(&inbox).await, 3);
}

#[tokio::test(start_paused = true)]
async fn changed_content_after_the_receipt_expired_is_quarantined() {
    let inbox = shop("").await;
    processed(&inbox, order(1, 3)).await;
    inbox.advance(31 * DAY).await;

    let changed = processed(&inbox, order(1, 4)).await;

    assert_eq!(quarantined(&inbox, &changed.key).await, [order(1, 4)]);
    assert_eq!(count_of(&inbox, "Conflicts"), 1);
    assert_eq!(inbox.send("shop", order(1, 3)).await.json()["result"], "duplicate");
    assert_eq!(inbox.send("shop", order(1, 4)).await.status, 409);
    assert_eq!((total(&inbox).await, rows(&inbox, "conflict").len()), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_copy_in_quarantine_is_not_put_there_again_after_the_receipt_expired() {
    let inbox = shop("").await;
    processed(&inbox, order(1, 3)).await;
    assert_eq!(inbox.send("shop", order(1, 4)).await.status, 409);
    inbox.advance(31 * DAY).await;

    let again = processed(&inbox, order(1, 4)).await;

    assert_eq!(quarantined(&inbox, &again.key).await, [order(1, 4)]);
    assert_eq!(total(&inbox).await, 3);
}

#[tokio::test(start_paused = true)]
async fn an_event_in_review_and_a_marker_outlast_every_retention() {
    let once = async |event: Event<Order>| {
        Ok(Plan::once_per("sale", "s1").update(counter("orders").add("total", event.data.amount)))
    };
    let inbox = TestInbox::with_config(app().on("shop", "order", once), CONFIG).await;
    processed(&inbox, order(1, 3)).await;
    let parked = processed(&inbox, json!({ "id": "2", "type": "order" })).await;

    inbox.advance(1000 * DAY).await;

    assert_eq!((claims(&inbox).len(), inbox.event(&parked.key).await.body), (0, parked.body));
    assert_eq!(processed(&inbox, order(1, 3)).await.outcome, Some(Outcome::Duplicate));
    assert_eq!(total(&inbox).await, 3);
}
