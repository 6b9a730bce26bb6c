// Grants credits for Stripe's invoice.paid. As a Lambda function, its handler is `handler.handler`.

import { bodyOf, type HandlerRequest, type Plan } from "./hookhold.js";

const CENTS_PER_CREDIT = 10;

interface Invoice {
  id: string;
  customer: string;
  amount_paid: number;
  currency: string;
}

/** It describes writes and performs none, so being called twice is harmless. */
export async function handler(request: HandlerRequest): Promise<Plan> {
  const invoice: Invoice = JSON.parse(bodyOf(request)).data.object;
  if (invoice.currency !== "usd") {
    return { review: `credits have no price in ${invoice.currency}` };
  }
  const credits = Math.floor(invoice.amount_paid / CENTS_PER_CREDIT);
  return {
    // Stripe can report one payment under two event ids.
    once_per: { scope: "credit", key: invoice.id },
    writes: [
      {
        Update: {
          TableName: "accounts",
          Key: { id: { S: invoice.customer } },
          UpdateExpression: "ADD credits :credits",
          ExpressionAttributeValues: { ":credits": { N: String(credits) } },
        },
      },
    ],
  };
}
