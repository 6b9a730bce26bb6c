// Serves the handler over HTTP on loopback. A Lambda function needs none of this file.

import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook, WebhookVerificationError } from "standardwebhooks";

import { handler } from "./handler.js";
import type { HandlerRequest, Plan } from "./hookhold.js";

const secret = process.env.HOOKHOLD_SECRET_CREDITS?.trim();
if (!secret) {
  console.error("Set HOOKHOLD_SECRET_CREDITS to the secret that hookhold has for this handler.");
  process.exit(1);
}
const webhook = new Webhook(secret);

async function plan(request: IncomingMessage): Promise<Plan> {
  const verified = webhook.verify(await text(request), request.headers as Record<string, string>);
  return handler(verified as HandlerRequest);
}

const server = createServer(async (request, response) => {
  try {
    const body = JSON.stringify(await plan(request));
    response.writeHead(200, { "content-type": "application/json" }).end(body);
  } catch (error) {
    // hookhold keeps the start of this reply with the event, and asks again later.
    response.writeHead(error instanceof WebhookVerificationError ? 401 : 500).end(String(error));
  }
});
server.listen(Number(process.env.PORT ?? 8788), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
