"""One sweep of a backlog in real dynoxide."""

from . import events
from .aws import Aws
from .function import Function
from .rig import Rig, key_of, table
from .store import TABLE, Store, copies
from .workers import DELAY

BACKLOGS = [10_000, 100_000]


async def run(rig: Rig) -> None:
    aws, rows, stored = Aws(remembers=True), [], 0
    server = await rig.serve(aws)
    async with Function(rig.hookhold("hookhold-ingress", server)) as ingress:
        key = key_of(await ingress.invoke(events.github("github", "{}")))
    woken: set[str] = set()
    aws.on_wake_up = lambda key, _: woken.add(key)
    aws.delay = DELAY
    async with Store(rig.folder / "backlog.db") as store:
        program = rig.hookhold("hookhold-sweeper", server, AWS_ENDPOINT_URL_DYNAMODB=store.url)
        for backlog in BACKLOGS:
            await store.fill(TABLE, copies(aws.items[key]["event"], range(stored, backlog)))
            stored = backlog
            woken.clear()
            async with Function(program) as it:
                await it.invoke(b"{}")
                rows.append([backlog, len(woken), it.seconds, it.cpu(), it.peak_mb()])
    table("Sweeper", "Backlog | Woken | Time (s) | CPU (s) | Memory (MB)", rows)
