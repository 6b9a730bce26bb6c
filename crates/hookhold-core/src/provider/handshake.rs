//! Requests with which a provider tests an endpoint. They are answered and never stored.

use http::Method;

use super::crypto::{Algorithm, Encoding, Hash, is_same_secret};
use super::document::{Document, form_field};
use super::message::{Message, Part};
use super::verify::Proof;
use super::{Refusal, Reply, Request, headers};
use crate::fingerprint;
use crate::secret::{Keyring, Secret};

/// Unsigned pings are tiny. Nothing longer is read before it is verified.
const MAX_PING_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handshake {
    None,
    StandardWebhooks,
    Slack,
    Zoom,
    Meta,
    Discord,
    WooCommerce,
}

impl Handshake {
    /// Answers what the provider sends without a signature.
    pub fn answer_unsigned(
        self,
        request: &Request<'_>,
        keyring: &Keyring,
    ) -> Option<Result<Reply, Refusal>> {
        let body = &request.body[..];
        let is_ping = match self {
            Self::Meta if request.method == Method::GET => {
                return Some(meta_subscription(request.query.as_bytes(), keyring));
            }
            _ if body.len() > MAX_PING_BYTES => false,
            Self::Slack => {
                !body.starts_with(b"{") && form_field(body, "ssl_check").is_some_and(|it| it == "1")
            }
            Self::WooCommerce => body
                .strip_prefix(b"webhook_id=")
                .is_some_and(|id| id.iter().all(u8::is_ascii_digit)),
            _ => false,
        };
        is_ping.then(|| Ok(Reply::empty(200)))
    }

    /// What [`Handshake::answer`] reads in the payload.
    pub fn paths(self) -> &'static [&'static str] {
        match self {
            Self::Slack => &["type", "challenge"],
            Self::Zoom => &["event", "payload.plainToken"],
            Self::Discord => &["type", "event"],
            _ => &[],
        }
    }

    /// Answers a request that is authentic and fresh.
    pub fn answer(
        self,
        request: &Request<'_>,
        payload: &Document<'_>,
        proof: &Proof<'_>,
    ) -> Option<Reply> {
        match self {
            Self::StandardWebhooks => {
                standard_response(&headers::value(request.headers, "webhook-challenge")?, proof)
            }
            Self::Slack if payload.text("type")? == "url_verification" => {
                Some(echo(&payload.text("challenge")?))
            }
            Self::Zoom if payload.text("event")? == "endpoint.url_validation" => {
                zoom_response(&payload.text("payload.plainToken")?, proof)
            }
            Self::Discord => match (&*payload.text("type")?, payload.raw("event")) {
                ("0", _) => Some(Reply { status: 204, ..Reply::ok("application/json", "") }),
                ("1", None) => Some(Reply::ok("application/json", r#"{"type":1}"#)),
                _ => None,
            },
            _ => None,
        }
    }
}

fn echo(challenge: &str) -> Reply {
    let mut reply = Reply::ok("text/plain; charset=utf-8", challenge);
    reply.headers.push(("x-content-type-options", "nosniff".to_owned()));
    reply
}

/// The key is derived, so the response is no signature of any event.
fn standard_response(challenge: &str, proof: &Proof<'_>) -> Option<Reply> {
    let mut root = proof.key.bytes.clone();
    if proof.signature.algorithm == Algorithm::Ed25519OfDigest {
        // The message of `v2a` opens with the endpoint's id and a dot.
        let Message::Template(parts) = &proof.signature.message else { return None };
        let Part::Text(opening) = parts.first()? else { return None };
        root.push(b'.');
        root.extend(opening.trim_end_matches('.').bytes());
    }
    let key = Hash::Sha256.hmac(&root, &["wev-v1"]);
    let response = Encoding::Base64.encode(&Hash::Sha256.hmac(&key, &[challenge]));
    let headers = vec![("webhook-challenge-response", format!("v1,{response}"))];
    Some(Reply { headers, ..Reply::empty(200) })
}

/// Zoom uses one key for this and for events, so a token that reads like an event is not signed.
fn zoom_response(token: &str, proof: &Proof<'_>) -> Option<Reply> {
    (!token.starts_with("v0:")).then(|| {
        let mac = hex::encode(Hash::Sha256.hmac(&proof.key.bytes, &[token]));
        let body = serde_json::json!({ "plainToken": token, "encryptedToken": mac });
        Reply::ok("application/json", &body.to_string())
    })
}

/// It travels in URLs, so it must be neither the secret nor an HMAC under it.
pub fn meta_verify_token(secret: &Secret) -> String {
    let digest = fingerprint::combine(&[b"hookhold verify token", secret.expose().as_bytes()]);
    hex::encode(&digest.0[..16])
}

fn meta_subscription(query: &[u8], keyring: &Keyring) -> Result<Reply, Refusal> {
    let token = form_field(query, "hub.verify_token").ok_or(Refusal::MissingSignature)?;
    let is_ours = |secret| is_same_secret(token.as_bytes(), meta_verify_token(secret).as_bytes());
    let subscribes = form_field(query, "hub.mode").is_some_and(|mode| mode == "subscribe");
    form_field(query, "hub.challenge")
        .filter(|_| subscribes && keyring.iter().any(is_ours))
        .map(|challenge| echo(&challenge))
        .ok_or(Refusal::BadSignature)
}
