//! Promise 5: a destination acts once for an event, and once more each time an operator asks.

use std::collections::{BTreeMap, BTreeSet};

use hookhold::host::Action;

use super::{Checker, Fact, Item, Message, Stored, Verdict, require};

#[derive(Default)]
pub struct Sends {
    /// By event and destination, so that a repeat under another key counts too.
    effects: BTreeMap<(String, String), usize>,
    arrived: BTreeSet<String>,
}

impl Checker {
    /// `acts` is false where the destination recognised a repeat.
    pub fn received(&mut self, message: &Message, acts: bool) -> Verdict {
        let Message { destination, event, id, credentials } = message;
        credentials.iter().for_each(|credential| self.plant(credential));
        self.sends.arrived.insert(id.clone());
        require!(2, self.effects.applied.contains_key(event), "{event} was sent before its commit");
        let repeats = self.orders.iter().filter(|order| order.event == *event).filter(|order| {
            let is_resend =
                order.action == Action::Retry && order.destination.as_ref() == Some(destination);
            is_resend || order.action == Action::Reprocess { with_sends: true }
        });
        let allowed = 1 + repeats.count();
        let times = self.sends.effects.entry((event.clone(), destination.clone())).or_default();
        *times += usize::from(acts);
        require!(
            5,
            *times <= allowed,
            "`{destination}` acted {times} times on {event}, not {allowed}"
        );
        Ok(())
    }

    pub(super) fn check_deliveries_exist(
        &self,
        stored: &Stored,
        claim: &Item,
        fact: &Fact,
    ) -> Verdict {
        let (event, generation) = (claim.event(), claim.number("generation").unwrap_or_default());
        let is_muted =
            generation > 1 && self.was_ordered(event, Action::Reprocess { with_sends: false });
        let own =
            stored.of_event(event).filter(|item| item.key().contains(&format!("/d{generation}.")));
        let found: Vec<&str> = own
            .filter(|item| {
                stored.body(item).and_then(|body| Fact::number_in(&body)) == Some(fact.number)
            })
            .filter_map(|item| item.text("destination"))
            .collect();
        let is_whole = found == fact.effect.destinations() || (is_muted && found.is_empty());
        require!(2, is_whole, "{claim} was committed with deliveries to {found:?}");
        Ok(())
    }

    pub(super) fn check_delivery(&self, delivery: &Item) -> Verdict {
        let (key, id) = (delivery.key(), delivery.text("id").unwrap_or_default());
        let is_true = match delivery.text("outcome") {
            None => true,
            Some("applied") => {
                self.sends.arrived.contains(id) || self.was_ordered(&key, Action::Resolve)
            }
            Some(_) => self.was_ordered(&key, Action::Discard) || delivery.is_erased(),
        };
        require!(3, is_true, "{delivery} never arrived, and nobody closed it");
        Ok(())
    }
}
