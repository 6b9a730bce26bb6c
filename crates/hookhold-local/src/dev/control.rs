//! The port that commands and the user's own programs reach: DynamoDB's API, and the queue.
//!
//! It is apart from the ingress's port, which a tunnel may open to the world.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use hookhold::host::{Log, Ports, Queue, Unavailable, VaultAdmin, WakeUp, aws};
use hookhold_core::config::Config;
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, StatusCode};

use super::folder::running_on;
use super::{DevError, Endpoints, folder_vault, ports};
use crate::database::{Database, DbCall, DbReply, Hook, Turns, loopback_sdk};
use crate::gateway::is_loopback;
use crate::memory::DelayQueue;

/// DynamoDB's own limit.
const LARGEST_REQUEST: usize = 16 * 1024 * 1024;
const WAKE: &str = "/wake";

/// Keys as text, each with its delay.
type WakeUps = Vec<(String, Duration)>;

pub(super) fn router(database: &Database, queue: Arc<DelayQueue>) -> Router {
    Router::new()
        .route("/", post(dynamodb).with_state(Turns::new(database)))
        .route(WAKE, post(wake).with_state(queue))
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
}

async fn dynamodb(State(database): State<Arc<Turns>>, headers: HeaderMap, body: Bytes) -> Response {
    let header =
        |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // A web page could reach this port under a name of its own, and read every event.
    if !is_loopback(&format!("http://{}", header(HOST.as_str()))) {
        return (StatusCode::FORBIDDEN, "address the local DynamoDB as 127.0.0.1 or localhost")
            .into_response();
    }
    match database.call(DbCall::parse(header("x-amz-target"), &body)).await {
        DbReply::Answer { status, body } => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            (status, [(CONTENT_TYPE, "application/x-amz-json-1.0")], body).into_response()
        }
        DbReply::Lost => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn wake(State(queue): State<Arc<DelayQueue>>, Json(wake_ups): Json<WakeUps>) -> StatusCode {
    let batch =
        wake_ups.into_iter().map(|(key, delay)| Some(WakeUp { key: key.parse().ok()?, delay }));
    match batch.collect::<Option<Vec<_>>>() {
        Some(batch) if queue.send(&batch).await.is_ok() => StatusCode::NO_CONTENT,
        _ => StatusCode::BAD_REQUEST,
    }
}

/// What a command needs to act on a running `dev`.
pub struct Attached {
    pub endpoints: Endpoints,
    /// As that `dev` read it.
    pub config: Arc<Config>,
    /// Their log discards, and they have no secret variables.
    pub ports: Ports,
    pub vault: Arc<dyn VaultAdmin>,
    pub rust_handlers: Vec<String>,
}

/// Finds the `dev` that runs on `data`.
pub async fn attach(data: &Path) -> Result<Attached, DevError> {
    let running = running_on(data)?;
    let config = Config::parse(&running.config).map_err(|_| DevError::OtherVersion)?;
    let endpoint = &running.endpoints.dynamodb;
    if !is_loopback(endpoint) {
        return Err(DevError::NotRunning(data.to_owned()));
    }
    let dynamodb = aws::dynamodb(&loopback_sdk(endpoint, "us-east-1"));
    let queue = RemoteQueue { url: format!("{endpoint}{WAKE}") };
    Ok(Attached {
        ports: ports(data, dynamodb, Arc::new(queue), Arc::new(Discard)),
        endpoints: running.endpoints,
        config: Arc::new(config.for_dev()),
        vault: folder_vault(data),
        rust_handlers: running.rust_handlers,
    })
}

struct Discard;

impl Log for Discard {
    fn write(&self, _line: &str) {}
}

struct RemoteQueue {
    url: String,
}

#[async_trait]
impl Queue for RemoteQueue {
    async fn send(&self, batch: &[WakeUp]) -> Result<(), Unavailable> {
        let wake_ups: WakeUps =
            batch.iter().map(|wake_up| (wake_up.key.to_string(), wake_up.delay)).collect();
        let body = serde_json::to_vec(&wake_ups).expect("they are plain values");
        let post = async {
            // Plain HTTP needs no roots, and loading them is most of what a client costs.
            let client = aws::http_client()
                .no_proxy()
                .tls_certs_only([])
                .timeout(Duration::from_secs(10))
                .build()?;
            client
                .post(&self.url)
                .header(CONTENT_TYPE, "application/json")
                .body(body)
                .send()
                .await?
                .error_for_status()
        };
        post.await.map(drop).map_err(|error| Unavailable::during("waking `hookhold dev`", &error))
    }
}
