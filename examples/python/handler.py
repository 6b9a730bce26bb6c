"""Grants credits for Stripe's invoice.paid. As a Lambda function, it is `handler.handler`."""

import base64
import json
from typing import Any

CENTS_PER_CREDIT = 10


def handler(request: dict[str, Any], _context: object = None) -> dict[str, Any]:
    """Describes writes and performs none, so being called twice is harmless."""
    body = request["body"] if "body" in request else base64.b64decode(request["body_base64"])
    invoice = json.loads(body)["data"]["object"]
    if invoice["currency"] != "usd":
        return {"review": f"credits have no price in {invoice['currency']}"}
    granted = invoice["amount_paid"] // CENTS_PER_CREDIT
    return {
        # Stripe can report one payment under two event ids.
        "once_per": {"scope": "credit", "key": invoice["id"]},
        "writes": [
            {
                "Update": {
                    "TableName": "accounts",
                    "Key": {"id": {"S": invoice["customer"]}},
                    "UpdateExpression": "ADD credits :credits",
                    "ExpressionAttributeValues": {":credits": {"N": str(granted)}},
                }
            }
        ],
    }
