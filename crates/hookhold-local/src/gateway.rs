//! What API Gateway's HTTP API makes of a request.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hookhold::host::GatewayRequest;
use http::{HeaderMap, Method, Uri};
use serde_json::json;

/// The event in payload format 2.0, decoded as the function's runtime decodes it.
pub fn gateway_event(
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: &[u8],
) -> GatewayRequest {
    let mut joined = join(headers);
    let host = uri
        .authority()
        .map(ToString::to_string)
        .or_else(|| joined.get("host").cloned())
        .unwrap_or_default();
    joined.insert("host", host.clone());
    // A tunnel in front of `dev` says how the provider reached it.
    joined
        .entry("x-forwarded-proto")
        .or_insert_with(|| uri.scheme_str().unwrap_or("http").to_owned());
    // The gateway would damage text that is not UTF-8. Here such a body travels as binary.
    let text = std::str::from_utf8(body)
        .ok()
        .filter(|_| joined.get("content-type").is_some_and(|kind| is_text(kind)));
    let event = json!({
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": uri.path(),
        "rawQueryString": uri.query().unwrap_or_default(),
        "headers": joined,
        "requestContext": {
            "domainName": host,
            "http": { "method": method.as_str(), "path": uri.path(), "protocol": "HTTP/1.1", "sourceIp": "127.0.0.1" },
            "stage": "$default",
            "timeEpoch": 0,
        },
        "isBase64Encoded": text.is_none() && !body.is_empty(),
    });
    let mut event: GatewayRequest =
        serde_json::from_value(event).expect("the parts of a request make an event");
    event.body = (!body.is_empty())
        .then(|| text.map_or_else(|| BASE64_STANDARD.encode(body), str::to_owned));
    event
}

fn join(headers: &HeaderMap) -> BTreeMap<&str, String> {
    let joined = |name| {
        let values =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(",")
    };
    headers.keys().map(|name| (name.as_str(), joined(name))).collect()
}

/// Forms are not among them.
fn is_text(content_type: &str) -> bool {
    const TEXT: [&str; 4] =
        ["text/", "application/json", "application/xml", "application/javascript"];
    let content_type = content_type.to_ascii_lowercase();
    TEXT.iter().any(|text| content_type.starts_with(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(headers: &[(&'static str, &str)], body: &[u8]) -> GatewayRequest {
        let headers = headers
            .iter()
            .map(|&(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
        gateway_event(&Method::POST, &Uri::from_static("/hooks/a?x=%20"), &headers.collect(), body)
    }

    #[test]
    fn only_valid_text_travels_as_text() {
        let cases: [(&str, &[u8], bool); 4] = [
            ("Application/JSON; charset=utf-8", b"{}", false),
            ("application/json", b"\xff", true),
            ("application/x-www-form-urlencoded", b"a=1", true),
            ("application/octet-stream", b"", false),
        ];
        for (kind, body, in_base64) in cases {
            assert_eq!(
                event(&[("content-type", kind)], body).is_base64_encoded,
                in_base64,
                "{kind}"
            );
        }
    }

    #[test]
    fn repeated_headers_are_joined_and_the_query_stays_raw() {
        let event = event(&[("x-n", "1"), ("x-n", "2")], b"");
        assert_eq!(event.headers["x-n"], "1,2");
        assert_eq!(event.raw_query_string.as_deref(), Some("x=%20"));
    }
}
