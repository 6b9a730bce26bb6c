//! What the test modules share.

pub mod dev;
pub mod receiver;
