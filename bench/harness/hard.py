"""Hard input under a cap of 256 MB, with real dynoxide to say what was stored."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from . import events
from .aws import Aws
from .function import Function
from .rig import Rig, key_of, table
from .store import TABLE, Store

CAP = 256
LIMIT = 4 << 20
DEPTH = 200_000
CONFLICTS_KEPT = 8


def with_headers(id: str, **headers: str) -> bytes:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return events.gateway("github", events.github_headers("{}", id) | named, "{}")


def cases() -> Iterator[tuple[str, Iterable[bytes], dict[int, int], int]]:
    """A name, its requests, the statuses that they must get, and the items that they must add."""

    def body(text: str) -> list[bytes]:
        return [events.github("github", text)]

    yield "4 MiB of noise", body(events.padded(LIMIT)), {202: 1}, 1
    yield "4 MiB and one byte", body(events.padded(LIMIT + 1)), {413: 1}, 0
    yield "4 MiB of tiny numbers", body("[" + "1," * (LIMIT // 2 - 2) + "1]"), {202: 1}, 1
    keys = ",".join(f'"{number * 7919 % 400_000:x}":0' for number in range(400_000))
    yield "400,000 keys in one object", body(f"{{{keys}}}"), {202: 1}, 1
    yield "200,000 nested arrays", body("[" * DEPTH + "]" * DEPTH), {202: 1}, 1
    yield "200,000 nested objects", body('{"a":' * DEPTH + "1" + "}" * DEPTH), {202: 1}, 1
    yield "200,000 brackets that never close", body("[" * DEPTH), {202: 1}, 1
    huge = json.dumps({"id": "i" * (3 << 20)})
    request = events.gateway("batches", {"x-signature": events.signature(huge)}, huge)
    yield "An id of 3 MiB in the body", [request], {202: 1}, 1
    yield "An id of 1 MiB in a header", [with_headers("h" * (1 << 20))], {202: 1}, 1
    yield "A kept header of 1 MiB", [with_headers("", user_agent="u" * (1 << 20))], {202: 1}, 1
    many = {f"x_{number}": "x" for number in range(10_000)}
    yield "10,000 headers", [with_headers("", **many)], {202: 1}, 1
    text = events.padded(LIMIT - 1)
    wrong = ",".join(f"sha256={number:064x}" for number in range(10_000))
    for name, last, status in (
        ("all wrong", "0", 401),
        ("the last right", events.signature(text), 202),
    ):
        headers = events.github_headers(text) | {"x-hub-signature-256": f"{wrong},sha256={last}"}
        request = events.gateway("github", headers, text)
        yield f"10,000 signatures on 4 MiB, {name}", [request], {status: 1}, int(status == 202)
    flood = (events.github("github", f'{{"n":{number}}}', "flooded") for number in range(1001))
    yield "1,000 conflicts on one id", flood, {202: 1, 409: 1000}, 1 + CONFLICTS_KEPT
    yield "A batch of 200,000 tiny events", [events.provider_batch(200_000, "x")], {413: 1}, 0


async def stored(store: Store, name: str = TABLE) -> int:
    return len([None async for _ in store.pages("Scan", TableName=name)])


async def largest_batch(rig: Rig) -> list[object]:
    """Against the stand-in, since dynoxide cannot write this many within a provider's deadline."""
    aws = Aws(remembers=True)
    program = rig.hookhold("hookhold-ingress", await rig.serve(aws))
    async with Function(replace(program, cap=CAP)) as it:
        status = (await it.invoke(events.provider_batch(10_000)))["statusCode"]
        assert (status, len(aws.items)) == (202, 10_000)
        return ["A batch of 10,000 tiny events", status, 10_000, it.seconds * 1000, it.peak_mb()]


async def run(rig: Rig) -> None:
    aws = Aws(remembers=True)
    server, rows = await rig.serve(aws), []
    async with Store(rig.folder / "hard.db") as store:
        ingress, processor = (
            replace(rig.hookhold(name, server, AWS_ENDPOINT_URL_DYNAMODB=store.url), cap=CAP)
            for name in ("hookhold-ingress", "bench-processor")
        )
        for name, requests, statuses, items in cases():
            before, seen, slowest = await stored(store), Counter[int](), 0.0
            async with Function(ingress) as it:
                for request in requests:
                    seen[(await it.invoke(request))["statusCode"]] += 1
                    slowest = max(slowest, it.seconds)
                added = await stored(store) - before
                assert (seen, added) == (statuses, items), (name, seen, added)
                rows.append([name, ", ".join(map(str, seen)), added, slowest * 1000, it.peak_mb()])

        nested = '{"counter":"nested","a":' + "[" * DEPTH + "]" * DEPTH + "}"
        batches = {
            "Processor: 100 events of 4 MiB": (events.padded(LIMIT, str(it)) for it in range(100)),
            "Processor: 200,000 nested arrays": iter([nested]),
        }
        for name, bodies in batches.items():
            async with Function(ingress) as it:
                keys = [key_of(await it.invoke(events.github("counted", body))) for body in bodies]
            before, began = await stored(store, "counters"), time.perf_counter()
            async with Function(processor) as it:
                await it.invoke(events.stream(keys))
                seconds, added = (
                    time.perf_counter() - began,
                    await stored(store, "counters") - before,
                )
                assert added == len(keys), (name, added)
                rows.append([name, "applied", added, seconds * 1000, it.peak_mb()])
    rows.append(await largest_batch(rig))
    table("Hard input", "Input | Reply | Items stored | Slowest, cold (ms) | Memory (MB)", rows)
