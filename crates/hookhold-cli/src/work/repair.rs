//! Carrying out one action on keys or on all that a filter selects: count, ask, then act in turn.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use hookhold::host::{Action, OperateError, Request};
use hookhold_core::index::Kind;
use hookhold_core::key::Key;
use hookhold_core::repair::Declined;
use hookhold_core::work::State;
use serde_json::json;
use tokio::time::MissedTickBehavior;

use super::check_kind;
use super::select::{Query, Select};
use crate::exit::{self, Exit};
use crate::inbox::{Access, Context};
use crate::options::Options;
use crate::terminal::ask;
use crate::terminal::output::{self, count};

pub const AT_ONCE: usize = 16;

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

/// An action, and the words for it.
#[derive(Clone, Copy)]
pub struct Repair {
    pub kind: Kind,
    pub action: Action,
    /// Such as "retry".
    pub verb: &'static str,
    /// Such as "retried".
    pub done: &'static str,
    /// What cannot be undone about it. With this, it asks first.
    pub warning: Option<&'static str>,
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
        let keys =
            if keys.is_empty() { run.selected(&query).await? } else { run.named(keys).await? };
        let (keys, end) = if dry_run || keys.is_empty() {
            keys.iter().try_for_each(|key| run.report(key, "dry_run"))?;
            (keys, Ok(()))
        } else {
            if let Some(warning) = self.warning {
                ask::confirm(options, warning)?;
            }
            run.act(keys, rate).await
        };
        Ok(Repaired { context, keys, end })
    }

    fn check(self, Targets { keys, all, select, .. }: &Targets) -> Result<()> {
        let selects = *all || !select.is_empty();
        let neither =
            format!("say what to {}: give keys, or filters such as --state, or --all", self.verb);
        ensure!(selects || !keys.is_empty(), Exit::Usage.because(neither));
        ensure!(!selects || keys.is_empty(), Exit::Usage.because("give keys or filters, not both"));
        keys.iter().try_for_each(|key| check_kind(key, self.kind))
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
        let mut answers = stream::iter(keys).map(|key| self.ask_inbox(key, true)).buffered(AT_ONCE);
        let (mut taken, mut declined) = (Vec::new(), Vec::new());
        while let Some((key, answer)) = answers.next().await {
            bar.inc(1);
            match answer {
                Ok(()) => taken.push(key),
                Err(OperateError::Declined(why)) => declined.push((key, why)),
                Err(error) => return Err(exit::about(&key, error)),
            }
        }
        Ok((taken, declined))
    }

    async fn ask_inbox(&self, key: Key, dry_run: bool) -> (Key, Result<(), OperateError>) {
        let request =
            Request { action: self.repair.action, reason: self.options.reason.as_deref(), dry_run };
        let answer = self.context.operator.act(&key, request).await;
        (key, answer)
    }

    fn announce(&self, keys: &[Key]) {
        let place = self.context.stack.as_ref().map(|stack| format!(" in stack `{}`", stack.name));
        let (number, verb) = (count(keys.len(), self.repair.kind), self.repair.verb);
        output::note(format_args!("{number} to {verb}{}.", place.unwrap_or_default()));
    }

    /// Gives the keys that were changed. After a failure or Ctrl-C, only those under way are finished.
    async fn act(&self, keys: Vec<Key>, rate: NonZeroU32) -> (Vec<Key>, Result<()>) {
        let (total, stopping) = (keys.len(), stop_on_ctrl_c());
        let bar = output::progress(self.repair.verb, Some(total));
        let paced = stream::iter(keys)
            .zip(ticks(rate))
            .take_while(|_| std::future::ready(!stopping.load(Relaxed)));
        let mut answers =
            paced.map(|(key, ())| self.ask_inbox(key, false)).buffer_unordered(AT_ONCE);
        let (mut done, mut end) = (Vec::new(), Ok(()));
        while let Some((key, answer)) = answers.next().await {
            bar.inc(1);
            match answer {
                Ok(()) => {
                    // Output that cannot be written must not leave the repair half done.
                    let _ = bar.suspend(|| self.report(&key, self.repair.done));
                    done.push(key);
                }
                Err(OperateError::Declined(why)) => {
                    bar.suspend(|| {
                        output::note(format_args!("{key} has changed since the count: {why}"))
                    });
                }
                Err(error) => {
                    stopping.store(true, Relaxed);
                    end = Err(exit::about(&key, error));
                }
            }
        }
        let tally = format!("only {} of {total} {}", done.len(), self.repair.done);
        let end = match end {
            Ok(()) if done.len() < total => Err(Exit::Refused.because(tally)),
            end => end.map_err(|error| error.context(tally)),
        };
        (done, end)
    }

    fn report(&self, key: &Key, result: &str) -> Result<()> {
        let verb = self.repair.verb;
        match (self.options.json, result) {
            (true, _) => output::json(&json!({ "key": key, "action": verb, "result": result })),
            (false, "dry_run") => output::line(format_args!("would {verb} {key}")),
            (false, _) => output::line(format_args!("{result} {key}")),
        }
    }
}

/// The first Ctrl-C raises the flag, so that every change is still reported. The second one kills.
fn stop_on_ctrl_c() -> Arc<AtomicBool> {
    const INTERRUPTED: i32 = 130;
    let stopping = Arc::new(AtomicBool::new(false));
    let flag = stopping.clone();
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            if flag.swap(true, Relaxed) {
                std::process::exit(INTERRUPTED);
            }
        }
    });
    stopping
}

/// Time that a slow store has cost is not made up for in a burst.
fn ticks(rate: NonZeroU32) -> impl futures::Stream<Item = ()> {
    let period = (Duration::from_secs(1) / rate.get()).max(Duration::from_nanos(1));
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    stream::poll_fn(move |task| interval.poll_tick(task).map(|_| Some(())))
}
