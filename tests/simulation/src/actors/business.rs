//! The user's side: a configuration, its secrets, and one handler of each kind.

use std::sync::LazyLock;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hookhold::{App, Event, Failure, ItemKey, OnTie, Plan};
use hookhold_core::config::Config;
use hookhold_core::secret::Secret;
use serde::Deserialize;
use serde_json::json;

use crate::check::SECRET;
use crate::fault::Fault::*;
use crate::world::world;

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    Config::parse(include_str!("../../hookhold.toml")).unwrap_or_else(|error| panic!("{error}"))
});

/// Every secret holds [`SECRET`], as it is or in base64.
pub fn secret(name: &str) -> Secret {
    let text = format!("{SECRET}-that-belongs-to-{name}");
    let signs_sends = CONFIG.destinations.contains_key(name);
    let text = if signs_sends { format!("whsec_{}", BASE64_STANDARD.encode(text)) } else { text };
    Secret::new(&text).expect("it is not empty")
}

pub fn app() -> App {
    App::new()
        .on("pay", "credit", credit)
        .on("pay", "invoice", invoice)
        .on("pay", "tally", tally)
        .on("pay", "subscription", subscription)
        .without_threads()
}

#[derive(Deserialize)]
struct Payment {
    account: String,
    amount: u64,
    invoice: String,
    version: i64,
    note: String,
}

impl Payment {
    fn account(&self) -> ItemKey {
        ItemKey::new("accounts", "id", &self.account)
    }
}

async fn credit(event: Event<Payment>) -> Result<Plan, Failure> {
    let payment = unless_it_fails(&event).await?;
    let plan = Plan::new().update(payment.account().add("credits", payment.amount));
    Ok(plan.send("once", json!({ "note": payment.note })))
}

async fn invoice(event: Event<Payment>) -> Result<Plan, Failure> {
    let payment = unless_it_fails(&event).await?;
    let plan = Plan::once_per("invoice", &payment.invoice);
    Ok(plan.update(payment.account().add("credits", payment.amount)))
}

/// Reads, adds and writes back, which loses an amount unless the commit guards the read.
async fn tally(event: Event<Payment>) -> Result<Plan, Failure> {
    #[derive(Deserialize)]
    struct Account {
        tally: Option<u64>,
    }
    let payment = unless_it_fails(&event).await?;
    let account: Option<Account> = event.read(payment.account(), &["tally"]).await?;
    let before = account.and_then(|account| account.tally).unwrap_or_default();
    Ok(Plan::new().update(payment.account().set("tally", before + payment.amount)))
}

async fn subscription(event: Event<Payment>) -> Result<Plan, Failure> {
    let payment = unless_it_fails(&event).await?;
    let plan = Plan::if_newer(&payment.account, payment.version, OnTie::Skip);
    Ok(plan.update(payment.account().set("version", payment.version)))
}

/// Each failure quotes the payload, as real ones do.
async fn unless_it_fails(event: &Event<Payment>) -> Result<&Payment, Failure> {
    let faults = [HandlerFails, HandlerPanics, HandlerHangs, HandlerAsksForReview];
    let note = &event.data.note;
    match world(|world| world.draw(&faults, 2.5)) {
        None => Ok(&event.data),
        Some(HandlerFails) => Err(Failure::retry(note)),
        // Unlike `panic!`, this prints nothing.
        Some(HandlerPanics) => std::panic::resume_unwind(Box::new(note.clone())),
        Some(HandlerHangs) => std::future::pending().await,
        Some(_) => {
            world(|world| world.checker.review_asked_for(&event.key));
            Err(Failure::review(note))
        }
    }
}
