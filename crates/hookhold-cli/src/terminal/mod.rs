//! What a person types and reads. Nothing is printed except through `output`.

pub mod ask;
pub mod output;
pub mod when;
