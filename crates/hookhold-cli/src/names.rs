//! Names that people type, held against the configuration.

use hookhold_core::config::Config;
use hookhold_core::key::is_name;

use crate::exit::Exit;

/// Reads an argument that names a source, handler, destination, secret or tenant.
pub fn parse(text: &str) -> Result<String, &'static str> {
    let rule = "a name is 1 to 64 letters, digits, `_` and `-`, and starts with a letter or digit";
    is_name(text).then(|| text.to_owned()).ok_or(rule)
}

/// The error for a name that is not among `known`. `what` is such as "source".
pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let choice = match known.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "the configuration has none".to_owned(),
        known => format!("choose from {known}"),
    };
    Exit::NotFound.because(format!("there is no {what} `{name}`: {choice}"))
}

/// Whether `name` is a source that serves tenants.
pub fn has_tenants(config: &Config, name: &str) -> bool {
    config.sources.get(name).is_some_and(|source| source.tenants)
}

/// Refuses a `--tenant` for a name that has none.
pub fn check_tenant(config: &Config, name: &str, tenant: Option<&str>) -> anyhow::Result<()> {
    let remedy = "leave out --tenant, which is for a source with `tenants = true`";
    anyhow::ensure!(
        tenant.is_none() || has_tenants(config, name),
        Exit::Usage.because(format!("`{name}` has no tenants: {remedy}"))
    );
    Ok(())
}
