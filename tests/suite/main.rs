mod backfill;
mod doctor;
mod outbox;
mod project;
mod starter;
mod stored_format;
mod support;
