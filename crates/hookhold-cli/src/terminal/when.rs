//! Times, as people type and read them.

use std::fmt;
use std::time::{Duration, SystemTime};

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use hookhold_core::time::Timestamp;
use serde::{Serialize, Serializer};

const FORMS: &str = "write a time ago, such as 15m, 2h or 3d; a day in UTC, such as 2027-01-31; or \
    a time with its zone, such as 2027-01-31T09:00:00Z or 2027-01-31T10:00:00+01:00";

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// `--since` and `--until`.
#[derive(Clone, Copy, clap::Args)]
pub struct Period {
    /// From this time on: 15m, 2h, 3d, 2027-01-31, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = since)]
    pub since: Option<Timestamp>,
    /// Up to and including this time
    #[arg(long, value_name = "TIME", value_parser = until)]
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn check(self) -> anyhow::Result<()> {
        match self.since.zip(self.until) {
            Some((since, until)) if since > until => Err(crate::exit::Exit::Usage
                .because(format!("--since ({since}) is later than --until ({until}): swap them"))),
            _ => Ok(()),
        }
    }
}

/// Reads the start of a period.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    span(text).map(|(start, _)| start).ok_or(FORMS)
}

/// A day or a second counts to its end, so that a time copied from a list includes its own row.
fn until(text: &str) -> Result<Timestamp, &'static str> {
    span(text).map(|(start, length)| start + length - Duration::from_millis(1)).ok_or(FORMS)
}

/// Where the time that `text` names begins, and how long it lasts.
fn span(text: &str) -> Option<(Timestamp, Duration)> {
    let text = text.trim();
    let instant = Duration::from_millis(1);
    if let Some(day) = rfc3339(&format!("{text}T00:00:00Z")) {
        return Some((day, Duration::from_secs(24 * 60 * 60)));
    }
    if let Some(time) = rfc3339(text) {
        return Some((time, if text.contains('.') { instant } else { Duration::from_secs(1) }));
    }
    // To humantime `M` is months, where most who type it mean minutes.
    let ago = humantime::parse_duration(text.trim_end_matches("ago")).ok();
    ago.filter(|_| !text.contains('M')).map(|ago| (now() - ago, instant))
}

pub fn rfc3339(text: &str) -> Option<Timestamp> {
    let text = text.to_ascii_uppercase().replacen(' ', "T", 1);
    let millis = DateTime::from_str(&text, Format::DateTimeWithOffset).ok()?.to_millis().ok()?;
    Some(Timestamp::from_millis(millis.try_into().unwrap_or(0)))
}

/// In RFC 3339: to the second for people, and to the millisecond in JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Time(pub Timestamp);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(self.0.into()))
    }
}

/// `5m ago` or `in 2h`.
pub fn relative(time: Timestamp) -> String {
    let now = now();
    let secs = now.since(time).max(time.since(now)).as_secs();
    let length = match secs {
        0..120 => format!("{secs}s"),
        120..7200 => format!("{}m", secs / 60),
        7200..172_800 => format!("{}h", secs / 3600),
        _ => format!("{}d", secs / 86_400),
    };
    if time > now { format!("in {length}") } else { format!("{length} ago") }
}
