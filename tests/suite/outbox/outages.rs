//! A destination that is down, paused, or failing on some deliveries only.

use std::collections::HashSet;

use hookhold_local::{State, TestInbox};

use super::{HOUR, MINUTE, SECOND, deliveries_in, delivery_rows, forwarding_to, run};
use crate::support::receiver::{Receiver, Reply};

const AT_FIRST: usize = 40;
const EVENTS: usize = AT_FIRST + 12;

async fn is_held(inbox: &TestInbox) -> bool {
    inbox.operator().health().await.unwrap().held.contains_key("billing")
}

/// A burst of events, and then one each half hour. Gives the calls made and the reviews caused.
async fn six_hours(inbox: &TestInbox, outage: &str) -> (usize, usize) {
    run(inbox, 0..AT_FIRST).await;
    for id in AT_FIRST..EVENTS {
        run(inbox, [id]).await;
        inbox.advance(30 * MINUTE).await;
    }
    assert!(is_held(inbox).await);
    let (calls, reviews) = (inbox.sent().len(), deliveries_in(inbox, State::NeedsReview));
    assert_eq!(deliveries_in(inbox, State::Accepted), EVENTS - reviews);
    assert!(delivery_rows(inbox).iter().all(|row| row["attempts"].as_u64().unwrap() <= 1));
    println!("{outage}: {calls} calls, {reviews} reviews");
    (calls, reviews)
}

#[tokio::test]
async fn six_hours_of_refused_connections_cost_nothing_and_the_backlog_drains_at_the_rate() {
    let receiver = Receiver::down();
    let inbox = forwarding_to(&receiver, "idempotent = false").await;
    let (calls, reviews) = six_hours(&inbox, "refused connections, false").await;
    assert!(calls < 120 && reviews == 0);

    inbox.redeploy(hookhold::App::new(), &format!("{}\nrate = 2", inbox.config().text));
    receiver.come_up();
    inbox.advance(8 * MINUTE).await;

    let requests = receiver.requests();
    let events: HashSet<_> = requests.iter().map(|request| &request.body).collect();
    assert_eq!((requests.len(), events.len()), (EVENTS, EVENTS));
    assert_eq!(deliveries_in(&inbox, State::Completed), EVENTS);
    let second_of = |at: usize| requests[at].header("webhook-timestamp").parse::<usize>().unwrap();
    // The first was the probe.
    assert!((3..EVENTS).all(|at| second_of(at) > second_of(at - 2)), "over two in a second");
    assert!(second_of(EVENTS - 1) - second_of(1) <= EVENTS / 2);
}

#[tokio::test]
async fn six_hours_of_503_cost_nothing() {
    let receiver = Receiver::answering(|_| Reply::status(503));
    let inbox = forwarding_to(&receiver, "idempotent = true").await;
    let (calls, reviews) = six_hours(&inbox, "503, true").await;
    assert!(calls < AT_FIRST + 100 && reviews == 0);

    receiver.answer_all(Reply::status(200));
    inbox.advance(7 * MINUTE).await;
    assert_eq!(
        (deliveries_in(&inbox, State::Completed), receiver.count()),
        (EVENTS, calls + EVENTS)
    );
}

#[tokio::test]
async fn six_hours_of_unknown_results_cause_few_reviews_and_no_repeat() {
    let cases = [("500", Reply::status(500), "false"), ("hang-ups", Reply::hang_up(), "\"5min\"")];
    for (outage, reply, contract) in cases {
        let receiver = Receiver::answering(move |_| reply.clone());
        let inbox = forwarding_to(&receiver, &format!("idempotent = {contract}")).await;
        let (calls, _) = six_hours(&inbox, &format!("{outage}, {contract}")).await;

        receiver.answer_all(Reply::status(200));
        inbox.advance(HOUR + 30 * MINUTE).await;
        let reviews = deliveries_in(&inbox, State::NeedsReview);
        println!("afterwards: {reviews} reviews");
        assert!(calls <= 22 && reviews <= calls, "{calls} calls, {reviews} reviews");
        assert_eq!(deliveries_in(&inbox, State::Completed), EVENTS - reviews);
        let requests = receiver.requests();
        let in_doubt: HashSet<_> = requests[..calls].iter().map(|request| &request.body).collect();
        assert!(requests[calls..].iter().all(|request| !in_doubt.contains(&request.body)));
    }
}

#[tokio::test]
async fn a_held_destinations_retry_after_is_honoured_and_feeds_no_queue_loop() {
    let receiver = Receiver::answering(|_| Reply::status(503).header("retry-after", 1200));
    let inbox = forwarding_to(&receiver, "idempotent = true").await;
    run(&inbox, 0..6).await;
    inbox.advance(15 * MINUTE).await;
    run(&inbox, [6]).await;
    assert_eq!(receiver.count(), 6);

    inbox.advance(6 * MINUTE).await;
    assert_eq!((receiver.count(), inbox.queue().next_due()), (7, None));
    inbox.advance(80 * MINUTE).await;
    assert_eq!((receiver.count(), inbox.queue().next_due()), (11, None));
}

fn failing_on_poison() -> Receiver {
    Receiver::answering(|request| {
        Reply::status(if request.json()["id"].to_string().contains("poison") { 500 } else { 200 })
    })
}

#[tokio::test]
async fn one_poisonous_delivery_holds_up_nothing() {
    let receiver = failing_on_poison();
    let inbox = forwarding_to(&receiver, "idempotent = true").await;
    run(&inbox, ["poison"]).await;
    inbox.advance(HOUR).await;
    assert!(receiver.count() > 5 && !is_held(&inbox).await);

    run(&inbox, 0..3).await;
    assert_eq!(deliveries_in(&inbox, State::Completed), 3);
}

#[tokio::test]
async fn a_burst_of_poison_holds_a_destination_only_until_something_else_arrives() {
    let receiver = failing_on_poison();
    let inbox = forwarding_to(&receiver, "idempotent = true").await;
    run(&inbox, (0..8).map(|id| format!("poison_{id}"))).await;
    inbox.advance(20 * MINUTE).await;
    assert!(is_held(&inbox).await);

    for healthy in 1..=3 {
        run(&inbox, [healthy]).await;
        assert_eq!(deliveries_in(&inbox, State::Completed), healthy);
        inbox.advance(2 * MINUTE).await;
        assert!(!is_held(&inbox).await);
    }
    assert!(
        delivery_rows(&inbox).iter().filter(|row| row["attempts"].as_u64() > Some(3)).count() == 8
    );
}

#[tokio::test]
async fn a_paused_destination_gets_nothing_until_it_is_resumed() {
    let receiver = Receiver::start();
    let inbox = forwarding_to(&receiver, "idempotent = false").await;
    inbox.operator().pause("billing", None).await.unwrap();
    run(&inbox, 0..3).await;
    inbox.advance(5 * 24 * HOUR).await;
    assert_eq!((receiver.count(), deliveries_in(&inbox, State::Accepted)), (0, 3));
    assert!(delivery_rows(&inbox).iter().all(|row| row["attempts"] == 0));

    assert_eq!(inbox.operator().resume("billing", None).await.unwrap(), 3);
    inbox.drain().await;
    assert_eq!((receiver.count(), deliveries_in(&inbox, State::Completed)), (3, 3));
}

#[tokio::test]
async fn resuming_ends_a_hold_before_its_next_probe() {
    let receiver = Receiver::answering(|_| Reply::status(500));
    let inbox = forwarding_to(&receiver, "idempotent = false").await;
    run(&inbox, 0..5).await;
    run(&inbox, 5..8).await;
    assert!(is_held(&inbox).await && receiver.count() == 5);

    receiver.answer_all(Reply::status(200));
    inbox.operator().resume("billing", None).await.unwrap();
    inbox.advance(SECOND).await;
    assert_eq!(deliveries_in(&inbox, State::Completed), 3);
    assert!(inbox.operator().resume("billing", None).await.is_err());
}
