mod backfill;
mod doctor;
mod outbox;
mod project;
mod starter;
mod inbox;
mod stored_format;
mod support;
