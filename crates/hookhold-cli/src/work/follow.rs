//! `list --follow`: the latest items, and then each that arrives or changes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future};
use hookhold::host::Entry;
use hookhold_core::time::Timestamp;
use hookhold_core::work::State;

use super::select::Query;
use super::view::Listed;
use crate::inbox::Context;
use crate::terminal::{output, when};

const POLL: Duration = Duration::from_secs(1);
/// Each poll reads this far back, for an index that lags and a first attempt that takes its time.
const OVERLAP: Duration = Duration::from_secs(15);

pub async fn run(context: &Context, query: &Query, tail: usize, json: bool) -> Result<()> {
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
    while output::has_reader() {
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
    Ok(())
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
