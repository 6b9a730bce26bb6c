//! Promises 1, 3 and 4: what is acknowledged is stored, stays while it is open, and is finished.

use std::collections::BTreeSet;

use hookhold::host::Action;

use super::{Change, Checker, Fact, Item, Kind, Object, Stored, Verdict, require};

#[derive(Default)]
pub struct Kept {
    /// The facts that a receipt or a conflict has held.
    facts: BTreeSet<usize>,
    tombstones: BTreeSet<String>,
}

impl Checker {
    pub fn acknowledged(&self, fact: &Fact) -> Verdict {
        let event = fact.event();
        let is_kept =
            self.kept.facts.contains(&fact.number) || self.kept.tombstones.contains(&event);
        require!(1, is_kept, "{event} was acknowledged, and its content is not stored");
        Ok(())
    }

    pub(super) fn check_kept(
        &mut self,
        stored: &Stored,
        change: &Change,
        body: Option<&str>,
    ) -> Verdict {
        let Change { old, new } = change;
        let may_erase = self.was_ordered(new.event(), Action::Erase);
        require!(4, !new.is_open() || new.number("expires").is_none(), "{new} has a TTL");
        require!(4, !new.is_open() || body.is_some(), "{new} has no body that can be read");
        require!(4, !new.is_erased() || may_erase, "nobody asked to erase {new}");
        if let Some(old) = old.as_ref().filter(|old| old.is_open() && !new.is_erased()) {
            let fact_in = |item| Fact::number_in(&stored.body(item)?);
            let is_held = stored.of_event(new.event()).any(|item| fact_in(item) == fact_in(old));
            require!(4, is_held, "the body of {old} was overwritten");
        }
        if new.kind() == Kind::Conflict && !new.is_open() {
            let is_reviewed =
                self.times_ordered(&new.key(), &[Action::Accept, Action::Dismiss]) > 0;
            require!(4, is_reviewed || may_erase, "nobody reviewed {new}");
        }
        if new.kind() == Kind::Conflict && !new.is_erased() {
            let conflicts = stored.of_event(new.event()).filter(|it| it.kind() == Kind::Conflict);
            let copies = conflicts.filter(|other| other.fingerprint() == new.fingerprint());
            require!(2, copies.count() == 1, "{new} asks again about one content");
        }
        if new.kind() == Kind::Receipt && new.is_erased() {
            self.kept.tombstones.insert(new.event().to_owned());
        }
        if let (Kind::Receipt | Kind::Conflict, Some(body)) = (new.kind(), body) {
            let fact = self.signed.get(body).copied();
            require!(6, fact.is_some(), "no provider signed the body of {new}");
            self.kept.facts.extend(fact);
            self.fingerprints.extend(fact.map(|fact| (new.fingerprint().to_owned(), fact)));
        }
        Ok(())
    }

    /// Without its claim, an open receipt would run again.
    pub fn expired(&self, stored: &Stored, item: &Item) -> Verdict {
        require!(4, !item.is_open(), "{item} expired");
        let receipt = stored.of_event(item.event()).find(|other| other.kind() == Kind::Receipt);
        if let (Kind::Claim, Some(receipt)) = (item.kind(), receipt.filter(|it| it.is_open())) {
            let is_newer = receipt.number("generation") > item.number("generation");
            require!(4, is_newer, "{item} expired under {receipt}");
        }
        Ok(())
    }

    /// A finished item needs its body too, for a reprocess and for an operator's eyes.
    pub fn object_deleted(&self, stored: &Stored, object: &Object) -> Verdict {
        require!(4, !stored.refers_to(object), "{object} was deleted while an item refers to it");
        Ok(())
    }

    pub(super) fn check_nothing_is_stuck(&self, stored: &Stored) -> Verdict {
        for item in stored.items.values().filter(|item| item.is_open()) {
            require!(3, item.state() == Some("needs_review"), "{item} was never finished");
            let needs_a_person = match item.kind() {
                Kind::Receipt => self.reviews.contains(item.event()) && !stored.is_claimed(item),
                Kind::Delivery => item.text("destination") != Some("always"),
                _ => true,
            };
            require!(3, needs_a_person, "{item} waits for an operator, who has nothing to decide");
        }
        Ok(())
    }
}
