"""Playing a provider. The signatures are made here, apart from hookhold's own code."""

import base64
import hmac
import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()


def noise(size: int) -> str:
    """Text that hardly compresses, so that a body with 50 kB of it goes to the bucket."""
    return secrets.token_urlsafe(size)[:size]


def standard_signature(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


@dataclass(frozen=True)
class Event:
    type: str
    content: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: new_id("evt"))
    # A source, or `source/tenant`.
    to: str = "shop"

    @property
    def key(self) -> str:
        return f"{self.to.replace('/', ':')}:{self.id}"

    @property
    def body(self) -> bytes:
        event = {"id": self.id, "type": self.type, **self.content}
        return json.dumps(event, ensure_ascii=False).encode()

    def headers(self, secret: str) -> dict[str, str]:
        now = str(int(time.time()))
        if self.to == "stripe":
            digest = hmac.digest(secret.encode(), f"{now}.".encode() + self.body, "sha256")
            return {"stripe-signature": f"t={now},v1={digest.hex()}"}
        signature = standard_signature(secret, self.id, now, self.body)
        return {"webhook-id": self.id, "webhook-timestamp": now, "webhook-signature": signature}


def invoice_paid(customer: str, cents: int, invoice: str | None = None, **more: Any) -> Event:
    """What the example's Rust handler turns into a credit for every 10 cents."""
    paid = {"id": invoice or new_id("in"), "customer": customer, "amount_paid": cents}
    content = {"created": 1_790_000_000, "data": {"object": paid | {"currency": "usd"} | more}}
    return Event("invoice.paid", content, to="stripe")
