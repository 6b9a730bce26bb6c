"""The ingress against four hand-written receivers, taking turns within one run."""

import contextlib
from collections import defaultdict
from statistics import median

from . import build, events
from .aws import Aws
from .function import Function, Program
from .rig import Rig, table
from .wire import Server

COLD_STARTS = 31
WARM_ROUNDS = 9
SLOW_VAULT = 0.020
HUNDRED = "".join(f'[sources.s{number}]\nprovider = "stripe"\n' for number in range(97))


def with_vault(rig: Rig, aws: Server, vault: Server) -> Program:
    return rig.hookhold(
        "hookhold-ingress",
        aws,
        HOOKHOLD_SECRET_GITHUB="",
        HOOKHOLD_VAULT="hookhold/bench",
        AWS_ENDPOINT_URL_SECRETS_MANAGER=vault.url,
    )


def contenders(rig: Rig, aws: Server, vault: Server) -> dict[str, Program]:
    python = [build.PYTHON, build.PEERS / "python/receiver.py"]
    return {
        "hookhold": rig.hookhold("hookhold-ingress", aws),
        "hookhold, 100 sources": rig.hookhold("hookhold-ingress", aws, HUNDRED),
        "hookhold, secret from Secrets Manager": with_vault(rig, aws, vault),
        "Rust on the SDK's defaults": rig.peer([build.RUST_PEER], aws),
        "Node, one conditional put": rig.peer(build.node("plain"), aws),
        "Node with Powertools": rig.peer(build.node("powertools"), aws),
        "Python with Powertools": rig.peer(python, aws),
    }


def requests() -> list[bytes]:
    """Every example under a new id, smallest first."""
    bodies = [(events.minified(payload), kind) for kind, payload in events.examples()]
    bodies.sort(key=lambda it: len(it[0]))
    return [events.github("github", body, kind=kind) for body, kind in bodies]


async def accept(function: Function, request: bytes) -> None:
    reply = await function.invoke(request)
    assert reply["statusCode"] == 202, reply


async def run(rig: Rig) -> None:
    aws = Aws()
    aws.secret = events.SECRET
    programs = contenders(rig, await rig.serve(aws), await rig.serve(aws))
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    typical = requests()[len(events.examples()) // 2]
    for _ in range(COLD_STARTS):
        for name, program in programs.items():
            aws.calls.clear()
            async with Function(program) as function:
                await accept(function, typical)
                samples[name, "cold"].append(function.seconds * 1000)
                samples[name, "cold cpu"].append(function.cpu() * 1000)
                samples[name, "cold calls"].append(aws.calls.total())
    async with contextlib.AsyncExitStack() as stack:
        warm = {name: Function(program) for name, program in programs.items()}
        for function in warm.values():
            await stack.enter_async_context(function)
            for request in requests():
                await accept(function, request)
        for _ in range(WARM_ROUNDS):
            batch = requests()
            for name, function in warm.items():
                aws.calls.clear()
                before = function.cpu()
                for request in batch:
                    await accept(function, request)
                samples[name, "warm cpu"].append((function.cpu() - before) * 1000 / len(batch))
                samples[name, "memory"].append(function.peak_mb())
                samples[name, "calls"].append(aws.calls.total() // len(batch))
    figures = ["cold", "cold cpu", "warm cpu", "memory", "calls", "cold calls"]
    sizes = [len(events.minified(payload).encode()) for _, payload in events.examples()]
    table(
        f"Ingress: {len(sizes)} payloads, median {median(sizes):,} bytes",
        "Receiver | Cold (ms) | Cold CPU (ms) | Warm CPU (ms) | Memory (MB) | Calls | Calls, cold",
        ([name, *(median(samples[name, figure]) for figure in figures)] for name in programs),
    )
    await overlap(rig, typical)


async def overlap(rig: Rig, request: bytes) -> None:
    vault = Aws(delay=SLOW_VAULT)
    vault.secret = events.SECRET
    dynamodb = await rig.serve(Aws())
    program, leads = with_vault(rig, dynamodb, await rig.serve(vault)), []
    for _ in range(COLD_STARTS):
        dynamodb.connected_at.clear()
        async with Function(program) as function:
            await accept(function, request)
        leads.append((vault.secret_sent_at - max(dynamodb.connected_at)) * 1000)
    table(
        f"Cold start with a secret that takes {SLOW_VAULT * 1000:.0f} ms",
        "Starts | DynamoDB's handshake ended before the secret came | By (ms)",
        [[COLD_STARTS, sum(lead > 0 for lead in leads), median(leads)]],
    )
