"""The processor and the dispatcher against Powertools' batch processor, with slow calls."""

import asyncio
import contextlib
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import product
from statistics import median

from . import build, events
from .aws import Aws
from .function import Function, Program
from .rig import Rig, key_of, table
from .wire import Server

DELAY = 0.005
BATCH = 100
ROUNDS = 7
#: The batches grow, so that the stand-in need not make a hundred handshakes at once.
WARM_UP = [20, 40, 60, 80, 100, 100]
FULL = WARM_UP + [BATCH] * ROUNDS


def on_its_own_item(number: int) -> str:
    return events.example(number, str(number))


def on_one_item(number: int) -> str:
    return events.example(number, "hot")


def large(number: int) -> str:
    return events.padded(1 << 20, str(number))


@dataclass
class Case:
    program: Program
    #: Stores a batch of bodies, and gives the event that sets the function to work on it.
    prepare: Callable[[list[str]], Awaitable[bytes]]
    #: The call that each event must cause exactly once.
    effect: str
    #: Makes the body of the event with a given number.
    body: Callable[[int], str] = on_its_own_item


class Workshop:
    def __init__(self, rig: Rig, aws: Aws, server: Server, stack: contextlib.AsyncExitStack):
        self.rig, self.aws, self.server, self.stack = rig, aws, server, stack
        self.ingress = self.started(rig.hookhold("hookhold-ingress", server))

    def started(self, program: Program) -> Function:
        function = Function(program)
        self.stack.callback(function.kill)
        return function

    async def accept(self, source: str, bodies: list[str]) -> list[str]:
        return [key_of(await self.ingress.invoke(events.github(source, it))) for it in bodies]

    def processor(self, source: str = "counted", config: str = "") -> Case:
        async def prepare(bodies: list[str]) -> bytes:
            return events.stream(await self.accept(source, bodies))

        program = self.rig.hookhold("bench-processor", self.server, config)
        return Case(program, prepare, "counter")

    def remote(self, endpoint: str) -> Case:
        config = f'[handlers.target]\n{endpoint}\ntables = ["counters"]\n'
        return self.processor("github", config + ROUTE)

    def dispatcher(self, endpoint: str, effect: str, idempotent: str = "true") -> Case:
        config = f"[destinations.target]\n{endpoint}\nidempotent = {idempotent}\n{ROUTE}"
        processor = self.started(self.rig.hookhold("bench-processor", self.server, config))

        async def prepare(bodies: list[str]) -> bytes:
            keys = await self.accept("github", bodies)
            await processor.invoke(events.stream(keys))
            return events.stream(f"{key}/d1.0" for key in keys)

        return Case(self.rig.hookhold("hookhold-dispatcher", self.server, config), prepare, effect)

    def powertools(self, parallel: str, forward_to: str = "") -> Case:
        async def prepare(bodies: list[str]) -> bytes:
            return events.queue((str(uuid.uuid4()), body) for body in bodies)

        command = build.node("batch")
        program = self.rig.peer(command, self.server, PARALLEL=parallel, FORWARD_TO=forward_to)
        return Case(program, prepare, "POST" if forward_to else "counter")

    async def measure(self, case: Case, function: Function, numbers: range) -> list[float]:
        """Events a second, CPU for each event and calls for each event, of one checked batch."""
        aws, size = self.aws, len(numbers)
        aws.delay = 0
        aws.items.clear()
        aws.objects.clear()
        bodies = [case.body(it) for it in numbers]
        event = await case.prepare(bodies)
        aws.delay = DELAY
        aws.calls.clear()
        aws.counters.clear()
        before = function.cpu() if function.process else 0
        reply = await function.invoke(event)
        assert reply == {"batchItemFailures": []}, (function.program.log, reply)
        effects = aws.counters.total() if case.effect == "counter" else aws.calls[case.effect]
        assert effects == size, (effects, aws.calls)
        assert set(aws.states("event") + aws.states("delivery#1.0")) <= {"completed"}
        cpu = (function.cpu() - before) * 1000
        return [size / function.seconds, cpu / size, aws.calls.total() / size]

    async def take_turns(self, cases: dict[str, Case], batches: list[int]) -> list[list[object]]:
        functions = {name: self.started(case.program) for name, case in cases.items()}
        samples = defaultdict(list)
        for round, size in enumerate(batches):
            numbers = range(round * BATCH, round * BATCH + size)
            for name, case in cases.items():
                samples[name].append(await self.measure(case, functions[name], numbers))
        return [
            [name, *map(median, zip(*samples[name][-ROUNDS:], strict=True)), function.peak_mb()]
            for name, function in functions.items()
        ]

    async def compare(
        self, title: str, *groups: dict[str, Case], batches: list[int] = FULL
    ) -> None:
        """Slow cases get groups of their own, or the others' connections would idle out."""
        rows = [row for group in groups for row in await self.take_turns(group, batches)]
        table(title, "Worker | Events a second | CPU an event (ms) | Calls | Memory (MB)", rows)

    async def rivals(self, instances: int) -> list[object]:
        """Processors that cannot take turns, since each has a batch of its own on the one item."""
        case, aws = self.processor(), self.aws
        functions = [self.started(case.program) for _ in range(instances)]
        for function, size in product(functions, WARM_UP):
            await self.measure(case, function, range(size))
        aws.delay = 0
        aws.items.clear()
        bodies = [on_one_item(number) for number in range(BATCH)]
        batches = [await case.prepare(bodies) for _ in functions]
        aws.delay = DELAY
        aws.calls.clear()
        await asyncio.gather(
            *(it.invoke(batch) for it, batch in zip(functions, batches, strict=True))
        )
        done, seconds = aws.counters["hot"], max(it.seconds for it in functions)
        assert aws.states("event")["completed"] == done
        return [instances, done / seconds, aws.calls["cancelled"], instances * BATCH - done]


ROUTE = '[[routes]]\nsource = "github"\nto = "target"\n'


async def run(rig: Rig) -> None:
    aws = Aws(remembers=True)
    async with contextlib.AsyncExitStack() as stack:
        shop = Workshop(rig, aws, await rig.serve(aws), stack)
        url = shop.server.url
        http = f'http = "{url}/to/target"'
        queue = 'sqs = "https://sqs.us-east-1.amazonaws.com/123456789012/target"'
        processors = {
            "hookhold, Rust handler": shop.processor(),
            "hookhold, HTTP handler": shop.remote(f'http = "{url}/plan"'),
            "hookhold, Lambda handler": shop.remote('lambda = "plan"'),
        }
        dispatchers = {
            "hookhold, HTTP": shop.dispatcher(http, "POST"),
            "hookhold, SQS": shop.dispatcher(queue, "SendMessage"),
            "hookhold, EventBridge": shop.dispatcher('eventbridge = "target"', "PutEvents"),
            "hookhold, Lambda": shop.dispatcher('lambda = "target"', "POST"),
        }
        await shop.compare(
            "Processor",
            processors | {"Powertools, parallel": shop.powertools("1")},
            {"Powertools, record by record": shop.powertools("0")},
            {
                "hookhold, one item": replace(shop.processor(), body=on_one_item),
                "Powertools, parallel, one item": replace(shop.powertools("1"), body=on_one_item),
            },
        )
        table(
            "Processors that all write one item",
            "Instances | Events a second, in all | Cancelled transactions | Left for a retry",
            [await shop.rivals(4)],
        )
        await shop.compare(
            "Dispatcher",
            dispatchers | {"Powertools, parallel": shop.powertools("1", f"{url}/to/target")},
            {"Powertools, record by record": shop.powertools("0", f"{url}/to/target")},
            {"hookhold, HTTP, not idempotent": shop.dispatcher(http, "POST", "false")},
        )
        await shop.compare(
            "Batches of ten bodies of 1 MiB, from S3",
            *({name: replace(it, body=large)} for name, it in (processors | dispatchers).items()),
            batches=[10] * (1 + ROUNDS),
        )
