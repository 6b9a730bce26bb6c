//! What the test modules share.
#![allow(dead_code)]

pub mod dev;
pub mod receiver;
