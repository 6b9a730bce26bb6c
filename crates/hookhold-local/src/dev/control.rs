//! The port that commands and the user's own programs reach: DynamoDB's API, and the queue.
//!
//! It is apart from the ingress's port, which a tunnel may open to the world.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use hookhold::host::{Queue, WakeUp};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};

use crate::database::{Database, DbCall, DbReply, Hook, Turns};
use crate::loopback::is_loopback;
use crate::queue::DelayQueue;

/// DynamoDB's own limit.
const LARGEST_REQUEST: usize = 16 * 1024 * 1024;
pub(super) const WAKE: &str = "/wake";

/// Keys as text, each with its delay.
pub(super) type WakeUps = Vec<(String, Duration)>;

pub(super) fn router(database: &Database, queue: Arc<DelayQueue>) -> Router {
    Router::new()
        .route("/", post(dynamodb).with_state(Turns::new(database)))
        .route(WAKE, post(wake).with_state(queue))
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
        .layer(middleware::from_fn(refuse_other_hosts))
}

/// A web page could reach this port under a name of its own, and read every event. Under ours it
/// cannot send the headers that the routes need, since no reply allows another origin.
async fn refuse_other_hosts(request: Request, next: Next) -> Response {
    if is_loopback(&format!("http://{}", header(request.headers(), "host"))) {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "address the local DynamoDB as 127.0.0.1 or localhost").into_response()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn dynamodb(State(database): State<Arc<Turns>>, headers: HeaderMap, body: Bytes) -> Response {
    match database.call(DbCall::parse(header(&headers, "x-amz-target"), &body)).await {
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
