"""The sizes that the bill depends on, for each of GitHub's payloads."""

import base64
from collections import Counter
from statistics import mean, median
from typing import Any

from . import events
from .aws import Aws, Item
from .function import Function
from .rig import Rig, key_of, table
from .workers import ROUTE


def item_size(item: Item) -> int:
    """By DynamoDB's published rules."""
    return sum(len(name) + value_size(value) for name, value in item.items())


def value_size(value: Any) -> int:
    match value:
        case {"S": text}:
            return len(text.encode())
        case {"B": text}:
            return len(base64.b64decode(text))
        case {"N": digits}:
            return (len(digits.strip("0")) + 1) // 2 + 1
        case {"M": members}:
            return 3 + len(members) + item_size(members)
        case {"L": values}:
            return 3 + len(values) + sum(map(value_size, values))
    return 1


async def run(rig: Rig) -> None:
    aws = Aws(remembers=True)
    server = await rig.serve(aws)
    config = f'[destinations.target]\nhttp = "{server.url}/to/target"\nidempotent = true\n{ROUTE}'
    names = ["hookhold-ingress", "bench-processor", "hookhold-dispatcher"]
    ingress, processor, dispatcher = (Function(rig.hookhold(it, server, config)) for it in names)
    sizes: dict[str, list[int]] = {}

    def note(name: str, sort_key: str) -> None:
        sizes.setdefault(name, []).append(item_size(aws.items[key][sort_key]))

    async with ingress, processor, dispatcher:
        for kind, payload in events.examples():
            request = events.github("github", events.minified(payload), kind=kind)
            key = key_of(await ingress.invoke(request))
            note("Receipt, accepted", "event")
            await processor.invoke(events.stream([key]))
            note("Receipt, completed", "event")
            note("Claim", "event#claim")
            note("Delivery, accepted", "delivery#1.0")
            await dispatcher.invoke(events.stream([f"{key}/d1.0"]))
            note("Delivery, completed", "delivery#1.0")
    for name, function in zip(names, (ingress, processor, dispatcher), strict=True):
        sizes[f"Log of {name}"] = list(map(len, function.program.log.read_bytes().splitlines()))
    rows = []
    for name, values in sizes.items():
        units = Counter(-(-size // 1024) for size in values)
        rows.append([name, median(values), mean(units.elements()), dict(sorted(units.items()))])
    table("Sizes", "What | Median bytes | Mean started KB | Payloads by started KB", rows)
