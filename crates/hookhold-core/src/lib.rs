//! The decisions of hookhold. Nothing here performs I/O or reads a clock.

pub mod config;
pub mod digest;
pub mod fingerprint;
pub mod gate;
pub mod index;
pub mod key;
pub mod outbox;
pub mod plan;
pub mod provider;
pub mod quarantine;
pub mod record;
pub mod repair;
pub mod retry;
mod routing;
pub mod schedule;
pub mod secret;
pub mod stack;
mod suggest;
pub mod text;
pub mod time;
pub mod turn;
pub mod work;
