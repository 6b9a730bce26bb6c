//! The test kit itself: what it tells a test is true, and a test that proves nothing fails.

use hookhold::Raw;
use hookhold_local::Fault;

use super::*;

const MAILER: &str = "[destinations.mailer]\nhttp = 'https://mailer.example'\nidempotent = true";

#[tokio::test(start_paused = true)]
async fn deliveries_come_in_the_order_of_their_events_and_plans() {
    let mail_eleven = async |event: Event<Order>| {
        let mail = |plan: Plan, n| plan.send("mailer", event.data.amount + n);
        Ok((0..11).fold(Plan::new(), mail))
    };
    let app = app().on("shop", "order", mail_eleven);
    let inbox = TestInbox::with_config(app, &format!("{CONFIG}{MAILER}")).await;
    for (id, first) in [("c", 0), ("a", 11), ("d", 22), ("b", 33)] {
        inbox.send("shop", order(id, first)).await;
    }

    inbox.drain().await;

    let bodies: Vec<Value> = inbox.deliveries("mailer").await.iter().map(Stored::json).collect();
    assert_eq!(bodies, (0..44).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "no destination named `mialer`")]
async fn a_misspelt_destination_does_not_pass_for_one_that_got_nothing() {
    let inbox = shop(MAILER).await;

    assert!(inbox.deliveries("mailer").await.is_empty());
    inbox.deliveries("mialer").await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "[CommitReplyLost] never struck")]
async fn a_fault_that_never_strikes_fails_its_test() {
    let misspelt = app().on("shop", "odrer", async |_: Event<Raw>| Ok(adding(1)));
    let inbox = TestInbox::with_config(misspelt, CONFIG).await;
    inbox.fail_next(Fault::CommitReplyLost);

    assert_eq!(processed(&inbox, order(1, 3)).await.outcome, Some(Outcome::Ignored));
}
