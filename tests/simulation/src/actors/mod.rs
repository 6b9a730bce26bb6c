//! Those who use the inbox, and the script of one run: bursts of activity, days or months apart.

mod business;
mod operator;
mod provider;

pub use business::{CONFIG, app, secret};
pub use operator::repair;

use crate::cloud::{keep_sweeping, sweep};
use crate::world::{DAY, HOUR, MINUTE, SECOND, World, sleep, spawn, world};

/// Past a lease, a held event's day, a receipt's 30 days, a provider's last replay and a claim's 100.
const GAPS: [u64; 6] = [5 * MINUTE, 26 * HOUR, 31 * DAY, 36 * DAY, 85 * DAY, 106 * DAY];
const PAUSES: [u64; 7] = [0, 5, 40, 200, 5 * SECOND, 40 * SECOND, 2 * MINUTE];
/// These seeds begin with many credits at once, which is what it takes for some to share a commit.
const RUSH_EVERY: u64 = 4;

pub async fn play(seed: u64) {
    spawn(keep_sweeping());
    if seed.is_multiple_of(RUSH_EVERY) {
        (0..6).for_each(|_| spawn(provider::send_credit()));
    }
    burst(4, 0.6).await;
    for _ in 0..world(|world| world.rng.u8(..3)) {
        let gap = world(|world| {
            let gap = world.pick(&GAPS);
            world.count(format_args!("gaps of {:>3} days", gap / DAY));
            gap
        });
        sleep(gap).await;
        spawn(sweep());
        burst(2, 0.1).await;
    }
    recover().await;
    world(|world| {
        world.expire();
        world.compare_with_engine();
        world.judge(world.checker.finished(&world.stored));
    });
}

async fn burst(fewest_steps: u32, share_of_new_events: f64) {
    for _ in 0..world(|world| fewest_steps + world.rng.u32(..4)) {
        world(World::maybe_lose_stream);
        let (is_new, roll) = world(|world| {
            let is_new = world.rng.f64() < share_of_new_events || world.checker.facts().is_empty();
            (is_new, world.rng.u8(..20))
        });
        match roll {
            _ if is_new => spawn(provider::send_new()),
            0..5 => spawn(provider::send_again()),
            5..8 => spawn(provider::send_other_content()),
            8 => spawn(provider::forge()),
            9..12 => spawn(operator::pause_or_resume()),
            _ => spawn(repair(None)),
        }
        sleep(world(|world| world.pick(&PAUSES))).await;
    }
}

/// The faults end, every pause is lifted, and the inbox gets the days that orphans take to go.
async fn recover() {
    sleep(3 * MINUTE).await;
    world(|world| world.faults.stop());
    sleep(HOUR).await;
    for name in world(|world| world.stored.paused()) {
        operator::resume(name).await;
    }
    sleep(6 * DAY).await;
}
