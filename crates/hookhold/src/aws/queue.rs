//! Wake-ups, through SQS.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use hookhold_core::key::Part;

use super::{Lazy, attempts_within};
use crate::ports::{Queue, Unavailable, WakeUp};

const LONGEST_DELAY_SECS: u128 = 900;

pub struct SqsQueues {
    client: Lazy<Client>,
    events: String,
    deliveries: String,
}

impl SqsQueues {
    /// Takes the URLs of the two queues.
    pub fn new(sdk: &SdkConfig, events: String, deliveries: String) -> Self {
        let make = |sdk: &SdkConfig| {
            let config = aws_sdk_sqs::config::Builder::from(sdk)
                .timeout_config(attempts_within(Duration::from_secs(3)));
            Client::from_conf(config.build())
        };
        Self { client: Lazy::new(sdk, make), events, deliveries }
    }
}

#[async_trait]
impl Queue for SqsQueues {
    async fn send(&self, batch: &[WakeUp]) -> Result<(), Unavailable> {
        // One that is further off than SQS can delay is left to a later sweep.
        let delays =
            batch.iter().map(|wake_up| (wake_up, wake_up.delay.as_millis().div_ceil(1000)));
        let entries = delays.filter(|(_, secs)| *secs <= LONGEST_DELAY_SECS).enumerate().map(
            |(id, (wake_up, secs))| {
                let entry = SendMessageBatchRequestEntry::builder().id(id.to_string());
                entry.message_body(wake_up.key.to_string()).delay_seconds(secs as i32).build()
            },
        );
        let entries: Vec<_> = entries
            .collect::<Result<_, _>>()
            .map_err(|error| Unavailable::during("SQS", &error))?;
        if entries.is_empty() {
            return Ok(());
        }
        let queue =
            if batch[0].key.part == Part::Receipt { &self.events } else { &self.deliveries };
        let reply = self
            .client
            .get()
            .send_message_batch()
            .queue_url(queue)
            .set_entries(Some(entries))
            .send()
            .await;
        match reply.map_err(|error| Unavailable::during("SendMessageBatch", &error))?.failed.first()
        {
            Some(failed) => Err(Unavailable(format!("SendMessageBatch: {}", failed.code))),
            None => Ok(()),
        }
    }
}
