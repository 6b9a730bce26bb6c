//! The `hookhold` command.
//!
//! `commands` has a module for each command. They reach an inbox through `context`, and print only
//! through `output`, which keeps a sender's text from steering the terminal.

mod ask;
mod commands;
mod context;
mod exit;
mod listing;
mod options;
mod output;
mod overrides;
mod repair;
mod select;
mod stack;
mod view;
mod webhook;
mod when;

use std::process::ExitCode;

use clap::Parser;
use hookhold::App;
use tracing_subscriber::filter::LevelFilter;

use crate::commands::Command;
use crate::options::Options;

/// A durable webhook inbox.
///
/// Commands address the `hookhold dev` that runs in this folder, unless --stack names a deployed
/// inbox. To see one at work, run `hookhold dev --demo`.
#[derive(Parser)]
#[command(name = "hookhold", bin_name = "hookhold", version, after_long_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

/// Runs the command line. `dev` runs the Rust handlers of `app`, and other commands know their names.
pub fn main(app: App) -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let warnings = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN);
    warnings.with_writer(std::io::stderr).without_time().with_target(false).init();
    exit::report(run(command, &Options { app, ..options }))
}

fn run(command: Command, options: &Options) -> anyhow::Result<()> {
    options.check()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run(options));
    // A handler that hangs must not keep the process alive.
    runtime.shutdown_background();
    result
}
