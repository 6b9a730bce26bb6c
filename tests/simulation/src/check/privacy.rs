//! Promise 6: no secret is stored or logged, no payload is logged, and what is erased is gone.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::{Checker, Item, Object, PAYLOAD, SECRET, Stored, Verdict, require};

pub struct Privacy {
    secrets: BTreeSet<String>,
    /// The events of which an operator was told that they are erased.
    erased: BTreeSet<String>,
}

impl Default for Privacy {
    fn default() -> Self {
        let secrets = [SECRET.to_owned(), BASE64_STANDARD.encode(SECRET)].into();
        Self { secrets, erased: BTreeSet::new() }
    }
}

impl Checker {
    /// Adds a signature to the texts that must never show up.
    pub fn plant(&mut self, secret: &str) {
        self.privacy.secrets.insert(secret.to_owned());
    }

    fn has_secret(&self, text: &str) -> bool {
        self.privacy.secrets.iter().any(|secret| text.contains(secret))
    }

    /// For a log line, a reply or an error.
    pub fn logged(&self, text: &str) -> Verdict {
        require!(6, !self.has_secret(text), "a secret is in {text}");
        require!(6, !text.contains(PAYLOAD), "a payload is in {text}");
        Ok(())
    }

    pub(super) fn check_private(&self, item: &Item, body: Option<&str>) -> Verdict {
        let text = format!("{} {}", item.0, body.unwrap_or_default());
        require!(6, !self.has_secret(&text), "a secret is stored in {item}");
        let is_erased = item.is_erased() || self.privacy.erased.contains(item.event());
        let has_payload = text.contains(PAYLOAD) || item.object().is_some();
        require!(6, !(is_erased && has_payload), "an erased payload is in {item}");
        Ok(())
    }

    pub fn object_written(&self, object: &Object) -> Verdict {
        let text = object.text();
        let is_signed = text.as_ref().is_some_and(|text| self.signed.contains_key(text));
        require!(6, is_signed, "no provider signed {object}");
        Ok(())
    }

    pub fn erased(&mut self, stored: &Stored, event: &str) -> Verdict {
        self.privacy.erased.insert(event.to_owned());
        stored
            .of_event(event)
            .try_for_each(|item| self.check_private(item, stored.body(item).as_deref()))
    }

    /// An upload that was under way can land after the erase. The sweeper's daily pass takes it.
    pub(super) fn check_erased_objects(&self, stored: &Stored) -> Verdict {
        for object in &stored.objects {
            require!(
                6,
                !self.privacy.erased.contains(object.event()),
                "{object} outlived its erase"
            );
        }
        Ok(())
    }
}
