//! The decisions of hookhold. Nothing here performs I/O or reads a clock.

pub mod config;
pub mod digest;
pub mod fingerprint;
pub mod key;
pub mod provider;
pub mod secret;
pub mod stack;
pub mod time;
