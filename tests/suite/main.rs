mod stored_format;
mod support;
