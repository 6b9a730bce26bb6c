//! The repository's own files, for tests that hold them to the code.

use std::fs;
use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap().replace("\r\n", "\n")
}

/// Fails unless the file holds `expected`. With `UPDATE_GENERATED=1`, writes it instead.
pub fn hold(name: &str, expected: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        return fs::write(path(name), expected).unwrap();
    }
    assert!(read(name) == expected, "{name} is stale: run this test with UPDATE_GENERATED=1");
}
