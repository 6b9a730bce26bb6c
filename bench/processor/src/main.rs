//! A processor whose handler counts events, and misbehaves when an event asks it to.

use std::hint::black_box;
use std::process::ExitCode;

use hookhold::{App, Event, Failure, ItemKey, Plan};
use serde::Deserialize;

/// Far past the harness's cap, and short of harming a machine that has no cap.
const MOST_MIB: usize = 2048;

#[derive(Deserialize)]
struct Counted {
    counter: String,
    trouble: Option<Trouble>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trouble {
    ExhaustMemory,
    NeverReturn,
}

async fn count(event: Event<Counted>) -> Result<Plan, Failure> {
    match event.data.trouble {
        Some(Trouble::ExhaustMemory) => {
            black_box((0..MOST_MIB).map(|_| vec![1u8; 1 << 20]).collect::<Vec<_>>());
            std::process::abort()
        }
        Some(Trouble::NeverReturn) => loop {
            std::thread::park();
        },
        None => {
            let counter = ItemKey::new("counters", "id", &event.data.counter);
            Ok(Plan::new().update(counter.add("events", 1)))
        }
    }
}

fn main() -> ExitCode {
    let app = App::new().on("counted", "*", count);
    hookhold::function::processor(app.timeout(std::time::Duration::from_secs(3)))
}
