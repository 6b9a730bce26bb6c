//! `hookhold audit`

use anyhow::Result;
use hookhold_core::time::Timestamp;

use crate::inbox::{Access, Context};
use crate::options::Options;
use crate::terminal::output;
use crate::terminal::when::Period;
use crate::work::list::Limit;
use crate::work::view::Audited;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    limit: Limit,
}

pub async fn run(Args { period, limit }: Args, options: &Options) -> Result<()> {
    period.check()?;
    let (since, until) =
        (period.since.unwrap_or(Timestamp::MIN), period.until.unwrap_or(Timestamp::MAX));
    let (context, limit) = (Context::open(options, Access::Read).await?, limit.rows(options));
    let records = context.operator.audit(since, until, limit.saturating_add(1)).await?;
    let mut records: Vec<Audited> = records.into_iter().map(Audited::from).collect();
    let cut = Limit::cut(&mut records, limit);
    if options.json {
        return records.iter().try_for_each(output::json);
    }
    if records.is_empty() {
        output::note("No action is on record.");
        return Ok(());
    }
    output::table(&Audited::HEADER, records.iter().map(Audited::cells))?;
    cut.into_iter().for_each(output::note);
    Ok(())
}
