//! `hookhold secrets`. No command here prints a stored secret.

mod keeper;
mod list;

use anyhow::{Result, ensure};
use hookhold_core::config::Config;
use hookhold_core::secret::{Keyring, Owner, Secret, SecretId};
use serde_json::json;

use self::keeper::Keeper;
use crate::exit::Exit;
use crate::inbox::Access;
use crate::names;
use crate::options::Options;
use crate::secret::{check_usable, generate, is_header};
use crate::terminal::{ask, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which secrets are set and which are missing
    List(list::Args),
    /// Store a secret in place of any other. It is read from a hidden prompt or standard input
    Set(New),
    /// Add a new secret, and keep the present one working beside it
    Rotate(New),
    /// End a rotation: the old secret stops working
    Retire(Named),
    /// Delete a secret. For a tenant, that revokes it
    Remove(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// A source, handler, destination or header secret of hookhold.toml
    #[arg(value_parser = names::parse)]
    name: String,
    /// One tenant of the source
    #[arg(long, value_parser = names::parse)]
    tenant: Option<String>,
}

#[derive(clap::Args)]
pub struct New {
    #[command(flatten)]
    named: Named,
    /// Make a Standard Webhooks secret for a destination or handler, and show it this once
    #[arg(long)]
    generate: bool,
    /// Taken only to be refused without an echo.
    #[arg(hide = true)]
    value: Option<String>,
}

pub async fn run(command: Command, options: &Options) -> Result<()> {
    let keeper = || Keeper::open(options, Access::Change);
    match command {
        Command::List(args) => list::run(args, options).await,
        Command::Set(new) => set(&keeper().await?, &new).await,
        Command::Rotate(new) => rotate(&keeper().await?, &new).await,
        Command::Retire(named) => retire(&keeper().await?, &named).await,
        Command::Remove(named) => remove(&keeper().await?, &named).await,
    }
}

async fn set(keeper: &Keeper<'_>, new: &New) -> Result<()> {
    let (config, id) = new.resolve(keeper)?;
    let replaces = keeper.vault.get(&id).await?.is_some();
    // A secret that is piped in comes with nobody to ask.
    if replaces && (new.generate || ask::at_terminal()) {
        let warning = format!(
            "The present secret of {} will stop working, which `secrets rotate` avoids.",
            label(&id)
        );
        ask::confirm(keeper.options, &warning)?;
    }
    let secret = new.secret(keeper, config, &id)?;
    keeper.vault.put(&id, &secret.clone().into()).await?;
    let done = if replaces { "replaced" } else { "set" };
    let shown = new.report(keeper.options, config, &id, &secret, done);
    keeper.record("secrets set", &id).await.and(shown)
}

async fn rotate(keeper: &Keeper<'_>, new: &New) -> Result<()> {
    let (config, id) = new.resolve(keeper)?;
    let one_value =
        "a header carries one value: let the receiver take both, then use `secrets set`";
    ensure!(!is_header(config, &id), Exit::Usage.because(one_value));
    let old = keeper.stored(&id).await?;
    let secret = new.secret(keeper, config, &id)?;
    ensure!(secret != old.current, Exit::Refused.because("that is the present secret already"));
    if old.previous.as_ref().is_some_and(|previous| *previous != secret) {
        let warning = format!(
            "A rotation of {} is under way, and its oldest secret will stop working.",
            label(&id)
        );
        ask::confirm(keeper.options, &warning)?;
    }
    keeper
        .vault
        .put(&id, &Keyring { current: secret.clone(), previous: Some(old.current) })
        .await?;
    let shown = new.report(keeper.options, config, &id, &secret, "rotated");
    output::note("The old secret works too, until you run `hookhold secrets retire`.");
    keeper.record("secrets rotate", &id).await.and(shown)
}

async fn retire(keeper: &Keeper<'_>, named: &Named) -> Result<()> {
    let (_, id) = keeper.resolve(named)?;
    let keyring = keeper.stored(&id).await?;
    if keyring.previous.is_none() {
        output::note("No rotation is under way.");
        return report(keeper.options, &id, "unchanged");
    }
    ask::confirm(keeper.options, &format!("The old secret of {} will stop working.", label(&id)))?;
    keeper.vault.put(&id, &keyring.current.into()).await?;
    keeper.record("secrets retire", &id).await?;
    report(keeper.options, &id, "retired")
}

async fn remove(keeper: &Keeper<'_>, named: &Named) -> Result<()> {
    let id = keeper.find_stored(named).await?;
    ask::confirm(keeper.options, &format!("The secret of {} will be deleted.", label(&id)))?;
    keeper.vault.delete(&id).await?;
    keeper.record("secrets remove", &id).await?;
    report(keeper.options, &id, "removed")
}

impl New {
    /// Refuses wrong arguments before anything is asked.
    fn resolve<'a>(&self, keeper: &'a Keeper<'_>) -> Result<(&'a Config, SecretId)> {
        let on_command_line = "a secret is never an argument, which shell history and other users \
            can read: run this without it, and paste it at the prompt or pipe it in";
        ensure!(self.value.is_none(), Exit::Usage.because(on_command_line));
        let (config, id) = keeper.resolve(&self.named)?;
        let is_ours = id.owner != Owner::Source && !is_header(config, &id);
        let not_ours = "--generate is for destinations and handlers; this secret is issued by the \
            other side, or chosen by you and given to it";
        ensure!(is_ours || !self.generate, Exit::Usage.because(not_ours));
        Ok((config, id))
    }

    fn secret(&self, keeper: &Keeper<'_>, config: &Config, id: &SecretId) -> Result<Secret> {
        if self.generate {
            return generate();
        }
        let secret = ask::secret(&format!("Secret of {}", label(id)))?;
        check_usable(config, id, &secret)?;
        let is_demo =
            config.sources.get(&id.name).is_some_and(|it| it.provider.demo_secret() == secret);
        ensure!(
            !is_demo || keeper.options.stack.is_none(),
            "that is the demo secret, which anybody can sign with: set the provider's own"
        );
        Ok(secret)
    }

    fn report(
        &self,
        options: &Options,
        config: &Config,
        id: &SecretId,
        secret: &Secret,
        result: &str,
    ) -> Result<()> {
        if let Some(note) =
            config.sources.get(&id.name).and_then(|it| it.provider.setup_note(secret))
        {
            output::note(note);
        }
        if !self.generate {
            return report(options, id, result);
        }
        output::note(format_args!("Give this secret to {}. It is not shown again.", label(id)));
        if options.json {
            let mut report = described(id, result);
            report["secret"] = secret.expose().into();
            output::json(&report)?;
        } else {
            output::line(secret.expose())?;
        }
        ensure!(
            output::has_reader(),
            "the new secret is stored, but standard output was closed and nobody has seen it: \
             `secrets set --generate` makes another"
        );
        Ok(())
    }
}

fn label(id: &SecretId) -> String {
    match &id.tenant {
        Some(tenant) => format!("tenant `{tenant}` of `{}`", id.name),
        None => format!("`{}`", id.name),
    }
}

fn described(id: &SecretId, result: &str) -> serde_json::Value {
    json!({ "key": id.path(), "name": id.name, "tenant": id.tenant, "result": result })
}

fn report(options: &Options, id: &SecretId, result: &str) -> Result<()> {
    match options.json {
        true => output::json(&described(id, result)),
        false => output::line(format_args!("Secret of {}: {result}", label(id))),
    }
}
