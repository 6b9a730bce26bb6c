"""A stand-in for every service that the functions call. It checks no condition and no signature."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from .wire import Message, Reply

Item = dict[str, Any]
JSON = {"content-type": "application/x-amz-json-1.0"}
CANCELLED = "com.amazonaws.dynamodb.v20120810#TransactionCanceledException"


def reply(body: object, status: int = 200) -> Reply:
    return Reply(json.dumps(body).encode(), status, JSON)


class Aws:
    """With `remembers`, DynamoDB gives back what was put. Without, it says yes and reads nothing."""

    def __init__(self, *, remembers: bool = False, delay: float = 0) -> None:
        self.remembers, self.delay = remembers, delay
        self.calls: Counter[str] = Counter()
        self.items: dict[str, dict[str, Item]] = defaultdict(dict)
        self.counters: Counter[str] = Counter()
        self.objects: dict[str, bytes] = {}
        #: For each path under /to/, how often each `webhook-id` came.
        self.received: dict[str, Counter[str]] = defaultdict(Counter)
        self.on_wake_up: Callable[[str, int], object] = lambda key, delay: None
        self.secret = ""
        self.secret_sent_at = 0.0
        self.in_transaction: set[str] = set()

    async def answer(self, request: Message) -> Reply:
        operation = request.headers.get("x-amz-target", "").rpartition(".")[2]
        self.calls[operation or request.start.split()[0]] += 1
        if operation == "TransactWriteItems":
            return await self.transact(json.loads(request.body)["TransactItems"])
        if self.delay:
            await asyncio.sleep(self.delay)
        if not operation:
            return self.by_path(request)
        if operation in ("PutItem", "UpdateItem", "Query") and not self.remembers:
            return Reply(headers=JSON)
        return reply(self.perform(operation, json.loads(request.body)))

    def perform(self, operation: str, call: Item) -> Item:
        match operation:
            case "PutItem" | "UpdateItem":
                self.write(call)
            case "Query":
                values = call["ExpressionAttributeValues"]
                rows = self.items.get(values[":pk"]["S"], {}).items()
                return {"Items": [item for sk, item in rows if sk.startswith(values[":sk"]["S"])]}
            case "GetSecretValue":
                self.secret_sent_at = time.perf_counter()
                return {"SecretString": self.secret}
            case "SendMessageBatch":
                for entry in call["Entries"]:
                    self.on_wake_up(entry["MessageBody"], entry["DelaySeconds"])
                return {"Successful": [], "Failed": []}
            case "PutEvents":
                return {"Entries": [{"EventId": "1"}]}
        return {}

    def write(self, action: Item) -> None:
        if action["TableName"] == "counters":
            (amount,) = action["ExpressionAttributeValues"].values()
            self.counters[action["Key"]["id"]["S"]] += int(amount["N"])
        elif "pk" in (item := action.get("Item", {})):
            self.items[item["pk"]["S"]][item["sk"]["S"]] = item

    async def transact(self, writes: list[Item]) -> Reply:
        """A transaction holds its counters for the whole delay, and one that meets it is cancelled."""
        actions = [action for write in writes for action in write.values()]
        counters = [action.get("Key", {}).get("id", {}).get("S") for action in actions]
        met = [counter in self.in_transaction for counter in counters]
        if any(met):
            self.calls["cancelled"] += 1
            await asyncio.sleep(self.delay)
            reasons = [{"Code": "TransactionConflict" if it else "None"} for it in met]
            return reply({"__type": CANCELLED, "CancellationReasons": reasons}, 400)
        held = set(filter(None, counters))
        self.in_transaction |= held
        await asyncio.sleep(self.delay)
        self.in_transaction -= held
        for action in actions:
            self.write(action)
        return reply({})

    def by_path(self, request: Message) -> Reply:
        method, target, _ = request.start.split()
        path, _, query = target.partition("?")
        if path.startswith("/to/"):
            self.received[path.removeprefix("/to/")][request.headers.get("webhook-id", "")] += 1
        elif method == "POST":  # A remote handler, or a Lambda destination.
            return reply({"writes": [count(json.loads(request.body))]})
        elif method == "PUT":
            self.objects[path] = request.body if self.remembers else b""
        elif "list-type" in query:
            return Reply(b"<ListBucketResult></ListBucketResult>")
        elif method == "GET":
            return Reply(self.objects[path])
        return Reply(b"")

    def states(self, sort_key: str) -> Counter[str]:
        rows = (rows[sort_key] for rows in self.items.values() if sort_key in rows)
        return Counter(row["state"]["S"] for row in rows)


def count(event: Item) -> Item:
    update = {
        "TableName": "counters",
        "Key": {"id": {"S": event["id"]}},
        "UpdateExpression": "ADD events :one",
        "ExpressionAttributeValues": {":one": {"N": "1"}},
    }
    return {"Update": update}
