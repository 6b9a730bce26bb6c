//! The four functions, and Lambda's part in invoking them.

use std::sync::Arc;
use std::time::Duration;

use hookhold::App;
use hookhold::host::{
    Batch, Dispatcher, GatewayReply, GatewayRequest, Inbox, Ingress, Ports, Processor, StoreError,
    Sweeper,
};
use hookhold_core::config::Config;
use hookhold_core::index::Kind;
use hookhold_core::key::Key;
use serde_json::{Value, json};

use crate::database::StreamRecord;

/// The template's timeout for the processor, the dispatcher and the sweeper.
pub const TIMEOUT: Duration = Duration::from_secs(60);
/// The template's batch size.
pub(crate) const BATCH: usize = 100;

/// One of the four event source mappings. A batch comes from one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mapping {
    kind: Kind,
    from_queue: bool,
}

/// One record of a batch.
#[derive(Clone, Debug)]
pub enum Message {
    Stream(StreamRecord),
    Queue(Key),
}

impl Message {
    pub fn key(&self) -> &Key {
        match self {
            Self::Stream(record) => &record.key,
            Self::Queue(key) => key,
        }
    }

    pub(crate) fn mapping(&self) -> Mapping {
        Mapping { kind: Kind::of(self.key()), from_queue: matches!(self, Self::Queue(_)) }
    }

    fn id(&self) -> String {
        match self {
            Self::Stream(record) => {
                record.json["dynamodb"]["SequenceNumber"].as_str().unwrap_or_default().to_owned()
            }
            Self::Queue(key) => key.to_string(),
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Stream(record) => record.json.clone(),
            Self::Queue(key) => {
                json!({ "messageId": self.id(), "body": key, "eventSource": "aws:sqs" })
            }
        }
    }
}

/// One instance of each function.
///
/// Their futures are boxed, because the SDK's are too large for a test's stack to hold many.
pub struct Functions {
    pub inbox: Arc<Inbox>,
    pub ingress: Ingress,
    pub processor: Processor,
    pub dispatcher: Dispatcher,
    pub sweeper: Sweeper,
}

impl Functions {
    /// `period` is the time between sweeps.
    pub(crate) fn new(config: Arc<Config>, app: App, ports: Ports, period: Duration) -> Self {
        let inbox = Arc::new(Inbox::new(config, ports));
        Self {
            ingress: Ingress::new(inbox.clone()),
            processor: Processor::new(inbox.clone(), app),
            dispatcher: Dispatcher::new(inbox.clone()),
            sweeper: Sweeper::new(inbox.clone(), period),
            inbox,
        }
    }

    pub(crate) async fn receive(&self, event: GatewayRequest) -> GatewayReply {
        Box::pin(self.ingress.handle(event)).await
    }

    /// Invokes the processor or the dispatcher, as the first key calls for, and gives the messages
    /// that it reports as failed.
    pub async fn invoke(&self, messages: &[Message]) -> Vec<Message> {
        let records: Value = messages.iter().map(Message::json).collect();
        let batch: Batch =
            serde_json::from_value(json!({ "Records": records })).expect("messages make a batch");
        let deadline = self.inbox.now() + TIMEOUT;
        let reply = match messages.first().map(|message| message.mapping().kind) {
            Some(Kind::Delivery) => Box::pin(self.dispatcher.handle(batch, deadline)).await,
            _ => Box::pin(self.processor.handle(batch, deadline)).await,
        };
        let has_failed = |id: String| {
            reply.batch_item_failures.iter().any(|failure| failure.item_identifier == id)
        };
        messages.iter().filter(|message| has_failed(message.id())).cloned().collect()
    }

    pub async fn sweep(&self) -> Result<(), StoreError> {
        Box::pin(self.sweeper.sweep(self.inbox.now() + TIMEOUT)).await
    }
}
