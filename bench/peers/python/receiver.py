"""A put under Powertools' idempotency, behind the least that a Lambda runtime must do."""

import hmac
import json
import os
import time
from http.client import HTTPConnection
from typing import Any

import boto3
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

client = boto3.client("dynamodb")
config = IdempotencyConfig(event_key_jmespath="id")
records = DynamoDBPersistenceLayer(table_name="idempotency", boto3_client=client)


@idempotent_function(data_keyword_argument="event", config=config, persistence_store=records)  # type: ignore[untyped-decorator]
def store(event: dict[str, str]) -> None:
    item = {name: {"S": value} for name, value in event.items()}
    client.put_item(TableName=os.environ["TABLE"], Item=item)


def receive(request: dict[str, Any]) -> int:
    headers, body = request["headers"], request["body"]
    mac = hmac.new(os.environ["SECRET"].encode(), body.encode(), "sha256").hexdigest()
    if not hmac.compare_digest(f"sha256={mac}", headers.get("x-hub-signature-256", "")):
        return 401
    store(
        event={"id": headers["x-github-delivery"], "type": headers["x-github-event"], "body": body}
    )
    return 202


class Context:
    def __init__(self, deadline_ms: str) -> None:
        self.deadline_ms = int(deadline_ms)

    def get_remaining_time_in_millis(self) -> int:
        return self.deadline_ms - int(time.time() * 1000)


runtime = HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
while True:
    runtime.request("GET", "/2018-06-01/runtime/invocation/next")
    invocation = runtime.getresponse()
    config.register_lambda_context(Context(invocation.headers["lambda-runtime-deadline-ms"]))
    reply = json.dumps({"statusCode": receive(json.load(invocation))}).encode()
    name = invocation.headers["lambda-runtime-aws-request-id"]
    runtime.request("POST", f"/2018-06-01/runtime/invocation/{name}/response", reply)
    runtime.getresponse().read()
