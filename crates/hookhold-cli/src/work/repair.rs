//! Carrying out one action on keys or on all that a filter selects: count, ask, then act in turn.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;

use anyhow::{Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use hookhold::host::{Action, OperateError, Request};
use hookhold_core::index::Kind;
use hookhold_core::key::Key;
use hookhold_core::repair::Declined;
use hookhold_core::work::State;
use serde_json::json;

use super::pace::{Brake, paced};
use super::select::{Query, Select};
use super::{AT_ONCE, check_kind};
use crate::exit::{self, Exit};
use crate::inbox::{Access, Context};
use crate::options::Options;
use crate::terminal::ask;
use crate::terminal::output::{self, count};

#[derive(clap::Args)]
pub struct Targets {
    /// Keys from a list. Without any, the filters select
    #[arg(value_name = "KEY")]
    keys: Vec<Key>,
    /// Select with no filter
    #[arg(long)]
    all: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The most changes a second
    #[arg(long, value_name = "N", default_value = "50")]
    rate: NonZeroU32,
    #[command(flatten)]
    pub select: Select,
}

#[derive(Clone, Copy)]
pub struct Repair {
    pub kind: Kind,
    pub action: Action,
}

/// What a repair changed, or in a dry run would.
pub struct Repaired {
    pub context: Context,
    pub keys: Vec<Key>,
    /// An error if anything was left undone.
    pub end: Result<()>,
}

impl Repair {
    pub async fn run(self, targets: Targets, options: &Options) -> Result<()> {
        self.carry_out(targets, options).await?.end
    }

    pub async fn carry_out(self, targets: Targets, options: &Options) -> Result<Repaired> {
        self.check(&targets)?;
        let Targets { keys, dry_run, rate, select, .. } = targets;
        let query = select.query(self.kind, self.usual_states())?;
        let context =
            Context::open(options, if dry_run { Access::Read } else { Access::Change }).await?;
        let run = Run { repair: self, context: &context, options };
        let query = keys.is_empty().then_some(&query);
        let keys = match query {
            Some(query) => run.selected(query).await?,
            None => run.named(keys).await?,
        };
        let (keys, end) = if dry_run || keys.is_empty() {
            keys.iter().try_for_each(|key| run.report(key, "dry_run"))?;
            (keys, Ok(()))
        } else {
            if let Some(warning) = self.warning() {
                ask::confirm(options, warning)?;
            }
            run.act(keys, query, rate).await
        };
        Ok(Repaired { context, keys, end })
    }

    fn check(self, Targets { keys, all, select, .. }: &Targets) -> Result<()> {
        let selects = *all || !select.is_empty();
        let neither =
            format!("say what to {}: give keys, or filters such as --state, or --all", self.verb());
        ensure!(selects || !keys.is_empty(), Exit::Usage.because(neither));
        ensure!(!selects || keys.is_empty(), Exit::Usage.because("give keys or filters, not both"));
        keys.iter().try_for_each(|key| check_kind(key, self.kind))
    }

    fn verb(self) -> &'static str {
        self.verb_and_participle().0
    }

    fn verb_and_participle(self) -> (&'static str, &'static str) {
        match self.action {
            Action::Retry => ("retry", "retried"),
            Action::Reprocess { .. } => ("reprocess", "reprocessed"),
            Action::Discard => ("discard", "discarded"),
            Action::Erase => ("erase", "erased"),
            Action::Resolve => ("resolve", "resolved"),
            Action::Dismiss => ("dismiss", "dismissed"),
            Action::Accept => ("accept", "accepted"),
        }
    }

    /// What cannot be undone about it. With this, it asks first.
    fn warning(self) -> Option<&'static str> {
        Some(match (self.action, self.kind) {
            (Action::Retry, Kind::Event) => return None,
            (Action::Retry, _) => {
                "Where an earlier result is unknown, the effect may happen twice."
            }
            (Action::Reprocess { with_sends: true }, _) => {
                "Handlers will write again, and destinations will get new messages."
            }
            (Action::Reprocess { with_sends: false }, _) => {
                "Handlers will write again: what they add is added twice."
            }
            (Action::Discard, Kind::Event) => {
                "A discarded event is never applied, even if it is sent again."
            }
            (Action::Discard, _) => "A discarded delivery is never sent.",
            (Action::Erase, _) => {
                "The payloads cannot be brought back, and unfinished work on them is discarded."
            }
            (Action::Resolve, _) => {
                "A resolved delivery counts as delivered, and is never sent again."
            }
            (Action::Dismiss, _) => "A dismissed copy is never applied.",
            (Action::Accept, _) => {
                "An accepted copy is applied as well as the event that came first."
            }
        })
    }

    /// `ignored` events can be retried too, but only by those who ask for them.
    fn usual_states(self) -> &'static [State] {
        match self.action {
            Action::Erase => &State::ALL,
            Action::Reprocess { .. } => &[State::Completed],
            _ => &[State::Accepted, State::Processing, State::NeedsReview],
        }
    }
}

struct Run<'a> {
    repair: Repair,
    context: &'a Context,
    options: &'a Options,
}

impl Run<'_> {
    /// Keys that were named must all take the action, or none is changed.
    async fn named(&self, keys: Vec<Key>) -> Result<Vec<Key>> {
        let (keys, declined) = self.rehearse(keys).await?;
        if let Some((key, why)) = declined.into_iter().next() {
            return Err(exit::about(&key, why));
        }
        self.announce(&keys);
        Ok(keys)
    }

    /// Of what a filter selects, those that do not take the action are counted and left.
    async fn selected(&self, query: &Query) -> Result<Vec<Key>> {
        let found = output::progress("Finding", None);
        let entries = query.entries(self.context).await?.inspect(|_| found.inc(1));
        let mut entries: Vec<_> =
            entries.map_ok(|entry| (entry.summary.received, entry.key)).try_collect().await?;
        drop(found);
        if entries.is_empty() {
            query.explain_none(self.context);
            return Ok(Vec::new());
        }
        entries.sort();
        let (keys, declined) =
            self.rehearse(entries.into_iter().map(|(_, key)| key).collect()).await?;
        self.announce(&keys);
        let mut reasons: BTreeMap<String, usize> = BTreeMap::new();
        for (_, why) in declined {
            *reasons.entry(why.to_string()).or_default() += 1;
        }
        for (why, number) in reasons {
            output::note(format_args!("{number} left out: {why}"));
        }
        Ok(keys)
    }

    /// Sorts keys into those that would take the action and those that would not.
    async fn rehearse(&self, mut keys: Vec<Key>) -> Result<(Vec<Key>, Vec<(Key, Declined)>)> {
        // Work that changes state while it is being listed can be listed twice.
        let mut known = HashSet::new();
        keys.retain(|key| known.insert(key.clone()));
        let bar = output::progress("Checking", Some(keys.len()));
        let rehearse = async |key| (self.ask_inbox(&key, true).await, key);
        let mut answers = stream::iter(keys).map(rehearse).buffered(AT_ONCE);
        let (mut taken, mut declined) = (Vec::new(), Vec::new());
        while let Some((answer, key)) = answers.next().await {
            bar.inc(1);
            match answer {
                Ok(()) => taken.push(key),
                Err(OperateError::Declined(why)) => declined.push((key, why)),
                Err(error) => return Err(exit::about(&key, error)),
            }
        }
        Ok((taken, declined))
    }

    async fn ask_inbox(&self, key: &Key, dry_run: bool) -> Result<(), OperateError> {
        let request =
            Request { action: self.repair.action, reason: self.options.reason.as_deref(), dry_run };
        self.context.operator.act(key, request).await
    }

    /// `false` if the filters no longer select it. A delivery that was counted as waiting may have
    /// been sent since, with an unknown result, and a retry would send it a second time.
    async fn change(&self, key: &Key, query: Option<&Query>) -> Result<bool, OperateError> {
        if let Some(query) = query
            && !query.still_selects(self.context, key).await?
        {
            return Ok(false);
        }
        self.ask_inbox(key, false).await.map(|()| true)
    }

    fn announce(&self, keys: &[Key]) {
        let place = self.context.stack.as_ref().map(|stack| format!(" in stack `{}`", stack.name));
        let (number, verb) = (count(keys.len(), self.repair.kind), self.repair.verb());
        output::note(format_args!("{number} to {verb}{}.", place.unwrap_or_default()));
    }

    /// Gives the keys that were changed. After a failure or Ctrl-C, only those under way are finished.
    async fn act(
        &self,
        keys: Vec<Key>,
        query: Option<&Query>,
        rate: NonZeroU32,
    ) -> (Vec<Key>, Result<()>) {
        let (total, (verb, participle)) = (keys.len(), self.repair.verb_and_participle());
        let bar = output::progress(verb, Some(total));
        let brake = Brake::on_ctrl_c();
        let change = async |key| (self.change(&key, query).await, key);
        let mut answers = paced(keys, rate, brake.clone(), change);
        let (mut done, mut failed) = (Vec::new(), 0);
        while let Some((answer, key)) = answers.next().await {
            bar.inc(1);
            bar.suspend(|| match answer {
                Ok(true) => {
                    // Output that cannot be written must not leave the repair half done.
                    let _ = self.report(&key, participle);
                    done.push(key);
                }
                Ok(false) => output::note(format_args!("{key} no longer matches the filters")),
                Err(OperateError::Declined(why)) => {
                    output::note(format_args!("{key} has changed since the count: {why}"));
                }
                // Each is named: no filter finds an event again whose erasure is half done.
                Err(error) => {
                    brake.pull();
                    failed += 1;
                    output::note(format_args!("{key} failed: {error}"));
                }
            });
        }
        let tally = format!("only {} of {total} {participle}", done.len());
        let end = match failed {
            0 if done.len() == total => Ok(()),
            0 => Err(Exit::Refused.because(tally)),
            _ => Err(anyhow!("{tally}; {failed} failed, and may be changed all the same")),
        };
        (done, end)
    }

    fn report(&self, key: &Key, result: &str) -> Result<()> {
        let verb = self.repair.verb();
        match (self.options.json, result) {
            (true, _) => output::json(&json!({ "key": key, "action": verb, "result": result })),
            (false, "dry_run") => output::line(format_args!("would {verb} {key}")),
            (false, _) => output::line(format_args!("{result} {key}")),
        }
    }
}
