//! The vault that `secrets` works on, which locally needs no running `dev`.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use hookhold::host::{VaultAdmin, secret_variables};
use hookhold_core::config::Config;
use hookhold_core::secret::{Keyring, SecretId};
use hookhold_local::host::folder_vault;

use super::{Named, label};
use crate::exit::Exit;
use crate::inbox::overrides::Override;
use crate::inbox::{Access, Context, variable};
use crate::names::{check_tenant, unknown};
use crate::options::Options;
use crate::terminal::output;

pub struct Keeper<'a> {
    pub options: &'a Options,
    pub vault: Arc<dyn VaultAdmin>,
    /// The inbox's configuration, then the local file's, which may name something new.
    configs: Vec<Arc<Config>>,
    inbox: Option<Context>,
}

impl<'a> Keeper<'a> {
    pub async fn open(options: &'a Options, access: Access) -> Result<Self> {
        let inbox = match Context::open(options, access).await {
            Ok(inbox) => inbox,
            Err(error) if options.stack.is_some() => return Err(error),
            Err(_) => {
                let configs = vec![Arc::new(options.read_config()?.for_dev())];
                return Ok(Self {
                    options,
                    vault: folder_vault(&options.data),
                    configs,
                    inbox: None,
                });
            }
        };
        // A mistake in the local file must not keep anybody from mending a secret.
        let file = options.find_config().inspect_err(|error| output::warn(error)).ok().flatten();
        let file = if inbox.stack.is_some() { file } else { file.map(Config::for_dev) };
        let configs = std::iter::once(inbox.config.clone()).chain(file.map(Arc::new));
        Ok(Self {
            options,
            vault: inbox.vault.clone(),
            configs: configs.collect(),
            inbox: Some(inbox),
        })
    }

    /// What the inbox runs on, or would.
    pub fn config(&self) -> &Config {
        &self.configs[0]
    }

    /// The secret, and the first configuration that has a use for it.
    pub fn resolve(&self, named: &Named) -> Result<(&Config, SecretId)> {
        let mut found =
            self.configs.iter().map(|config| Ok((&**config, resolve_in(config, named)?)));
        let first: Result<_> = found.next().context("there is no configuration")?;
        first.or_else(|error| found.next().unwrap_or(Err(error)))
    }

    pub async fn stored(&self, id: &SecretId) -> Result<Keyring> {
        let missing = || format!("{} has no stored secret: `secrets set` stores one", label(id));
        self.vault.get(id).await?.ok_or_else(|| Exit::NotFound.because(missing()))
    }

    /// A secret that exists, even if the configuration has lost its name.
    pub async fn find_stored(&self, named: &Named) -> Result<SecretId> {
        match self.resolve(named) {
            Ok((_, id)) => self.stored(&id).await.map(|_| id),
            Err(error) => {
                let mut stored = self.vault.list().await?.into_iter().map(|(id, _)| id);
                stored.find(|id| id.name == named.name && id.tenant == named.tenant).ok_or(error)
            }
        }
    }

    /// What a local inbox uses, or would use, in place of the stored secret.
    pub fn overridden(&self, id: &SecretId) -> Option<Override> {
        match &self.inbox {
            Some(inbox) => inbox.overrides.get(id),
            None => variable(&secret_variables(), id).map(|_| Override::Variable),
        }
    }

    /// Audits a change that has been made, and says if it has no effect yet.
    pub async fn record(&self, action: &str, id: &SecretId) -> Result<()> {
        match self.overridden(id) {
            Some(Override::Demo) => {
                output::warn("`dev` keeps its demo secret until you restart it")
            }
            Some(Override::Variable) => output::warn(format_args!(
                "{} wins over the stored secret: start `dev` without it",
                id.variable().unwrap_or_default()
            )),
            None => {}
        }
        let Some(inbox) = &self.inbox else { return Ok(()) };
        let recorded =
            inbox.operator.record(action, &id.path(), self.options.reason.as_deref()).await;
        recorded.context("the secret is changed, but the audit record could not be written")
    }
}

fn resolve_in(config: &Config, Named { name, tenant }: &Named) -> Result<SecretId> {
    let needed = config.secret_ids();
    let Some(id) = needed.iter().find(|id| id.name == *name) else {
        let needless = format!("`{name}` needs no secret: it is called with the function's role");
        ensure!(config.secret_id(name).is_none(), Exit::Usage.because(needless));
        return Err(unknown("secret named", name, needed.iter().map(|id| id.name.as_str())));
    };
    check_tenant(config, name, tenant.as_deref())?;
    Ok(SecretId { tenant: tenant.clone(), ..id.clone() })
}
