//! Secrets that change under a running ingress, and a vault that fails.

use hookhold_core::secret::Keyring;

use super::*;

fn store(inbox: &TestInbox, current: &str, previous: Option<&str>) {
    let secret = |text| Secret::new(text).unwrap();
    inbox.vault().set(
        &inbox.secret_id("shop"),
        Keyring { current: secret(current), previous: previous.map(secret) },
    );
}

async fn status(inbox: &TestInbox, secret: &str, id: u32) -> u16 {
    inbox.request(&signed_with(inbox, "shop", secret, order(id, 1))).await.status
}

/// An ingress that has `old-secret` in its cache, and one event.
async fn warm() -> TestInbox {
    let inbox = shop("").await;
    store(&inbox, "old-secret", None);
    assert_eq!(status(&inbox, "old-secret", 0).await, 202);
    inbox
}

#[tokio::test(start_paused = true)]
async fn old_and_new_verify_side_by_side_until_the_old_is_retired() {
    let inbox = warm().await;
    let uses_of_old = || inbox.logs().iter().filter(|line| line["OldSecretUsed"] == 1).count();

    store(&inbox, "new-secret", Some("old-secret"));
    inbox.advance(3 * SECOND).await;
    assert_eq!((status(&inbox, "new-secret", 1).await, uses_of_old()), (202, 0));
    assert_eq!((status(&inbox, "old-secret", 2).await, uses_of_old()), (202, 1));
    assert_eq!(status(&inbox, "new-secret", 2).await, 202);

    store(&inbox, "new-secret", None);
    inbox.advance(MINUTE).await;
    assert_eq!(
        (status(&inbox, "old-secret", 3).await, status(&inbox, "new-secret", 4).await),
        (401, 202)
    );

    inbox.drain().await;
    assert_eq!((receipts(&inbox).len(), total(&inbox).await), (4, 4));
    assert_eq!(reasons(&inbox), ["bad_signature"]);
    assert!(!json!([inbox.logs(), inbox.rows()]).to_string().contains("-secret"));
}

#[tokio::test(start_paused = true)]
async fn forgeries_cannot_run_up_lookups() {
    let inbox = warm().await;
    inbox.set_clock(inbox.now() + 5 * SECOND);

    for id in 1..50 {
        assert_eq!(status(&inbox, "a guess", id).await, 401);
    }

    assert_eq!((inbox.vault().calls(), inbox.rows().len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn the_cache_is_served_while_refreshes_fail() {
    let inbox = warm().await;
    inbox.vault().set_down(true);

    for id in 1..=3 {
        inbox.advance(60 * MINUTE).await;
        assert_eq!(
            (status(&inbox, "old-secret", id).await, status(&inbox, "a guess", 9).await),
            (202, 401)
        );
    }

    inbox.drain().await;
    assert_eq!((inbox.vault().calls(), total(&inbox).await), (4, 4));
}

#[tokio::test(start_paused = true)]
async fn a_cold_ingress_without_its_vault_asks_for_a_retry() {
    let inbox = shop("").await;
    inbox.vault().set_down(true);
    assert_eq!((inbox.send("shop", order(1, 3)).await.status, inbox.rows().len()), (503, 0));

    inbox.vault().set_down(false);

    assert_eq!(processed(&inbox, order(1, 3)).await.outcome, Some(Outcome::Applied));
    assert_eq!(total(&inbox).await, 3);
}
