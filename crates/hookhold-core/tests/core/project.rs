//! The repository's own files, for tests that hold them to the code.

use std::fs;
use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap().replace("\r\n", "\n")
}

/// The code blocks of one language in a page of the manual, which must have some.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text = read(&format!("docs/{page}.md"));
    let starts = format!("```{language}\n");
    assert!(text.contains(&starts), "{page} has no {language}");
    text.split(&starts).skip(1).map(|it| it.split_once("```").unwrap().0.to_owned()).collect()
}

/// Fails unless the file holds `expected`. With `UPDATE_GENERATED=1`, writes it instead.
pub fn hold(name: &str, expected: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        return fs::write(path(name), expected).unwrap();
    }
    assert!(read(name) == expected, "{name} is stale: run this test with UPDATE_GENERATED=1");
}
