//! What differs in the binary that has no Rust handlers. The rest is tested at the top level.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

/// The first line of `dev --demo` that holds one of `ends`.
fn demo_until(folder: &Path, ends: &[&str]) -> String {
    let (reader, writer) = std::io::pipe().unwrap();
    let mut dev = Command::new(env!("CARGO_BIN_EXE_hookhold"))
        .args(["dev", "--demo", "--listen", "0"])
        .current_dir(folder)
        .env_clear()
        .stdout(Stdio::from(writer.try_clone().unwrap()))
        .stderr(Stdio::from(writer))
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(reader).lines().map_while(Result::ok);
    let found = lines.find(|line| ends.iter().any(|end| line.contains(end)));
    dev.kill().unwrap();
    dev.wait().unwrap();
    found.unwrap_or_default()
}

#[test]
fn the_demo_brings_its_own_configuration_and_handlers() {
    let folder = tempfile::tempdir().unwrap();
    let line = demo_until(folder.path(), &["Table accounts", "warning", "Still serving"]);
    assert!(line.contains(r#""credits":500"#), "{line}");
}

#[test]
fn dev_warns_of_rust_handlers_that_it_does_not_have() {
    let folder = tempfile::tempdir().unwrap();
    let processor = folder.path().join("functions/processor");
    std::fs::create_dir_all(&processor).unwrap();
    std::fs::write(processor.join("Cargo.toml"), "").unwrap();
    let line = demo_until(folder.path(), &["warning", "Still serving"]);
    assert!(line.contains("`cargo run -- dev`"), "{line}");
}
