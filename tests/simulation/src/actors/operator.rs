//! An operator who tries any action on any item, at any moment, and is subject to the same faults.

use std::time::Duration;

use hookhold::host::{Action, OperateError, Operator, Request};

use crate::check::{Item, Kind, Order};
use crate::cloud::{instance, invoke};
use crate::world::{World, world};

const PATIENCE: Duration = Duration::from_secs(600);
const PAUSABLE: [&str; 7] = ["pay", "shop", "credit", "invoice", "once", "window", "always"];

fn operator() -> Operator {
    Operator::new(instance(), "operator")
}

/// `None` if the operator cannot tell what happened, and else whether the action was carried out.
async fn command<T>(
    name: &str,
    work: impl Future<Output = Result<T, OperateError>>,
) -> Option<bool> {
    let result = invoke("operator", PATIENCE, work).await?;
    world(|world| {
        let said = result.as_ref().map_or_else(ToString::to_string, |_| "done".to_owned());
        world.trace(format_args!("operator hears of {name}: {said}"));
        world.judge(world.checker.logged(&said));
        match result {
            Ok(_) => {
                world.count(format_args!("operator: {name}"));
                Some(true)
            }
            Err(OperateError::Declined(_)) => Some(false),
            Err(_) => None,
        }
    })
}

pub async fn pause_or_resume() {
    match world(|world| world.stored.paused().pop().filter(|_| world.rng.bool())) {
        Some(name) => resume(name).await,
        None => {
            let name = world(|world| world.pick(&PAUSABLE));
            command("Pause", operator().pause(name, None)).await;
        }
    }
}

pub async fn resume(name: String) {
    command("Resume", operator().resume(&name, None)).await;
}

/// Acts on some item of `event`, or of any event.
pub async fn repair(event: Option<String>) {
    let Some((item, action)) = world(|world| world.choose_repair(event.as_deref())) else { return };
    let order = Order::new(&item, action);
    // An erase that was cut short is finished by erasing again.
    for _ in 0..if action == Action::Erase { 3 } else { 1 } {
        world(|world| {
            world.trace(format_args!("operator asks for {action:?} of {item}"));
            world.checker.ordered(order.clone());
        });
        let key = order.key.parse().expect("it is an item's key");
        let request = Request { action, reason: None, dry_run: false };
        let name = format!("{:?} {action:?}", order.kind);
        match command(&name, operator().act(&key, request)).await {
            Some(true) if action == Action::Erase => {
                return world(|world| {
                    let verdict = world.checker.erased(&world.stored, &order.key);
                    world.judge(verdict);
                });
            }
            Some(true) => return,
            Some(false) => return world(|world| world.checker.declined(&order)),
            None => {}
        }
    }
}

impl World {
    fn choose_repair(&mut self, event: Option<&str>) -> Option<(Item, Action)> {
        self.expire();
        let wants_review = self.rng.u8(..3) > 0;
        let items = self.stored.items.values().filter(|item| item.kind() != Kind::Other);
        let mut items: Vec<&Item> =
            items.filter(|item| event.is_none_or(|it| it == item.event())).collect();
        let in_review = |item: &&Item| item.state() == Some("needs_review");
        if wants_review && items.iter().any(in_review) {
            items.retain(in_review);
        }
        let item = self.rng.choice(items)?.clone();
        let reprocess = Action::Reprocess { with_sends: self.rng.bool() };
        let actions: &[Action] = match (item.kind(), item.state()) {
            (Kind::Delivery, _) => {
                &[Action::Retry, Action::Retry, Action::Resolve, Action::Discard]
            }
            (Kind::Conflict, _) => &[Action::Accept, Action::Accept, Action::Dismiss],
            (_, Some("completed") | None) => &[reprocess, reprocess, Action::Retry, Action::Erase],
            _ => &[Action::Retry, Action::Retry, Action::Discard, Action::Erase, reprocess],
        };
        let action = self.pick(actions);
        Some((item, action))
    }
}
