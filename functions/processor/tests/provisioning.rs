//! The example's handlers, on the real inbox. Each test checks the business effect.

use hookhold_local::{Fault, Outcome, State, TestInbox};
use hookhold_processor::{account, app, subscription};
use serde_json::{Value, json};

fn invoice_paid(event: &str, currency: &str) -> Value {
    let invoice =
        json!({ "id": "in_1", "customer": "cus_1", "amount_paid": 5000, "currency": currency });
    json!({ "id": event, "type": "invoice.paid", "created": 1, "data": { "object": invoice } })
}

fn subscription_updated(event: &str, created: u64, status: &str) -> Value {
    let object = json!({ "id": "sub_1", "customer": "cus_1", "status": status });
    json!({ "id": event, "type": "customer.subscription.updated", "created": created, "data": { "object": object } })
}

#[tokio::test]
async fn a_lost_commit_reply_credits_once() {
    let inbox = TestInbox::new(app()).await;
    inbox.fail_next(Fault::CommitReplyLost);

    inbox.deliver("stripe/invoice.paid.json").await;
    inbox.deliver("stripe/invoice.paid.json").await;
    inbox.drain().await;

    assert_eq!(inbox.item(account("cus_1")).await["credits"], 500);
}

#[tokio::test]
async fn one_payment_under_two_event_ids_credits_once() {
    let inbox = TestInbox::new(app()).await;

    inbox.send("stripe", invoice_paid("evt_1", "usd")).await;
    inbox.send("stripe", invoice_paid("evt_2", "usd")).await;
    inbox.drain().await;

    assert_eq!(inbox.item(account("cus_1")).await["credits"], 500);
}

#[tokio::test]
async fn a_currency_without_a_price_waits_for_review() {
    let inbox = TestInbox::new(app()).await;

    let sent = inbox.send("stripe", invoice_paid("evt_1", "eur")).await;
    inbox.drain().await;

    let event = inbox.event(sent.key()).await;
    assert_eq!(event.state, State::NeedsReview);
    assert_eq!(event.detail, "credits have no price in eur");
    assert_eq!(inbox.item(account("cus_1")).await, Value::Null);
}

#[tokio::test]
async fn a_late_update_does_not_revive_a_canceled_subscription() {
    let inbox = TestInbox::new(app()).await;

    inbox.deliver("stripe/customer.subscription.deleted.json").await;
    inbox.drain().await;
    let late = inbox.deliver("stripe/customer.subscription.updated.json").await;
    inbox.drain().await;

    assert_eq!(inbox.event(late.key()).await.outcome, Some(Outcome::Stale));
    assert_eq!(inbox.item(subscription("sub_1")).await["status"], "canceled");
}

#[tokio::test]
async fn the_second_of_two_changes_in_one_second_waits_for_review() {
    let inbox = TestInbox::new(app()).await;

    inbox.send("stripe", subscription_updated("evt_1", 266, "active")).await;
    inbox.drain().await;
    let tied = inbox.send("stripe", subscription_updated("evt_2", 266, "past_due")).await;
    inbox.drain().await;

    assert_eq!(inbox.event(tied.key()).await.state, State::NeedsReview);
    assert_eq!(inbox.item(subscription("sub_1")).await["status"], "active");
}
