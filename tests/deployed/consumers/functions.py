"""A remote handler and a Lambda destination. Each does what the event's body tells it to."""

import json
import os
from typing import Any

import boto3


def plan(request: dict[str, Any], _context: object = None) -> Any:
    """Answers attempt number n with the body's nth plan, and later ones with its last."""
    plans = json.loads(request["body"])["plans"]
    return plans[min(request["attempt"], len(plans)) - 1]


def consume(envelope: dict[str, Any], _context: object = None) -> None:
    """Counts its calls in the ledger, and fails as many as the body's `failures`."""
    counted = boto3.client("dynamodb").update_item(
        TableName=os.environ["LEDGER"],
        Key={"id": {"S": envelope["event"]}},
        UpdateExpression="ADD calls :one SET envelope = :envelope",
        ExpressionAttributeValues={":one": {"N": "1"}, ":envelope": {"S": json.dumps(envelope)}},
        ReturnValues="ALL_NEW",
    )
    if int(counted["Attributes"]["calls"]["N"]) <= envelope["body"].get("failures", 0):
        raise RuntimeError("told to fail")
