//! `hookhold.toml`, checked and resolved.

mod model;

pub use model::*;
