//! The one transaction: the claim, the handler's guards and writes, and the deliveries.

use std::collections::BTreeMap;

use hookhold_core::key::{Key, Part};
use hookhold_core::plan::{OnTie, Plan, Write};
use hookhold_core::record::{Content, Delivery, Receipt, Row};
use hookhold_core::work::{Cause, Outcome, Setback, Work};
use serde_dynamo::Item;

use super::Invocation;
use super::attempt::Job;
use super::locks::Held;
use crate::store::{Marker, WriteError, decode};

/// How often one attempt asks its handler, when what it read keeps changing.
const PLANS: usize = 8;

/// What an action of the transaction is for. Cancellation reasons come in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Claim,
    OncePer,
    Version,
    Business(usize),
    Delivery,
}

/// What a failed condition means.
enum Obstacle {
    /// Another worker, or an operator, has given this generation its outcome.
    Claimed,
    /// A guard says that the plan must not be applied.
    Superseded(Outcome),
    /// The condition of this write does not hold, so the plan rests on an old read.
    Outdated(usize),
}

impl Invocation<'_> {
    /// Gives the outcome that was claimed, or `None` if the event turns out to have its claim already.
    pub(super) async fn commit(
        &self,
        row: &Row<Receipt>,
        job: &Job<'_>,
    ) -> Result<Option<Outcome>, Setback> {
        // Locks are kept while the handler is asked again, so that its next read stays true.
        let mut held = Held::default();
        let mut refused: Option<(usize, Plan)> = None;
        for _ in 0..PLANS {
            let plan = self.plan(row, job).await?;
            if refused.as_ref().is_some_and(|(_, earlier)| earlier.writes == plan.writes) {
                break;
            }
            self.items.lock(&mut held, self.items_of(row, &plan)).await;
            match self.transact(row, job, &plan, Outcome::Applied).await? {
                None => return Ok(Some(Outcome::Applied)),
                Some(Obstacle::Claimed) => return Ok(None),
                Some(Obstacle::Outdated(write)) => refused = Some((write, plan)),
                Some(Obstacle::Superseded(outcome)) => {
                    drop(held);
                    let obstacle = self.transact(row, job, &Plan::default(), outcome).await?;
                    return Ok(obstacle.is_none().then_some(outcome));
                }
            }
        }
        let detail = refused.map(|(write, plan)| {
            let table = &plan.writes[write].action().table_name;
            format!("the condition of write {}, on table `{table}`, does not hold", write + 1)
        });
        Err(Setback::new(Cause::ConditionFailed, detail.unwrap_or_default()))
    }

    fn items_of(&self, row: &Row<Receipt>, plan: &Plan) -> Vec<String> {
        let tables = &self.inbox.config.tables;
        let actions = plan.writes.iter().map(Write::action);
        let business = actions.filter_map(|action| action.target(tables.get(&action.table_name)));
        let once = plan.once_per.iter().map(|guard| guard.marker(&row.key.event));
        let version = plan.if_newer.iter().map(|guard| guard.marker(&row.key.event));
        business.chain(once).chain(version).collect()
    }

    /// `None` if it committed.
    async fn transact(
        &self,
        row: &Row<Receipt>,
        job: &Job<'_>,
        plan: &Plan,
        outcome: Outcome,
    ) -> Result<Option<Obstacle>, Setback> {
        let (store, event) = (&self.inbox.store, &row.key.event);
        let claim = row.claim(outcome, self.inbox.now(), self.inbox.config.retention);
        let is_reprocess = row.data.generation > 1;
        let mut actions = vec![(Role::Claim, store.put_claim(event, &claim))];
        actions.extend(
            plan.once_per
                .iter()
                .map(|guard| (Role::OncePer, store.put_once(event, guard, is_reprocess))),
        );
        actions.extend(
            plan.if_newer
                .iter()
                .map(|guard| (Role::Version, store.put_version(event, guard, is_reprocess))),
        );
        actions.extend((0..).map(Role::Business).zip(plan.writes.iter().cloned()));
        let deliveries = self.deliveries(row, job, plan).await?;
        actions.extend(
            deliveries.iter().map(|delivery| (Role::Delivery, store.stage(delivery).write)),
        );

        let (roles, writes): (Vec<Role>, Vec<Write>) = actions.into_iter().unzip();
        match store.write(&writes).await {
            Ok(()) => Ok(None),
            Err(WriteError::Rejected(found)) => {
                let failed =
                    roles.into_iter().zip(found).filter_map(|(role, item)| Some((role, item?)));
                obstacle(row, plan, failed.collect()).map(Some)
            }
            Err(WriteError::Invalid(message)) => Err(Setback::new(Cause::BadPlan, message)),
            // It may have committed all the same. The next attempt looks for the claim first.
            Err(WriteError::Failed(error)) => Err(Setback::new(Cause::CommitFailed, error)),
        }
    }

    /// What routes forward, then what the handler sends.
    async fn deliveries(
        &self,
        row: &Row<Receipt>,
        job: &Job<'_>,
        plan: &Plan,
    ) -> Result<Vec<Row<Delivery>>, Setback> {
        if row.data.muted {
            return Ok(Vec::new());
        }
        let (event, now) = (&row.key.event, self.inbox.now());
        let forwards = row.data.wanted_by.destinations.iter();
        let mut sends: Vec<(&String, Content)> =
            forwards.map(|to| (to, job.content.clone())).collect();
        for message in &plan.send {
            let headers =
                BTreeMap::from([("content-type".to_owned(), "application/json".to_owned())]);
            let content =
                self.inbox.bodies.keep(event, headers, None, message.body.get().as_bytes()).await;
            sends.push((
                &message.to,
                content.map_err(|error| Setback::new(Cause::CommitFailed, error))?,
            ));
        }
        let deliveries = (0..).zip(sends).map(|(position, (to, content))| {
            let key = Key {
                event: event.clone(),
                part: Part::Delivery { generation: row.data.generation, position },
            };
            let delivery = Delivery::new(&key, to, &row.data.event_type, content);
            Row::new(key, Work::new(now, now), delivery)
        });
        Ok(deliveries.collect())
    }
}

/// Of the actions that `failed`, the first in [`Role`]'s order decides.
fn obstacle(
    row: &Row<Receipt>,
    plan: &Plan,
    mut failed: BTreeMap<Role, Item>,
) -> Result<Obstacle, Setback> {
    match failed.pop_first() {
        Some((Role::Claim, _)) => Ok(Obstacle::Claimed),
        Some((Role::OncePer, _)) => Ok(Obstacle::Superseded(Outcome::Duplicate)),
        Some((Role::Version, item)) => {
            let newest: Marker =
                decode(item).map_err(|error| Setback::new(Cause::CommitFailed, error))?;
            let tie = plan.if_newer.as_ref().filter(|guard| Some(guard.version) == newest.version);
            match tie {
                _ if newest.event == row.key.event => Ok(Obstacle::Superseded(Outcome::Duplicate)),
                Some(guard) if guard.on_tie == OnTie::Review => Err(Setback::new(
                    Cause::VersionTie,
                    format!(
                        "event {} was applied with the same version, {}",
                        newest.event, guard.version
                    ),
                )),
                _ => Ok(Obstacle::Superseded(Outcome::Stale)),
            }
        }
        Some((Role::Business(write), _)) => Ok(Obstacle::Outdated(write)),
        Some((Role::Delivery, _)) | None => Err(Setback::new(
            Cause::BadPlan,
            "a delivery from this event's expired claim is still stored, so it was applied before: discard it",
        )),
    }
}
