"""A destination whose change to PostgreSQL shares one transaction with its claim."""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import psycopg
from standardwebhooks import Webhook, WebhookVerificationError

CENTS_PER_CREDIT = 10
DATABASE_URL = os.environ.get("DATABASE_URL", "")
SECRET = os.environ.get("HOOKHOLD_SECRET_LEDGER", "").strip()

CLAIM = "INSERT INTO webhook_claims (id) VALUES (%s) ON CONFLICT DO NOTHING"
GRANT = """
    INSERT INTO accounts (id, credits) VALUES (%s, %s)
    ON CONFLICT (id) DO UPDATE SET credits = accounts.credits + excluded.credits
"""


def apply(webhook_id: str, event: dict[str, Any]) -> None:
    """Commits the claim and the credits together, or neither."""
    with psycopg.connect(DATABASE_URL) as transaction:
        # A repeat that arrives meanwhile waits here until the first has committed or rolled back.
        if transaction.execute(CLAIM, [webhook_id]).rowcount == 0:
            return
        invoice = event["data"]["object"]
        granted = invoice["amount_paid"] // CENTS_PER_CREDIT
        transaction.execute(GRANT, [invoice["customer"], granted])


class Consumer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            event = Webhook(SECRET).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        # An exception closes the connection, and hookhold sends the same `webhook-id` again.
        apply(self.headers["webhook-id"], event)
        self.send_response(204)
        self.end_headers()


class Server(HTTPServer):
    request_queue_size = 256  # hookhold sends a whole batch at once.


if __name__ == "__main__":
    if not (DATABASE_URL and SECRET):
        sys.exit("Set DATABASE_URL, and HOOKHOLD_SECRET_LEDGER to this destination's secret.")
    server = Server(("127.0.0.1", int(os.environ.get("PORT", "8788"))), Consumer)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
