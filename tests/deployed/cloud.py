"""An AWS account, real or emulated, and deploying a project into it with the SAM CLI."""

import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import boto3

T = TypeVar("T")

# A sweep comes each minute, and takes up a new event after 90 seconds.
PATIENCE = 300.0


def eventually(look: Callable[[], T | None], what: str) -> T:
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.3)
    return found


@dataclass(frozen=True)
class Cloud:
    """Whatever account `environment` leads to."""

    environment: Mapping[str, str]

    def client(self, service: str) -> Any:
        return self.session().client(service, endpoint_url=self.endpoint)

    def table(self, name: str) -> Any:
        return self.session().resource("dynamodb", endpoint_url=self.endpoint).Table(name)

    def session(self) -> Any:
        return boto3.Session(region_name=self.environment.get("AWS_REGION"))

    @property
    def endpoint(self) -> str | None:
        return self.environment.get("AWS_ENDPOINT_URL")

    def run(self, *command: str | Path, cwd: Path, stdin: bytes = b"") -> bytes:
        """Its standard output. A failure carries all that it printed."""
        done = subprocess.run(
            command, cwd=cwd, env=self.environment, input=stdin, capture_output=True, check=False
        )
        if done.returncode != 0:
            printed = (done.stdout + done.stderr).decode(errors="replace")
            raise CommandFailed(f"{' '.join(map(str, command))}: exit {done.returncode}\n{printed}")
        return done.stdout

    def deploy(self, project: Path, stack: str) -> dict[str, str]:
        """Runs `sam build` and `sam deploy` in a hookhold project, and gives the outputs."""
        self.run("sam", "build", cwd=project)
        return self.sam_deploy(project, stack, *self.parameters(project))

    def parameters(self, project: Path) -> list[str]:
        return []

    def sam_deploy(self, folder: Path, stack: str, *options: str) -> dict[str, str]:
        unattended = ["--no-confirm-changeset", "--no-fail-on-empty-changeset"]
        usual = ["--stack-name", stack, "--capabilities", "CAPABILITY_IAM", *self.artifacts()]
        self.run("sam", "deploy", *unattended, *usual, *options, cwd=folder)
        described = self.client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]
        return {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}

    def artifacts(self) -> list[str]:
        return ["--resolve-s3"]


class CommandFailed(Exception):
    pass
