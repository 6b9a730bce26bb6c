//! `list`, and how many rows a list has.

use std::num::NonZeroUsize;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future};
use hookhold_core::index::Kind;
use hookhold_core::work::State;

use super::follow;
use super::select::Select;
use super::view::Listed;
use crate::inbox::{Access, Context};
use crate::options::Options;
use crate::terminal::output;

const SCREENFUL: usize = 50;
const BEFORE_FOLLOWING: usize = 10;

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

pub async fn run(
    kind: Kind,
    List { limit, follow, select }: List,
    options: &Options,
) -> Result<()> {
    let query = select.query(kind, &State::ALL)?;
    let context = Context::open(options, Access::Read).await?;
    if follow {
        let tail = limit.limit.map_or(BEFORE_FOLLOWING, NonZeroUsize::get);
        return follow::run(&context, &query, tail, options.json).await;
    }
    let (entries, limit) =
        (query.entries(&context).await?.map_ok(Listed::from), limit.rows(options));
    if options.json {
        let read = entries.take(limit).take_while(|_| future::ready(output::has_reader()));
        return read.try_for_each(|row| future::ready(output::json(&row))).await;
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
