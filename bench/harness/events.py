"""What Lambda hands to the functions."""

import base64
import hmac
import json
import random
import uuid
from collections.abc import Iterable
from functools import cache
from typing import Any

from . import build

SECRET = "made-up secret of the benchmark"
#: The secret of destinations and remote handlers.
SIGNING_KEY = "whsec_" + base64.b64encode(SECRET.encode()).decode()


@cache
def examples() -> list[tuple[str, dict[str, Any]]]:
    """Each GitHub payload of @octokit/webhooks-examples, with its type."""
    index = build.NODE / "node_modules/@octokit/webhooks-examples/api.github.com/index.json"
    kinds = json.loads(index.read_bytes())
    return [(kind["name"], example) for kind in kinds for example in kind["examples"]]


def minified(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def example(number: int, counter: str) -> str:
    """A GitHub payload that names the counter which the benchmark's handler raises."""
    return minified(examples()[number % len(examples())][1] | {"counter": counter})


def noise(size: int) -> str:
    """As hard to compress as text can be."""
    return base64.urlsafe_b64encode(random.Random(size).randbytes(size)).decode()[:size]


def padded(size: int, counter: str = "padded") -> str:
    """`size` bytes of JSON, nearly all of it noise."""
    start = f'{{"counter":"{counter}","pad":"'
    return start + noise(size - len(start) - 2) + '"}'


def gateway(source: str, headers: dict[str, str], body: str) -> bytes:
    path = f"/hooks/{source}"
    http = {"method": "POST", "path": path, "protocol": "HTTP/1.1", "sourceIp": "192.0.2.1"}
    context = {
        "accountId": "123456789012",
        "apiId": "bench",
        "domainName": "inbox.example",
        "domainPrefix": "inbox",
        "http": http | {"userAgent": "GitHub-Hookshot/044aadd"},
        "requestId": "JKJaXmPLvHcESHA=",
        "routeKey": "POST /hooks/{source}",
        "stage": "$default",
        "time": "01/Jan/2027:00:00:00 +0000",
        "timeEpoch": 1798761600000,
    }
    added = {
        "accept": "*/*",
        "content-length": str(len(body)),
        "host": "inbox.example",
        "x-amzn-trace-id": "Root=1-5e6722a7-cc56xmpl46db7ae02d4da47e",
        "x-forwarded-for": "192.0.2.1",
        "x-forwarded-port": "443",
        "x-forwarded-proto": "https",
    }
    event = {
        "version": "2.0",
        "routeKey": context["routeKey"],
        "rawPath": path,
        "rawQueryString": "",
        "headers": added | headers,
        "requestContext": context,
        "pathParameters": {"source": source},
        "body": body,
        "isBase64Encoded": False,
    }
    return minified(event).encode()


def signature(text: str) -> str:
    return hmac.new(SECRET.encode(), text.encode(), "sha256").hexdigest()


def github_headers(body: str, id: str = "", kind: str = "push") -> dict[str, str]:
    return {
        "content-type": "application/json",
        "user-agent": "GitHub-Hookshot/044aadd",
        "x-github-delivery": id or str(uuid.uuid4()),
        "x-github-event": kind,
        "x-github-hook-id": "292430182",
        "x-github-hook-installation-target-id": "79929171",
        "x-github-hook-installation-target-type": "repository",
        "x-hub-signature-256": f"sha256={signature(body)}",
    }


def github(source: str, body: str, id: str = "", kind: str = "push") -> bytes:
    return gateway(source, github_headers(body, id, kind), body)


def provider_batch(size: int, prefix: str = "") -> bytes:
    """A request for the source `batches` with `size` tiny events."""
    body = minified([{"id": f"{prefix}{number}"} for number in range(size)])
    return gateway("batches", {"x-signature": signature(body)}, body)


def stream(keys: Iterable[str]) -> bytes:
    """Each record's sequence number is its key, so that a failure names it."""

    def record(key: str) -> dict[str, Any]:
        event, _, delivery = key.partition("/d")
        item = {"pk": {"S": event}, "sk": {"S": f"delivery#{delivery}" if delivery else "event"}}
        return {"eventName": "INSERT", "dynamodb": {"Keys": item, "SequenceNumber": key}}

    return minified({"Records": [record(key) for key in keys]}).encode()


def queue(messages: Iterable[tuple[str, str]]) -> bytes:
    return minified(
        {"Records": [{"messageId": id, "body": body} for id, body in messages]}
    ).encode()
