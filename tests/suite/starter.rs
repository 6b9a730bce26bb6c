//! The example handler, on the real inbox and an embedded DynamoDB.

use hookhold_local::TestInbox;
use hookhold_processor::{account, app};

#[tokio::test]
async fn an_invoice_that_arrives_twice_credits_once() {
    let inbox = TestInbox::new(app()).await;

    inbox.deliver("stripe/invoice.paid.json").await;
    inbox.deliver("stripe/invoice.paid.json").await;
    inbox.drain().await;

    assert_eq!(inbox.item(account("cus_1")).await["credits"], 500);
}
