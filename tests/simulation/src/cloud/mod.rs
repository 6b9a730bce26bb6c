//! Everything around the product. Only the table's engine is real.

mod destinations;
mod functions;
mod mail;
mod process;
mod schedule;
mod sdk;
mod services;
mod table;

pub use destinations::Destinations;
pub use functions::{Functions, instance};
pub use mail::Mail;
pub use process::{invoke, process_name};
pub use schedule::{Schedule, keep_sweeping, sweep};
pub use services::capture_tracing;
pub use table::Table;
