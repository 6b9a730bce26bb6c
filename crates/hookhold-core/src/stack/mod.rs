//! Keeps a project's `infra/template.yaml` in step with its `hookhold.toml`.
//!
//! The template is edited as text, so that all that its owner wrote, comments too, stays as it is.

mod functions;
mod regions;

pub use self::functions::{Function, with_release_zips};
use crate::config::Config;

const BEGIN: &str = "# BEGIN hookhold sync: ";
const END: &str = "# END hookhold sync: ";

/// Why a template cannot be rewritten.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum StackError {
    #[error(
        "the template needs one line `{BEGIN}{0}` and, after it, one line `{END}{0}`: restore them \
         from version control, or from the template that `hookhold init` writes"
    )]
    Markers(&'static str),
    #[error(
        "the {0} would pass IAM's limit on the size of a role's policy: list fewer, or split \
         them over two inboxes"
    )]
    TooManyGrants(&'static str),
    #[error("the template does not build hookhold-{0} from source: start from hookhold's own")]
    NotFromSource(&'static str),
}

/// `template` with its marked regions made anew from `config`: the tables to create, the grants
/// and the rate limit. A template is stale exactly when this changes it.
pub fn render(template: &str, config: &Config) -> Result<String, StackError> {
    let regions = regions::all(config)?;
    regions.iter().try_fold(template.to_owned(), |text, (name, body)| fill(&text, name, body))
}

fn fill(template: &str, name: &'static str, body: &str) -> Result<String, StackError> {
    let lines: Vec<&str> = template.split_inclusive('\n').collect();
    let only = |marker: &str| {
        let mut found = (0..lines.len())
            .filter(|&number| lines[number].trim().strip_prefix(marker) == Some(name));
        found.next().filter(|_| found.next().is_none()).ok_or(StackError::Markers(name))
    };
    let (begin, end) = (only(BEGIN)?, only(END)?);
    if end < begin || lines[begin + 1..end].iter().any(|line| line.trim().starts_with(BEGIN)) {
        return Err(StackError::Markers(name));
    }
    let indent = lines[begin].split('#').next().unwrap_or_default();
    let line_end = line_end(lines[begin]);
    let body: String = body.lines().flat_map(|line| [indent, line, line_end]).collect();
    Ok([lines[..=begin].concat(), body, lines[end..].concat()].concat())
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
