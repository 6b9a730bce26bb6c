//! `hookhold pause` and `hookhold resume`

use anyhow::Result;
use hookhold::host::OperateError;
use hookhold_core::repair::Declined;
use serde_json::json;

use crate::inbox::{Access, Context};
use crate::names::{self, unknown};
use crate::options::Options;
use crate::terminal::output::{self, count};

#[derive(clap::Args)]
pub struct Args {
    /// A source, handler or destination. A Rust handler goes by its function's name
    #[arg(value_parser = names::parse)]
    name: String,
    /// Take NAME on trust, for a stack's Rust handler that this binary does not have
    #[arg(long)]
    rust_handler: bool,
}

pub async fn pause(args: Args, options: &Options) -> Result<()> {
    let context = Context::open(options, Access::Change).await?;
    args.check(&context)?;
    let paused = changed(context.operator.pause(&args.name, options.reason.as_deref()).await)?;
    let name = &args.name;
    match paused {
        _ if options.json => {
            output::json(&json!({ "name": name, "paused": true, "changed": paused.is_some() }))
        }
        Some(()) => output::line(format_args!(
            "`{name}` is paused: its work stops within 10 s, and events are still accepted."
        )),
        None => output::line(format_args!("`{name}` is paused already.")),
    }
}

/// A name that is paused can be resumed even if the configuration has lost it.
pub async fn resume(args: Args, options: &Options) -> Result<()> {
    let context = Context::open(options, Access::Change).await?;
    let woken = changed(context.operator.resume(&args.name, options.reason.as_deref()).await)?;
    if woken.is_none() {
        args.check(&context)?;
    }
    let name = &args.name;
    match woken {
        _ if options.json => output::json(&json!({
            "name": name, "paused": false, "changed": woken.is_some(), "woken": woken.unwrap_or(0),
        })),
        Some(woken) => {
            output::line(format_args!("`{name}` is resumed: {} woken.", count(woken, "item")))
        }
        None => output::line(format_args!("`{name}` was not paused.")),
    }
}

/// `None` if it was as asked already.
fn changed<T>(result: Result<T, OperateError>) -> Result<Option<T>> {
    match result {
        Err(OperateError::Declined(Declined::Unchanged)) => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Args {
    /// Pausing a mistyped name would stop nothing, while the operator believes that it has.
    fn check(&self, context: &Context) -> Result<()> {
        let config = &context.config;
        let names =
            config.sources.keys().chain(config.handlers.keys()).chain(config.destinations.keys());
        let names = names.chain(&context.rust_handlers).map(String::as_str);
        let is_stack = context.stack.is_some();
        if (self.rust_handler && is_stack) || names.clone().any(|name| name == self.name) {
            return Ok(());
        }
        if is_stack && context.rust_handlers.is_empty() {
            output::note(
                "This binary knows no Rust handlers: use `cargo run --`, or pass --rust-handler.",
            );
        }
        Err(unknown("source, handler or destination", &self.name, names))
    }
}
