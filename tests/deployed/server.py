"""ministack, with the additions that the checks need. `emulator.py` starts it.

They reach into ministack's modules, which is why its version is pinned.
"""

import json
import os
import signal
import sys
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Thread
from typing import Any

from ministack import app
from ministack.core import iam_evaluator
from ministack.services import dynamodb, s3
from ministack.services.cloudformation import provisioners


def as_aws_asks(action: str, resource: str) -> tuple[str, str]:
    """Corrects the two questions that ministack puts differently from AWS."""
    if action == "sqs:SendMessageBatch":  # IAM has no such action.
        return "sqs:SendMessage", resource
    if action == "events:DescribeEventBus":  # ministack takes the bus's name for a rule's.
        return action, resource.replace(":rule/default/", ":event-bus/")
    return action, resource


def record_authorizations(file: Path) -> None:
    """One line for each action and resource that IAM is asked about, also within a transaction."""
    enforce = iam_evaluator.enforce
    log = file.open("a", buffering=1)

    def recorded(key: str, action: str, *rest: Any, resource_arn: str = "*", **named: Any) -> Any:
        action, resource = as_aws_asks(action, resource_arn)
        denial = enforce(key, action, *rest, resource_arn=resource, **named)
        call = {"caller": iam_evaluator.caller_arn(), "action": action, "resource": resource}
        log.write(json.dumps(call | {"allowed": denial is None}) + "\n")
        return denial

    iam_evaluator.enforce = recorded


def count_loopback_as_tls() -> None:
    """The bucket's policy denies plain HTTP, which is all that is spoken here."""
    pin = app.pin_request_origin
    app.pin_request_origin = lambda address, _secure: pin(address, True)


def give_apis_reachable_urls() -> None:
    """An API's own host name does not resolve, so the `Url` output gets its path instead."""
    handlers = provisioners._RESOURCE_HANDLERS["AWS::ApiGatewayV2::Api"]

    def with_path(provision: Any) -> Any:
        def provisioned(*args: Any, **named: Any) -> Any:
            api, attributes = provision(*args, **named)
            url = f"{os.environ['AWS_ENDPOINT_URL']}/_aws/execute-api/{api}/$default"
            return api, attributes | {"ApiEndpoint": url}

        return provisioned

    handlers.update({step: with_path(handlers[step]) for step in ("create", "update")})


def create_tables_in_full() -> None:
    """ministack's CloudFormation omits TTL, recovery and index states, and leaves numbers as text."""
    handlers = provisioners._RESOURCE_HANDLERS["AWS::DynamoDB::Table"]
    create = handlers["create"]

    def created(logical_id: str, properties: dict[str, Any], stack: str) -> Any:
        properties = deepcopy(properties)
        for index in properties.get("GlobalSecondaryIndexes", []):
            index["IndexStatus"] = "ACTIVE"
            limits = index.get("OnDemandThroughput", {})
            limits.update({name: int(limit) for name, limit in limits.items()})
        name, attributes = create(logical_id, properties, stack)
        if "TimeToLiveSpecification" in properties:
            dynamodb._update_ttl(properties | {"TableName": name})
        dynamodb._update_continuous_backups(properties | {"TableName": name})
        return name, attributes

    handlers["create"] = created


def backdate_objects_while(flag: Path) -> None:
    """The sweeper leaves an object alone for its first day."""

    def now_iso() -> str:
        now = datetime.now(UTC) - timedelta(days=2 if flag.exists() else 0)
        return now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    s3.now_iso = now_iso


def end_with_parent() -> None:
    """However the parent ends, it closes this pipe. The group that we lead holds the functions."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    folder = Path(sys.argv.pop())
    record_authorizations(folder / "calls.jsonl")
    count_loopback_as_tls()
    give_apis_reachable_urls()
    create_tables_in_full()
    backdate_objects_while(folder / "backdate")
    Thread(target=end_with_parent, daemon=True).start()
    app.main()
