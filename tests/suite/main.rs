mod backfill;
mod doctor;
mod project;
mod starter;
mod stored_format;
mod support;
