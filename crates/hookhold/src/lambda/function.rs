//! The `main` of each Lambda function.

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;

use aws_config::environment::{
    EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider,
};
use aws_config::{BehaviorVersion, SdkConfig};
use hookhold_core::config::Config;
use hookhold_core::time::Timestamp;
use lambda_runtime::{Context, Error, LambdaEvent, service_fn};
use serde::de::IgnoredAny;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::accept::Ingress;
use crate::aws::{self, Network, S3Bucket, SecretsManager, SqsQueues};
use crate::dispatch::Dispatcher;
use crate::handler::App;
use crate::inbox::{Inbox, Ports};
use crate::ports::{Absent, SystemClock};
use crate::process::Processor;
use crate::secrets::secret_variables;
use crate::sweep::{PERIOD, Sweeper};
use crate::telemetry::Stdout;

/// Verifies and stores the requests of an HTTP API.
pub fn ingress() -> ExitCode {
    run(async |config, _, ports| {
        let ingress = &Ingress::new(Arc::new(Inbox::new(config, ports)));
        let handle = |event: LambdaEvent<_>| async {
            Ok::<_, Infallible>(ingress.handle(event.payload).await)
        };
        lambda_runtime::run(service_fn(handle)).await
    })
}

/// Runs the handlers of `app`, and those of `hookhold.toml`, for the stream and the event queue.
pub fn processor(app: App) -> ExitCode {
    run(async |config, sdk, ports| {
        let (processor, app) = (&Processor::new(worker(config, sdk, ports), app.clone()), &app);
        let handle = |LambdaEvent { payload, context }| async move {
            let reply = processor.handle(payload, deadline(&context)).await;
            if app.has_stuck_thread() {
                // Every result is in the table, so Lambda's repeat of the batch finds nothing to do.
                tracing::error!("a handler never returned, so this instance ends");
                std::process::exit(1);
            }
            Ok::<_, Infallible>(reply)
        };
        lambda_runtime::run(service_fn(handle)).await
    })
}

/// Sends deliveries, for the stream and the delivery queue.
pub fn dispatcher() -> ExitCode {
    run(async |config, sdk, ports| {
        let dispatcher = &Dispatcher::new(worker(config, sdk, ports));
        let handle = |LambdaEvent { payload, context }| async move {
            Ok::<_, Infallible>(dispatcher.handle(payload, deadline(&context)).await)
        };
        lambda_runtime::run(service_fn(handle)).await
    })
}

/// Wakes overdue work. It expects to be invoked each minute.
pub fn sweeper() -> ExitCode {
    run(async |config, sdk, ports| {
        let sweeper = &Sweeper::new(Arc::new(Inbox::new(config, with_queues(sdk, ports))), PERIOD);
        let handle = |event: LambdaEvent<IgnoredAny>| async move {
            sweeper.sweep(deadline(&event.context)).await.map_err(Error::from)
        };
        lambda_runtime::run(service_fn(handle)).await
    })
}

fn run(
    function: impl AsyncFnOnce(Arc<Config>, &SdkConfig, Ports) -> Result<(), Error>,
) -> ExitCode {
    // The SDK's own lines below this level can quote requests.
    let levels = Targets::new()
        .with_default(Level::INFO)
        .with_targets(["aws", "hyper", "lambda"].map(|crates| (crates, Level::WARN)));
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().json().without_time())
        .with(levels)
        .init();
    hide_panic_messages();
    let start = async {
        let (config, sdk) = (read_config()?, sdk().await);
        function(Arc::new(config), &sdk, ports(&sdk)?).await
    };
    // An instance handles one invocation at a time, and more threads would only lengthen its start.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Error::from).and_then(|runtime| runtime.block_on(start)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(%error, "the function stopped");
            ExitCode::FAILURE
        }
    }
}

/// A handler's panic may quote its payload. The message goes to the event's record, not to the log.
#[doc(hidden)]
pub fn hide_panic_messages() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
    }));
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn read_config() -> Result<Config, Error> {
    let path = variable("HOOKHOLD_CONFIG").unwrap_or_else(|| "hookhold.toml".to_owned());
    let text = std::fs::read_to_string(&path).map_err(|error| {
        format!("{path}: {error}; HOOKHOLD_CONFIG must name hookhold.toml, saved as UTF-8")
    })?;
    Ok(Config::parse(&text).map_err(|error| format!("{path}: {error}"))?)
}

/// Lambda gives credentials and the region as variables, so no other source is looked at.
async fn sdk() -> SdkConfig {
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(aws::https_client())
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .region(EnvironmentVariableRegionProvider::new())
        .load()
        .await
}

/// What all four have. The rest is added by those that need it, and so stays out of the ingress's binary.
fn ports(sdk: &SdkConfig) -> Result<Ports, Error> {
    let table = variable("HOOKHOLD_TABLE").ok_or("HOOKHOLD_TABLE must name the inbox's table")?;
    Ok(Ports {
        dynamodb: aws::dynamodb(sdk),
        stack: variable("HOOKHOLD_STACK").unwrap_or_else(|| table.clone()),
        table,
        bucket: match variable("HOOKHOLD_BUCKET") {
            Some(name) => Arc::new(S3Bucket::new(sdk, name)),
            None => Arc::new(Absent("this body needs a bucket, and HOOKHOLD_BUCKET is not set")),
        },
        vault: match variable("HOOKHOLD_VAULT") {
            Some(prefix) => Arc::new(SecretsManager::new(sdk, &prefix)),
            None => Arc::new(Absent("HOOKHOLD_VAULT is not set")),
        },
        secret_variables: secret_variables(),
        queue: Arc::new(Absent("this function sends no wake-ups")),
        transport: Arc::new(Absent("this function calls no destination")),
        clock: Arc::new(SystemClock),
        log: Arc::new(Stdout),
    })
}

fn with_queues(sdk: &SdkConfig, ports: Ports) -> Ports {
    let [events, deliveries] = ["HOOKHOLD_EVENT_QUEUE", "HOOKHOLD_DELIVERY_QUEUE"].map(variable);
    if events.is_none() && deliveries.is_none() {
        return Ports {
            queue: Arc::new(Absent("HOOKHOLD_EVENT_QUEUE and HOOKHOLD_DELIVERY_QUEUE are not set")),
            ..ports
        };
    }
    let queues = SqsQueues::new(sdk, events.unwrap_or_default(), deliveries.unwrap_or_default());
    Ports { queue: Arc::new(queues), ..ports }
}

fn worker(config: Arc<Config>, sdk: &SdkConfig, ports: Ports) -> Arc<Inbox> {
    let transport = Arc::new(Network::new(Some(sdk)));
    Arc::new(Inbox::new(config, Ports { transport, ..with_queues(sdk, ports) }))
}

fn deadline(context: &Context) -> Timestamp {
    Timestamp::from_millis(context.deadline)
}
