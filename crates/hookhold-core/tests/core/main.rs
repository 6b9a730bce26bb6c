//! The tests of the core, in one binary so that it is linked once.

mod config;
mod config_mistakes;
mod project;
mod routes;
mod stack;
