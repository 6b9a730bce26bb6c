//! Any text is a configuration or an error that can be shown.
#![no_main]

use hookhold_core::config::Config;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = Config::parse(text) {
        assert!(!error.to_string().is_empty());
    }
});
