//! What the commands for events, deliveries and conflicts share: selecting, showing and repairing.

mod follow;
pub mod list;
mod pace;
pub mod repair;
pub mod select;
pub mod view;

use anyhow::{Result, ensure};
use hookhold_core::index::Kind;
use hookhold_core::key::Key;

use crate::exit::Exit;

/// The most calls to the store that a command has under way.
pub const AT_ONCE: usize = 16;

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
