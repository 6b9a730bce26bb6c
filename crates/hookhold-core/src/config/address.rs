//! URLs and AWS names. They end up in IAM policies, so none may hold a wildcard or template syntax.

use url::{Host, Url};

use super::error::Mistake;
use super::file::Text;

fn is_spelled(text: &str, lengths: std::ops::RangeInclusive<usize>, marks: &str) -> bool {
    lengths.contains(&text.len())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
}

fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// What follows `arn:PARTITION:SERVICE:REGION:ACCOUNT:` and `kind`, or all of a plain name.
fn name_in<'a>(text: &'a str, service: &str, kind: &str) -> Option<&'a str> {
    match text.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", partition, named_service, region, account, resource] => {
            let valid = named_service == service
                && is_account(account)
                && [partition, region].iter().all(|part| is_spelled(part, 1..=32, "-"));
            resource.strip_prefix(kind).filter(|_| valid)
        }
        ["arn", _, ..] => None,
        _ => Some(text),
    }
}

/// Whether `url` names the machine that it is used on.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(super) fn http(text: &Text) -> Result<Url, Mistake> {
    let url = Url::parse(text).map_err(|error| {
        text.mistake(format!("this is not a URL ({error})"), "write it in full, from https://")
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        let remedy = "remove them; a destination can send them with `secret_headers`";
        return Err(text.mistake("the URL holds credentials", remedy));
    }
    if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) {
        return Ok(url);
    }
    let remedy = "use https://; plain http is only for localhost, 127.0.0.1 and [::1]";
    Err(text.mistake("the URL is not https", remedy))
}

/// Kept as written, since providers sign its very letters.
pub(super) fn registered(text: &Text) -> Result<String, Mistake> {
    let url = http(text)?;
    if url.query().is_some() || url.fragment().is_some() {
        let remedy = "end it before the `?` or `#`; the query is taken from each request";
        return Err(text.mistake("a source's `url` has no query or fragment", remedy));
    }
    Ok(text.trim().to_owned())
}

pub(super) fn queue(text: &Text) -> Result<String, Mistake> {
    let is_queue = |url: &Url| {
        let parts = url.path().trim_start_matches('/').split_once('/');
        url.query().is_none()
            && url.fragment().is_none()
            && parts.is_some_and(|(account, name)| {
                is_account(account) && is_spelled(name, 1..=80, "_-.")
            })
    };
    http(text).ok().filter(is_queue).map(String::from).ok_or_else(|| {
        let remedy = "write it as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME";
        text.mistake("this is not a queue's URL", remedy)
    })
}

pub(super) fn bus(text: &Text) -> Result<String, Mistake> {
    let name =
        name_in(text, "events", "event-bus/").filter(|name| is_spelled(name, 1..=256, "_-."));
    name.map(|_| text.to_string()).ok_or_else(|| {
        let remedy =
            "write a name such as \"default\", or arn:aws:events:REGION:ACCOUNT:event-bus/NAME";
        text.mistake("this is not an event bus", remedy)
    })
}

pub(super) fn function(text: &Text) -> Result<String, Mistake> {
    let is_function = |qualified: &&str| {
        let (name, alias) = qualified.split_once(':').unwrap_or((qualified, "none"));
        is_spelled(name, 1..=64, "_-") && is_spelled(alias, 1..=128, "_-")
    };
    name_in(text, "lambda", "function:").filter(is_function).map(|_| text.to_string()).ok_or_else(
        || {
            let remedy = "write NAME, NAME:ALIAS or arn:aws:lambda:REGION:ACCOUNT:function:NAME";
            text.mistake("this is not a Lambda function", remedy)
        },
    )
}

pub(super) const TABLE_NAMES: &str =
    "give the table's name, not its ARN: 3 to 255 letters, digits, `_`, `-` and `.`";

pub(super) fn is_table(name: &str) -> bool {
    is_spelled(name, 3..=255, "_-.")
}
