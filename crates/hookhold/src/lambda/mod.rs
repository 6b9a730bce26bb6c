//! Lambda's side: the shapes of its events, and the four functions' `main`.

pub(crate) mod events;
pub mod function;
