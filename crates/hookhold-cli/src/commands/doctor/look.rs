//! Looking at an inbox and at what it sends to. Nothing is changed, and no event is sent.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt as _, stream};
use hookhold_core::config::{Config, Endpoint, HandlerEndpoint, is_loopback};
use hookhold_core::secret::SecretId;
use reqwest::Url;

use super::aws::{self, Resource};
use super::facts::{Facts, Reach, Seen, Target, Unseen};
use crate::inbox::Context;
use crate::inbox::webhook::client_for;
use crate::secret::check_usable;
use crate::terminal::when;

const AT_ONCE: usize = 16;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

enum Address<'a> {
    Http(&'a Url),
    Aws(Resource<'a>),
}

pub async fn facts(context: &Context) -> Result<Facts> {
    let stack = async {
        match &context.stack {
            Some(stack) => aws::stack_facts(stack).await.map(Some),
            None => Ok(None),
        }
    };
    let (health, secrets, unusable_secrets, targets, stack) = futures::join!(
        context.operator.health(),
        secrets(context),
        unusable_secrets(context),
        targets(context),
        stack
    );
    Ok(Facts { now: when::now(), health, secrets, unusable_secrets, targets, stack: stack? })
}

async fn secrets(context: &Context) -> Seen<BTreeSet<SecretId>> {
    let stored = context.vault.list().await.map_err(|error| Unseen::Failed(error.to_string()))?;
    let overridden =
        context.config.secret_ids().into_iter().filter(|id| context.overrides.get(id).is_some());
    Ok(stored.into_iter().map(|(id, _)| id).chain(overridden).collect())
}

/// The read-only policy can list secrets and read none, so one that cannot be read is passed over.
async fn unusable_secrets(context: &Context) -> Vec<(SecretId, String)> {
    let ids =
        context.config.secret_ids().into_iter().filter(|id| context.overrides.get(id).is_none());
    let checks = stream::iter(ids).map(async |id| {
        let keyring = context.vault.get(&id).await.ok()??;
        let why = check_usable(&context.config, &id, &keyring.current).err()?;
        Some((id, format!("{why:#}")))
    });
    checks.buffered(AT_ONCE).filter_map(std::future::ready).collect().await
}

async fn targets(context: &Context) -> Vec<Target> {
    let targets = stream::iter(addresses(&context.config, context.stack.is_some())).map(
        async |(kind, name, address)| {
            let reach = match (address, &context.stack) {
                // An emulator's functions run on this machine.
                (Address::Http(url), Some(stack))
                    if is_loopback(url) && stack.sdk.endpoint_url().is_none() =>
                {
                    Reach::Loopback
                }
                (Address::Http(url), _) => {
                    Reach::Http(probe(url).await.map_err(|error| error.root_cause().to_string()))
                }
                (Address::Aws(resource), Some(stack)) => {
                    Reach::Aws(resource.find(&stack.sdk).await)
                }
                (Address::Aws(_), None) => Reach::NotTried,
            };
            Target { kind, name: name.to_owned(), reach }
        },
    );
    targets.buffered(AT_ONCE).collect().await
}

fn addresses(
    config: &Config,
    deployed: bool,
) -> impl Iterator<Item = (&'static str, &str, Address<'_>)> {
    let destinations = config.destinations.iter().map(|(name, destination)| {
        let address = match &destination.endpoint {
            Endpoint::Http { url, .. } => Address::Http(url),
            Endpoint::Sqs(url) => Address::Aws(Resource::Queue(url)),
            Endpoint::EventBridge(bus) => Address::Aws(Resource::Bus(bus)),
            Endpoint::Lambda(function) => Address::Aws(Resource::Function(function)),
        };
        ("destination", name.as_str(), address)
    });
    let handlers = config.handlers.iter().map(|(name, handler)| {
        let address = match &handler.endpoint {
            HandlerEndpoint::Http(url) => Address::Http(url),
            HandlerEndpoint::Lambda(function) => Address::Aws(Resource::Function(function)),
        };
        ("handler", name.as_str(), address)
    });
    let listed = config.handlers.values().flat_map(|handler| &handler.tables);
    let tables: BTreeSet<&String> =
        config.tables.keys().chain(listed).filter(|_| deployed).collect();
    let tables = tables
        .into_iter()
        .map(|name| ("table", name.as_str(), Address::Aws(Resource::Table(name))));
    destinations.chain(handlers).chain(tables)
}

/// Asks for the head of the host's root, since some receivers act on any request to their own path.
/// Any status will do: it shows that the name, the port and the certificate are right.
async fn probe(url: &Url) -> Result<()> {
    client_for(url, PROBE_TIMEOUT)?.head(url.join("/")?).send().await?;
    Ok(())
}
