//! What the outside world did and asked for. The product has no say in any of it.

use hookhold::host::Action;

use super::{Item, Kind};

/// Every payload holds this, and then its fact's number.
pub const PAYLOAD: &str = "PLANTED-PAYLOAD-";
/// Every secret and credential holds this. Its length suits base64.
pub const SECRET: &str = "PLANTED-SECRET-";

/// What an event is meant to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Adds to an account's credits, and tells `once`.
    Credit,
    /// Adds to them once for each invoice.
    Invoice,
    /// Adds to an account's tally.
    Tally,
    /// Raises an account's version.
    Subscription,
    /// Nothing wants it.
    Noise,
    Order,
    Refund,
}

impl Effect {
    pub const ALL: [Self; 7] = {
        use Effect::*;
        [Credit, Invoice, Tally, Subscription, Noise, Order, Refund]
    };

    pub fn source(self) -> &'static str {
        if matches!(self, Self::Order | Self::Refund) { "shop" } else { "pay" }
    }

    pub fn destinations(self) -> &'static [&'static str] {
        match self {
            Self::Credit => &["once"],
            Self::Order => &["once", "always"],
            Self::Refund => &["window"],
            _ => &[],
        }
    }
}

/// One content that was sent under one id.
#[derive(Clone)]
pub struct Fact {
    pub number: usize,
    pub id: String,
    pub effect: Effect,
    /// When anything was first sent under its id.
    pub first_sent: u64,
    pub account: &'static str,
    pub invoice: &'static str,
    pub amount: u64,
    pub version: u64,
    pub padding: String,
}

impl Fact {
    pub fn event(&self) -> String {
        format!("{}:{}", self.effect.source(), self.id)
    }

    /// The number of the fact that `text` quotes.
    pub fn number_in(text: &str) -> Option<usize> {
        let (_, rest) = text.split_once(PAYLOAD)?;
        rest.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
    }
}

/// Something that an operator asked for, and that was not declined.
#[derive(Clone, PartialEq)]
pub struct Order {
    pub action: Action,
    pub kind: Kind,
    pub key: String,
    pub event: String,
    pub destination: Option<String>,
}

impl Order {
    pub fn new(item: &Item, action: Action) -> Self {
        Self {
            action,
            kind: if item.kind() == Kind::Claim { Kind::Receipt } else { item.kind() },
            key: item.key(),
            event: item.event().to_owned(),
            destination: item.text("destination").map(str::to_owned),
        }
    }
}

/// What a destination got.
pub struct Message {
    pub destination: String,
    pub id: String,
    pub event: String,
    pub credentials: Vec<String>,
}
