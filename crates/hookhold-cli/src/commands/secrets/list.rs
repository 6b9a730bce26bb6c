//! `hookhold secrets list`

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use hookhold::host::Unavailable;
use hookhold_core::secret::SecretId;
use hookhold_core::time::Timestamp;
use serde_json::json;

use super::keeper::Keeper;
use crate::inbox::Access;
use crate::inbox::overrides::Override;
use crate::names;
use crate::options::Options;
use crate::terminal::output::{self, or_dash};
use crate::terminal::when::Time;

const READS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Only this name and its tenants
    #[arg(value_parser = names::parse)]
    name: Option<String>,
    /// Only this tenant
    #[arg(long, value_parser = names::parse)]
    tenant: Option<String>,
}

/// Each secret, with when it last changed if it is stored.
type Secrets = BTreeMap<SecretId, Option<Timestamp>>;

pub async fn run(args: Args, options: &Options) -> Result<()> {
    let keeper = Keeper::open(options, Access::Read).await?;
    let mut secrets: Secrets =
        keeper.config().secret_ids().into_iter().map(|id| (id, None)).collect();
    secrets.extend(keeper.vault.list().await?.into_iter().map(|(id, changed)| (id, Some(changed))));
    secrets.retain(|id, _| {
        args.name.as_ref().is_none_or(|name| *name == id.name)
            && (args.tenant.is_none() || args.tenant == id.tenant)
    });
    // The read-only policy may list secrets, and not read them.
    let rotating = rotating(&keeper, &secrets).await.unwrap_or_else(|error| {
        output::warn(format_args!("rotations are not shown: {error}"));
        BTreeSet::new()
    });
    let mut rows = secrets.iter().map(|(id, changed)| {
        (id, state(&keeper, id, changed.is_some(), rotating.contains(id)), changed.map(Time))
    });
    if options.json {
        return rows.try_for_each(|(id, state, changed)| {
            output::json(&json!({
                "key": id.path(), "state": state, "kind": id.owner.as_str(), "name": id.name,
                "tenant": id.tenant, "changed": changed,
            }))
        });
    }
    let rows = rows.map(|(id, state, changed)| {
        let (kind, tenant) = (id.owner.as_str(), or_dash(id.tenant.as_ref()));
        vec![id.name.clone(), tenant, kind.to_owned(), state.to_owned(), or_dash(changed)]
    });
    output::table(&["NAME", "TENANT", "KIND", "STATE", "CHANGED"], rows)
}

async fn rotating<'a>(
    keeper: &Keeper<'_>,
    secrets: &'a Secrets,
) -> Result<BTreeSet<&'a SecretId>, Unavailable> {
    let stored = secrets.iter().filter(|(_, changed)| changed.is_some());
    let reads = stream::iter(stored).map(|(id, _)| async move {
        Ok(keeper.vault.get(id).await?.and_then(|keyring| keyring.previous).map(|_| id))
    });
    reads.buffered(READS_AT_ONCE).try_filter_map(futures::future::ok).try_collect().await
}

fn state(keeper: &Keeper<'_>, id: &SecretId, is_stored: bool, is_rotating: bool) -> &'static str {
    let config = keeper.config();
    let has_tenants = names::has_tenants(config, &id.name);
    let is_used = config.secret_id(&id.name).is_some_and(|used| used.owner == id.owner)
        && (id.tenant.is_none() || has_tenants);
    match keeper.overridden(id) {
        Some(Override::Variable) => "variable",
        Some(Override::Demo) => "demo",
        None if !is_used => "unused",
        None if is_rotating => "rotating",
        None if is_stored => "set",
        None if has_tenants => "tenants_only",
        None => "missing",
    }
}
