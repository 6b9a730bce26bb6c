//! Exit codes. An error gives 1 unless it was made by [`Exit::because`].

use std::fmt::Display;
use std::process::ExitCode;

use hookhold::host::OperateError;
use hookhold_core::key::Key;
use hookhold_core::repair::Declined;

use crate::terminal::output;

pub const HELP: &str = "Exit codes:
  0  done
  1  failed: a mistake in a file, or an inbox out of reach
  2  wrong arguments, or a change that needs --yes
  3  no such key or name
  4  refused by the inbox, or by you when asked
  5  `status --check` or `doctor` found something that needs attention";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Usage = 2,
    NotFound = 3,
    Refused = 4,
    Unhealthy = 5,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Coded {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Coded { exit: self, message: message.to_string() }.into()
    }
}

/// The error for what the inbox said about `key`.
pub fn about(key: &Key, error: impl Into<OperateError>) -> anyhow::Error {
    let error = error.into();
    let message = format!("{key}: {error}");
    match error {
        OperateError::Declined(Declined::NotFound) => Exit::NotFound.because(message),
        OperateError::Declined(_) => Exit::Refused.because(message),
        _ => anyhow::anyhow!(message),
    }
}

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    for line in format!("error: {error:#}").lines() {
        output::note(line);
    }
    error.downcast_ref::<Coded>().map_or(ExitCode::FAILURE, |coded| (coded.exit as u8).into())
}
