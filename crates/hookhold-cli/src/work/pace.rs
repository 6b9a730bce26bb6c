//! How fast a bulk repair goes, and how it stops.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::{Stream, StreamExt, future, stream};
use tokio::time::MissedTickBehavior;

use super::AT_ONCE;

/// Once it is pulled, no more changes begin.
#[derive(Clone, Default)]
pub struct Brake(Arc<AtomicBool>);

impl Brake {
    /// The first Ctrl-C pulls it, so that every change is still reported. The second one kills.
    pub fn on_ctrl_c() -> Self {
        const INTERRUPTED: i32 = 130;
        let brake = Self::default();
        let pulled = brake.clone();
        tokio::spawn(async move {
            tokio::signal::ctrl_c().await.ok()?;
            pulled.pull();
            tokio::signal::ctrl_c().await.ok().map(|()| std::process::exit(INTERRUPTED))
        });
        brake
    }

    pub fn pull(&self) {
        self.0.store(true, Relaxed);
    }
}

/// Begins `change` on each item in order, and gives the result of every change that it began.
///
/// Time that a slow store has cost is not made up for in a burst.
pub fn paced<T, Change: Future>(
    items: Vec<T>,
    per_second: NonZeroU32,
    brake: Brake,
    mut change: impl FnMut(T) -> Change,
) -> impl Stream<Item = Change::Output> {
    let period = (Duration::from_secs(1) / per_second.get()).max(Duration::from_nanos(1));
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ticks = stream::poll_fn(move |task| interval.poll_tick(task).map(Some));
    stream::iter(items)
        .zip(ticks)
        .take_while(move |_| future::ready(!brake.0.load(Relaxed)))
        .map(move |(item, _)| change(item))
        .buffer_unordered(AT_ONCE)
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep, sleep_until};

    use super::*;

    const TEN_A_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();

    /// When each change began, in milliseconds of paused time. None ends before `stall` is over.
    async fn beginnings(items: usize, stall: Duration, brake: Brake) -> Vec<u128> {
        let start = Instant::now();
        let changes = paced(Vec::from_iter(0..items), TEN_A_SECOND, brake, async |item| {
            let began = start.elapsed().as_millis();
            sleep_until(start + stall).await;
            (item, began)
        });
        let mut changes: Vec<_> = changes.collect().await;
        changes.sort_unstable();
        changes.into_iter().map(|(_, began)| began).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn changes_begin_in_order_and_at_the_rate() {
        assert_eq!(beginnings(4, Duration::ZERO, Brake::default()).await, [0, 100, 200, 300]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_store_gets_no_more_changes_and_no_burst_afterwards() {
        let began = beginnings(AT_ONCE + 3, Duration::from_secs(60), Brake::default()).await;
        assert_eq!(began[AT_ONCE - 1..], [1500, 60_000, 60_100, 60_200]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_brake_lets_changes_finish_and_begins_no_more() {
        let brake = Brake::default();
        let pull = async {
            sleep(Duration::from_millis(250)).await;
            brake.pull();
        };
        let (began, ()) = tokio::join!(beginnings(9, Duration::from_secs(60), brake.clone()), pull);
        assert_eq!(began, [0, 100, 200]);
    }
}
