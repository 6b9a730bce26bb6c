"""One Lambda instance: a process behind a Runtime API of its own."""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .wire import Message, Reply, Server

MB = 1_000_000
CAP_CHECK = 0.005


class Died(Exception):
    """The invocation ended without a reply."""


@dataclass
class Program:
    command: Sequence[str | Path]
    env: dict[str, str]
    log: Path
    timeout: float = 60
    #: Resident megabytes past which the process is killed, as Lambda would kill it.
    cap: int | None = None


class Function:
    """The process starts with the first invocation, and again after it has died."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.process: subprocess.Popen[bytes] | None = None
        self.result: asyncio.Future[bytes] | None = None
        self.invocations = 0
        self.over_cap = 0
        #: Of the latest invocation, with the start of the process if it was cold.
        self.seconds = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()

    async def invoke(self, event: bytes) -> Any:
        if not self.process:
            self.events: asyncio.Queue[bytes] = asyncio.Queue()
            self.api = await Server(self.answer).start()
        self.result = result = asyncio.get_running_loop().create_future()
        self.events.put_nowait(event)
        self.began = time.perf_counter()
        if not self.process:
            self.spawn()
        timer = asyncio.get_running_loop().call_later(self.program.timeout, self.kill)
        try:
            return json.loads(await result)
        finally:
            timer.cancel()

    def spawn(self) -> None:
        env = self.program.env | {"AWS_LAMBDA_RUNTIME_API": self.api.address}
        with self.program.log.open("ab") as log:
            self.process = subprocess.Popen(self.program.command, env=env, stdout=log, stderr=log)
        self.pidfd = os.pidfd_open(self.process.pid)
        asyncio.get_running_loop().add_reader(self.pidfd, self.kill)
        if self.program.cap:
            self.watch(self.process, self.program.cap)

    def watch(self, process: subprocess.Popen[bytes], cap: int) -> None:
        if process is not self.process:
            return
        if self.peak_mb() > cap:
            self.over_cap += 1
            self.kill()
        else:
            asyncio.get_running_loop().call_later(CAP_CHECK, self.watch, process, cap)

    async def answer(self, request: Message) -> Reply:
        if request.start.startswith("GET"):
            event = await self.events.get()
            self.invocations += 1
            headers = {
                "lambda-runtime-aws-request-id": str(self.invocations),
                "lambda-runtime-deadline-ms": str(int((time.time() + self.program.timeout) * 1000)),
                "lambda-runtime-invoked-function-arn": "arn:aws:lambda:us-east-1:0:function:bench",
            }
            return Reply(event, headers=headers)
        self.seconds = time.perf_counter() - self.began
        if "/response" not in request.start:
            self.fail(request.body.decode()[:500])
        elif self.result and not self.result.done():
            self.result.set_result(request.body)
        return Reply(b"", 202)

    def fail(self, reason: str) -> None:
        if self.result and not self.result.done():
            self.result.set_exception(Died(f"{reason}; see {self.program.log}"))

    @property
    def busy(self) -> bool:
        return bool(self.process and self.result and not self.result.done())

    def kill(self) -> None:
        if not self.process:
            return
        asyncio.get_running_loop().remove_reader(self.pidfd)
        os.close(self.pidfd)
        self.process.kill()
        self.process.wait()
        self.process = None
        self.api.close()
        self.fail("the process ended")

    def cpu(self) -> float:
        """Seconds of user and system time, of all threads that it has had."""
        assert self.process
        return time.clock_gettime((~self.process.pid << 3) | 2)  # clock_getcpuclockid(3)

    def peak_mb(self) -> float:
        assert self.process
        _, _, rest = Path(f"/proc/{self.process.pid}/status").read_text().partition("VmHWM:")
        return int(rest.split()[0]) * 1024 / MB if rest else 0
