import assert from "node:assert/strict";
import { test } from "node:test";

import { handler } from "./handler.js";
import type { HandlerRequest } from "./hookhold.js";

test("a paid invoice grants its credits once", async () => {
  const invoice = { id: "in_1", customer: "cus_1", amount_paid: 5000, currency: "usd" };
  const request = { body: JSON.stringify({ data: { object: invoice } }) } as HandlerRequest;

  const plan = await handler(request);

  assert.deepEqual(plan.once_per, { scope: "credit", key: "in_1" });
  assert.deepEqual(plan.writes, [
    {
      Update: {
        TableName: "accounts",
        Key: { id: { S: "cus_1" } },
        UpdateExpression: "ADD credits :credits",
        ExpressionAttributeValues: { ":credits": { N: "500" } },
      },
    },
  ]);
});
