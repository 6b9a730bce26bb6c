"""The four functions and real dynoxide, killed at random while events arrive."""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter
from dataclasses import replace
from itertools import product

from . import events
from .aws import Aws, Item
from .function import Died, Function, Program
from .rig import Rig, table
from .store import TABLE, Store

EVENTS = 20_000
DUPLICATES = 0.2
FORWARDED_EVERY = 10
TROUBLE = {2_001: "exhaust_memory", 4_001: "never_return"}
FUNCTION_KILLS, STORE_KILLS = 250, 25
#: Leases last 30 s past the deadline, so a short one keeps the run short.
TIMEOUT, SWEEP_EVERY, GIVE_UP_AFTER = 12, 20, 1800
CAP = 256
OPEN = ("accepted", "processing")
CONFIG = """
[destinations.target]
http = "{url}/to/target"
idempotent = true
timeout = "3s"

[destinations.once]
http = "{url}/to/once"
idempotent = false
timeout = "3s"

[[routes]]
source = "counted"
types = ["forwarded"]
to = ["target", "once"]
"""


class Mapping:
    """An event source mapping. What fails three times is dropped, and left to the sweeper."""

    def __init__(self, program: Program, instances: int, *, is_stream: bool) -> None:
        self.functions = [Function(program) for _ in range(instances)]
        self.keys: asyncio.Queue[str] = asyncio.Queue()
        self.is_stream = is_stream
        self.deliveries: Mapping | None = None

    async def poll(self, function: Function) -> None:
        while True:
            batch = [await self.keys.get()]
            await asyncio.sleep(0.25 if self.is_stream else 0)
            while len(batch) < (100 if self.is_stream else 10) and not self.keys.empty():
                batch.append(self.keys.get_nowait())
            await self.deliver(function, batch, retries=2 if self.is_stream else 0)
            if self.deliveries:
                for key in batch:
                    if int(key.partition(":")[2]) % FORWARDED_EVERY == 0:
                        self.deliveries.keys.put_nowait(f"{key}/d1.0")
                        self.deliveries.keys.put_nowait(f"{key}/d1.1")

    async def deliver(self, function: Function, batch: list[str], retries: int) -> None:
        event = events.stream(batch) if self.is_stream else events.queue((it, it) for it in batch)
        try:
            failures = (await function.invoke(event))["batchItemFailures"]
            again = [[failure["itemIdentifier"] for failure in failures]]
        except Died:
            again = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        for part in again if retries else []:
            if part:
                await self.deliver(function, part, retries - 1)


class Trial:
    def __init__(self, aws: Aws, store: Store, programs: dict[str, Program]) -> None:
        self.aws, self.store, self.random = aws, store, random.Random(1)
        self.ingresses = [Function(programs["hookhold-ingress"]) for _ in range(4)]
        self.sweeper = Function(programs["hookhold-sweeper"])
        self.streams, self.queues = (
            [
                Mapping(programs[name], 2, is_stream=is_stream)
                for name in ("bench-processor", "hookhold-dispatcher")
            ]
            for is_stream in (True, False)
        )
        self.streams[0].deliveries = self.queues[0].deliveries = self.streams[1]
        self.roles = {
            "ingress": self.ingresses,
            "processor": self.streams[0].functions + self.queues[0].functions,
            "dispatcher": self.streams[1].functions + self.queues[1].functions,
            "sweeper": [self.sweeper],
        }
        numbers = list(range(EVENTS))
        repeats = self.random.sample(numbers, int(EVENTS * DUPLICATES))
        # A repeat follows its original closely, so that the two often race.
        self.unsent = sorted(numbers + repeats, key=lambda it: -it - self.random.randrange(20))
        self.replies: Counter[str] = Counter()
        self.kills: Counter[str] = Counter()
        aws.on_wake_up = self.wake_up

    def wake_up(self, key: str, delay: int) -> None:
        asyncio.get_running_loop().call_later(delay, self.queues["/d" in key].keys.put_nowait, key)

    async def provide(self, ingress: Function) -> None:
        """Sends each request until it is acknowledged, and never again."""
        while self.unsent:
            number = self.unsent.pop()
            body = events.minified({"counter": str(number), "trouble": TROUBLE.get(number)})
            kind = "kept" if number % FORWARDED_EVERY else "forwarded"
            request, result = events.github("counted", body, str(number), kind), ""
            while result not in ("accepted", "duplicate"):
                try:
                    result = json.loads((await ingress.invoke(request))["body"])["result"]
                except Died:
                    result = "no reply"
                self.replies[result] += 1
                assert result != "conflict"
            # An event whose first reply was lost gets no stream record at all.
            if result == "accepted":
                self.streams[0].keys.put_nowait(f"counted:{number}")

    async def sweep(self) -> None:
        while True:
            with contextlib.suppress(Died):
                await self.sweeper.invoke(b"{}")
            await asyncio.sleep(SWEEP_EVERY)

    async def kill(self) -> None:
        """Spreads the kills evenly over the requests. Only a function at work is killed."""
        victims = ["function"] * FUNCTION_KILLS + ["store"] * STORE_KILLS
        self.random.shuffle(victims)
        step = len(self.unsent) // (len(victims) + 10)
        for left, victim in zip(range(len(self.unsent) - step, 0, -step), victims, strict=False):
            while len(self.unsent) > left:
                await asyncio.sleep(0.003)
            if victim == "store":
                self.store.kill()
                self.kills["store"] += 1
                await self.store.start()
            else:
                await self.kill_function(self.random.choice(["ingress", "processor", "dispatcher"]))

    async def kill_function(self, role: str) -> None:
        """The sweeper is seldom at work, so it goes first."""
        for _ in range(500):
            for name in ("sweeper", role):
                if busy := [it for it in self.roles[name] if it.busy]:
                    victim = self.random.choice(busy)
                    await asyncio.sleep(self.random.random() * victim.seconds % 0.02)
                    if victim.busy:
                        victim.kill()
                        self.kills[name] += 1
                        return
            await asyncio.sleep(0.002)

    async def is_at_work(self) -> bool:
        """The troublemakers never finish. It is enough that they wait, with their cause on record."""
        troublemakers = {f"counted:{number}" for number in TROUBLE}
        for kind, state, shard in product(("event", "delivery"), OPEN, range(8)):
            async for entry in self.store.pages(
                "Query",
                TableName=TABLE,
                IndexName="work",
                KeyConditionExpression="ipk = :ipk",
                ExpressionAttributeValues={":ipk": {"S": f"{kind}#{state}#{shard}"}},
            ):
                waits = state == "accepted" and "cause" in entry
                if not (waits and entry["pk"]["S"] in troublemakers):
                    return True
        return False

    async def play(self) -> None:
        async with asyncio.timeout(GIVE_UP_AFTER), asyncio.TaskGroup() as group:
            mappings = self.streams + self.queues
            loops = [group.create_task(it.poll(each)) for it in mappings for each in it.functions]
            loops.append(group.create_task(self.sweep()))
            await asyncio.gather(self.kill(), *map(self.provide, self.ingresses))
            while await self.is_at_work():
                await asyncio.sleep(3)
            for loop in loops:
                loop.cancel()


async def check(store: Store, aws: Aws) -> list[list[object]]:
    """Holds the tables and the destinations against what was sent."""
    counters = store.pages("Scan", TableName="counters")
    counts = {int(it["id"]["S"]): int(it["events"]["N"]) async for it in counters}
    assert counts == {number: 1 for number in range(EVENTS) if number not in TROUBLE}
    items = [item async for item in store.pages("Scan", TableName=TABLE)]
    receipts = {int(it["id"]["S"]): it for it in items if it["sk"]["S"] == "event"}
    assert len(receipts) == EVENTS
    assert {it for it, row in receipts.items() if state(row) != "completed"} == set(TROUBLE)
    assert sum(item["sk"]["S"] == "event#claim" for item in items) == len(counts)
    rows: list[list[object]] = [["Events applied exactly once", len(counts)]]
    for number, trouble in TROUBLE.items():
        row = receipts[number]
        facts = f"{state(row)}, {row['attempts']['N']} attempts, {row.get('cause', {}).get('S')}"
        rows.append([f"The event that asks to `{trouble}`", facts])
    for name, received in aws.received.items():
        sent = {it["id"]["S"]: state(it) for it in items if it.get("destination") == {"S": name}}
        states = Counter(sent.values())
        assert len(sent) == EVENTS // FORWARDED_EVERY and set(received) <= set(sent)
        assert all(id in received for id in sent if sent[id] == "completed")
        repeats = received.total() - len(received)
        assert (repeats if name == "once" else states["needs_review"]) == 0
        rows.append([f"Deliveries to `{name}`", f"{dict(states)}, {repeats} repeats"])
    assert len(aws.received) == 2
    return rows


def state(item: Item) -> str:
    return str(item["state"]["S"])


async def run(rig: Rig) -> None:
    aws, began = Aws(delay=0.005), time.perf_counter()
    server = await rig.serve(aws)
    config = CONFIG.format(url=server.url)
    names = ["hookhold-ingress", "bench-processor", "hookhold-dispatcher", "hookhold-sweeper"]
    async with Store(rig.folder / "killed.db") as store, contextlib.AsyncExitStack() as stack:
        programs = {
            name: rig.hookhold(name, server, config, AWS_ENDPOINT_URL_DYNAMODB=store.url)
            for name in names
        }
        for name in names[1:3]:
            programs[name] = replace(programs[name], timeout=TIMEOUT, cap=CAP)
        trial = Trial(aws, store, programs)
        for functions in trial.roles.values():
            for function in functions:
                stack.callback(function.kill)
        await trial.play()
        rows: list[list[object]] = [
            ["Replies", dict(trial.replies)],
            ["Kills", dict(trial.kills)],
            ["Processors killed at the cap", sum(it.over_cap for it in trial.roles["processor"])],
            *await check(store, aws),
            ["Seconds", time.perf_counter() - began],
        ]
    table("Killed processes", "What | Count", rows)
