//! The six promises, held against every state of the table and every word that leaves the product.

mod effects;
mod keeping;
mod model;
mod privacy;
mod sends;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hookhold::host::Action;

pub use model::{Effect, Fact, Message, Order, PAYLOAD, SECRET};
pub use stored::{Change, Item, Kind, Object, Place, Stored};

pub type Verdict = Result<(), Broken>;

pub struct Broken(String);

impl Broken {
    pub fn harness(what: &str) -> Self {
        Self(format!("the simulation itself failed: {what}"))
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `require!(promise, condition, message...)`
macro_rules! require {
    ($promise:literal, $holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(super::Broken(format!("promise {}: {}", $promise, format!($($message)+))));
        }
    };
}
use require;

#[derive(Default)]
pub struct Checker {
    facts: Vec<Fact>,
    /// Every body that a provider signed, and its fact.
    signed: BTreeMap<String, usize>,
    orders: Vec<Order>,
    /// The events whose handler asked for a review.
    reviews: BTreeSet<String>,
    /// The fact that each stored fingerprint stands for.
    fingerprints: BTreeMap<String, usize>,
    kept: keeping::Kept,
    effects: effects::Effects,
    sends: sends::Sends,
    privacy: privacy::Privacy,
}

impl Checker {
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn invented(&mut self, fact: Fact) {
        self.facts.push(fact);
    }

    pub fn signed(&mut self, fact: &Fact, body: &str) {
        self.signed.insert(body.to_owned(), fact.number);
    }

    pub fn is_authentic(&self, fact: &Fact) -> bool {
        self.signed.values().any(|&number| number == fact.number)
    }

    pub fn ordered(&mut self, order: Order) {
        self.orders.push(order);
    }

    pub fn declined(&mut self, order: &Order) {
        let position = self.orders.iter().rposition(|other| other == order);
        self.orders.remove(position.expect("it was ordered"));
    }

    pub fn review_asked_for(&mut self, event: &str) {
        self.reviews.insert(event.to_owned());
    }

    fn times_ordered(&self, key: &str, actions: &[Action]) -> usize {
        self.orders
            .iter()
            .filter(|order| order.key == key && actions.contains(&order.action))
            .count()
    }

    fn was_ordered(&self, key: &str, action: Action) -> bool {
        self.times_ordered(key, &[action]) > 0
    }

    /// `changes` are one request's, and `stored` has them already.
    pub fn written(&mut self, stored: &Stored, changes: &[Change]) -> Verdict {
        for change in changes {
            let body = stored.body(&change.new);
            self.check_private(&change.new, body.as_deref())?;
            self.check_kept(stored, change, body.as_deref())?;
            self.note_readmission(stored, change);
            match change.new.kind() {
                Kind::Claim => self.check_claim(stored, &change.new)?,
                Kind::Receipt => self.check_receipt(stored, &change.new)?,
                Kind::Delivery => self.check_delivery(&change.new)?,
                Kind::Conflict | Kind::Other => {}
            }
        }
        self.check_accounts(stored)
    }

    /// For when the faults have long ended.
    pub fn finished(&self, stored: &Stored) -> Verdict {
        self.check_nothing_is_stuck(stored)?;
        self.check_erased_objects(stored)
    }
}
