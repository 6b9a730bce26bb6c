//! `list`, `show` and `body`, as events, deliveries and conflicts share them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future};
use hookhold::host::Entry;
use hookhold_core::index::Kind;
use hookhold_core::key::Key;
use hookhold_core::time::Timestamp;
use hookhold_core::work::State;

use crate::context::{Access, Context};
use crate::exit::{self, Exit};
use crate::options::Options;
use crate::select::{Query, Select};
use crate::view::Listed;
use crate::{output, when};

const SCREENFUL: usize = 50;
const BEFORE_FOLLOWING: usize = 10;
const POLL: Duration = Duration::from_secs(1);
/// Each poll reads this far back, for an index that lags and a first attempt that takes its time.
const OVERLAP: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Limit {
    /// At most this many, the latest [default: 50, and with --json no limit]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// No limit
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Limit {
    /// A script that names no limit must not silently miss rows.
    pub fn rows(&self, options: &Options) -> usize {
        let unstated = if self.all || options.json { usize::MAX } else { SCREENFUL };
        self.limit.map_or(unstated, NonZeroUsize::get)
    }

    /// Cuts `rows`, which were read with one to spare, and gives what to say if that lost any.
    pub fn cut<T>(rows: &mut Vec<T>, limit: usize) -> Option<String> {
        let is_cut = rows.len() > limit;
        rows.truncate(limit);
        is_cut.then(|| format!("These are the latest {limit}. For more, pass --limit N or --all."))
    }
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    limit: Limit,
    /// Print the latest 10, and then each that arrives or goes to review
    #[arg(long, short, conflicts_with_all = ["until", "all"])]
    follow: bool,
    #[command(flatten)]
    pub select: Select,
}

pub async fn list(
    kind: Kind,
    List { limit, follow, select }: List,
    options: &Options,
) -> Result<()> {
    let query = select.query(kind, &State::ALL)?;
    let context = Context::open(options, Access::Read).await?;
    if follow {
        let tail = limit.limit.map_or(BEFORE_FOLLOWING, NonZeroUsize::get);
        return self::follow(&context, &query, tail, options.json).await;
    }
    let (entries, limit) =
        (query.entries(&context).await?.map_ok(Listed::from), limit.rows(options));
    if options.json {
        return entries.take(limit).try_for_each(|row| future::ready(output::json(&row))).await;
    }
    let mut rows: Vec<Listed> = entries.take(limit.saturating_add(1)).try_collect().await?;
    if rows.is_empty() {
        query.explain_none(&context);
        return Ok(());
    }
    let cut = Limit::cut(&mut rows, limit);
    output::table(&Listed::header(kind), rows.iter().map(Listed::cells))?;
    cut.into_iter().for_each(output::note);
    Ok(())
}

async fn follow(context: &Context, query: &Query, tail: usize, json: bool) -> Result<()> {
    let print = |entry: Entry| {
        let row = Listed::from(entry);
        if json { output::json(&row) } else { output::line(row.cells().join("  ")) }
    };
    let progress = |entry: &Entry| (entry.key.clone(), (entry.state, entry.summary.attempts));
    let mut polled = when::now();
    let mut seen: HashMap<_, _> =
        recent(context, query, polled - OVERLAP).await?.iter().map(progress).collect();
    // What arrives from here on is left to the polls, which a tail of fixed length could not hold.
    let earlier = |entry: &Entry| future::ready(entry.summary.received <= polled);
    let latest: Vec<Entry> =
        query.entries(context).await?.try_filter(earlier).take(tail).try_collect().await?;
    seen.extend(latest.iter().map(progress));
    latest.into_iter().rev().try_for_each(print)?;
    loop {
        tokio::time::sleep(POLL).await;
        let from = std::mem::replace(&mut polled, when::now()) - OVERLAP;
        let before = std::mem::take(&mut seen);
        for entry in recent(context, query, from).await? {
            let (key, now) = progress(&entry);
            let is_news = before.get(&key) != Some(&now);
            if seen.insert(key, now) != Some(now) && is_news {
                print(entry)?;
            }
        }
    }
}

/// What has arrived or gone to review since `from`, the earliest arrival first.
async fn recent(context: &Context, query: &Query, from: Timestamp) -> Result<Vec<Entry>> {
    let mut arrivals = query.clone();
    arrivals.filter.since = query.filter.since.max(Some(from));
    let mut entries: Vec<Entry> = arrivals.entries(context).await?.try_collect().await?;
    if query.filter.states.contains(&State::NeedsReview) {
        let mut reviews = query.clone();
        reviews.filter.states = vec![State::NeedsReview];
        let is_recent = |entry: &Entry| future::ok(entry.indexed_at >= from);
        let reviews: Vec<Entry> =
            reviews.entries(context).await?.try_take_while(is_recent).try_collect().await?;
        entries.extend(reviews);
    }
    entries.sort_by_key(|entry| entry.summary.received);
    Ok(entries)
}

pub async fn body(key: &Key, options: &Options) -> Result<()> {
    let context = Context::open(options, Access::Read).await?;
    output::bytes(&context.operator.body(key).await.map_err(|error| exit::about(key, error))?)
}

/// Refuses the key of another kind of item, so that no command acts on what was not meant.
pub fn check_kind(key: &Key, kind: Kind) -> Result<()> {
    let group = |kind| match kind {
        Kind::Event => "events",
        Kind::Delivery => "deliveries",
        Kind::Conflict => "conflicts",
    };
    let found = Kind::of(key);
    let message = format!(
        "this key is for `hookhold {}`: take one from `{} list`, or from `events show {}`",
        group(found),
        group(kind),
        key.event
    );
    ensure!(found == kind, Exit::Usage.because(message));
    Ok(())
}
