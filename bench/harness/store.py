"""Real dynoxide on disk, in a process of its own."""

import asyncio
import json
import socket
import subprocess
from collections.abc import AsyncIterator, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, Self

from . import build
from .aws import JSON, Item
from .wire import LOOPBACK, post

TABLE = "inbox"
PROJECTED = ["id", "type", "received", "attempts", "outcome", "cause"]
#: dynoxide wants these to be there, and verifies nothing.
SIGNED = {
    "authorization": "AWS4-HMAC-SHA256 Credential=bench/20270101/us-east-1/dynamodb/aws4_request, "
    "SignedHeaders=host, Signature=0",
    "x-amz-date": "20270101T000000Z",
}


class Client:
    def __init__(self, port: int) -> None:
        self.port, self.url = port, f"http://{LOOPBACK}:{port}"

    async def call(self, operation: str, **request: object) -> Any:
        headers = JSON | SIGNED | {"x-amz-target": f"DynamoDB_20120810.{operation}"}
        reply = await post(self.port, headers, json.dumps(request).encode())
        assert " 200 " in reply.start, reply.body
        return json.loads(reply.body)

    async def pages(self, operation: str, **request: object) -> AsyncIterator[Item]:
        while True:
            page = await self.call(operation, **request)
            for item in page["Items"]:
                yield item
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    async def fill(self, table: str, items: Iterable[Item]) -> None:
        puts = ({"PutRequest": {"Item": item}} for item in items)
        while batch := list(islice(puts, 25)):
            await self.call("BatchWriteItem", RequestItems={table: batch})


class Store(Client):
    def __init__(self, file: Path) -> None:
        with socket.create_server((LOOPBACK, 0)) as free:
            super().__init__(free.getsockname()[1])
        self.file = file

    async def __aenter__(self) -> Self:
        await self.start()
        projection = {"ProjectionType": "INCLUDE", "NonKeyAttributes": PROJECTED}
        index = {"IndexName": "work", "KeySchema": keys("ipk", "isk"), "Projection": projection}
        await self.create(TABLE, "pk", "sk", "ipk", "isk", GlobalSecondaryIndexes=[index])
        await self.create("counters", "id")
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()

    async def create(self, table: str, *names: str, **more: object) -> None:
        await self.call(
            "CreateTable",
            TableName=table,
            BillingMode="PAY_PER_REQUEST",
            KeySchema=keys(*names),
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in names],
            **more,
        )

    def spawn(self) -> None:
        tool = build.binary("bench-tool")
        self.process = subprocess.Popen([tool, "store", self.file, str(self.port)])

    async def start(self) -> None:
        self.spawn()
        while self.process.poll() is None:
            try:
                await self.call("ListTables")
                return
            except (OSError, EOFError):
                await asyncio.sleep(0.01)
        raise RuntimeError("the store did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def keys(*names: str) -> list[Item]:
    roles = zip(names, ["HASH", "RANGE"], strict=False)
    return [{"AttributeName": name, "KeyType": role} for name, role in roles]


def copies(receipt: Item, numbers: range, state: str = "accepted") -> Iterable[Item]:
    """Overdue or completed copies of a receipt, spread over eight shards."""
    source = receipt["pk"]["S"].partition(":")[0]
    for number in numbers:
        at = int(receipt["received"]["N"]) - 3_600_000 + number
        item = receipt | {
            "pk": {"S": f"{source}:{number}"},
            "id": {"S": str(number)},
            "ipk": {"S": f"event#{state}#{number % 8}"},
            "isk": {"S": f"{source}/#{at:013}"},
            "received": {"N": str(at)},
            "state": {"S": state},
        }
        yield item if state == "completed" else item | {"due": {"N": str(at)}}
