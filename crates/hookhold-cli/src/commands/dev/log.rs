//! The functions' log lines, as `dev` shows them.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use hookhold::host::Log;
use serde_json::Value;

use crate::terminal::{output, when};

/// Past this many unread lines, more are dropped: a stalled terminal must not stall the inbox.
const BACKLOG: usize = 50_000;

struct Queued(SyncSender<String>);

impl Log for Queued {
    fn write(&self, line: &str) {
        let _ = self.0.try_send(line.to_owned());
    }
}

/// Lines wait here until [`Lines::print`], so that none comes before the endpoints.
pub struct Lines(Receiver<String>);

pub fn channel() -> (Arc<dyn Log>, Lines) {
    let (sender, receiver) = sync_channel(BACKLOG);
    (Arc::new(Queued(sender)), Lines(receiver))
}

impl Lines {
    /// Prints on a thread of its own.
    pub fn print(self, json: bool, skip_waiting: bool) {
        if skip_waiting {
            self.0.try_iter().for_each(drop);
        }
        std::thread::spawn(move || {
            let shown =
                self.0.iter().filter_map(|line| if json { Some(line) } else { readable(&line) });
            shown.map(output::line).find(Result::is_err)
        });
    }
}

/// `None` for a routine sweep.
fn readable(line: &str) -> Option<String> {
    let line: Value = serde_json::from_str(line).ok()?;
    let field = |name: &str| line[name].as_str();
    let (step, result) = (field("step")?, field("result")?);
    if step == "sweep" && result != "failed" {
        return None;
    }
    let attempt = line["attempts"].as_u64().unwrap_or_default();
    let result = match (step, result) {
        ("process" | "deliver", "accepted") => "will retry",
        ("deliver", "applied") => "delivered",
        _ => result,
    };
    let details = [
        field("key").or(field("Source")).map(str::to_owned),
        field("Destination").map(|name| format!("to {name}")),
        field("Reason").or(field("cause")).map(str::to_owned),
        (attempt > 1).then(|| format!("attempt {attempt}")),
        field("error").map(str::to_owned),
        field("key").and_then(|key| hint(step, result, key)),
    ];
    let details: Vec<String> = details.into_iter().flatten().collect();
    Some(format!("{}  {step:<7}  {result:<12}  {}", when::now(), details.join("  ")))
}

/// For results that make a newcomer wonder.
fn hint(step: &str, result: &str, key: &str) -> Option<String> {
    Some(match (step, result) {
        ("process", "ignored") => "(no handler or route asks for it)".to_owned(),
        ("process", "duplicate") => "(another event has used its once-per key)".to_owned(),
        ("process", "stale") => "(a newer version has been applied)".to_owned(),
        ("process", "needs_review" | "will retry") => format!("(`events show {key}` says why)"),
        ("deliver", "needs_review" | "will retry") => format!("(`deliveries show {key}` says why)"),
        _ => return None,
    })
}
