"""Serves the handler over HTTP on loopback. A Lambda function needs none of this file."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

from handler import handler

SECRET = os.environ.get("HOOKHOLD_SECRET_CREDITS", "").strip()


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            plan = handler(Webhook(SECRET).verify(body, dict(self.headers)))
        except WebhookVerificationError as error:
            self.reply(401, {"error": str(error)})
        except Exception as error:
            # hookhold keeps the start of this reply with the event, and asks again later.
            self.reply(500, {"error": repr(error)})
            raise
        else:
            self.reply(200, plan)

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256  # hookhold asks about a whole batch at once.


if __name__ == "__main__":
    if not SECRET:
        sys.exit("Set HOOKHOLD_SECRET_CREDITS to the secret that hookhold has for this handler.")
    server = Server(("127.0.0.1", int(os.environ.get("PORT", "8788"))), Endpoint)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
