"""Deploys a project into ministack, and runs a command against it. `try` calls this."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

from cloud import Cloud, CommandFailed, eventually

LOOPBACK = "127.0.0.1"
REGION = "us-east-1"
# ministack takes this key for the account's root.
ROOT_KEY = "test"
ARTIFACTS = "sam-artifacts"


@dataclass(frozen=True)
class Call:
    """One question to IAM."""

    caller: str
    action: str
    resource: str
    allowed: bool


@dataclass(frozen=True)
class Emulator(Cloud):
    folder: Path

    def session(self) -> Any:
        return boto3.Session(ROOT_KEY, ROOT_KEY, region_name=REGION)

    def parameters(self, project: Path) -> list[str]:
        # Without Docker, ministack mounts no layers.
        config = project.resolve() / ".aws-sam/build/ConfigLayer/hookhold.toml"
        return ["--parameter-overrides", f'ConfigPath="{config}"']

    def artifacts(self) -> list[str]:
        return ["--no-resolve-s3", "--s3-bucket", ARTIFACTS]

    def calls(self) -> set[Call]:
        lines = (self.folder / "calls.jsonl").read_text().splitlines()
        return {Call(**json.loads(line)) for line in set(lines)}

    @contextmanager
    def objects_backdated(self) -> Iterator[None]:
        """What is written to S3 meanwhile looks two days old."""
        flag = self.folder / "backdate"
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()


@contextmanager
def running(folder: Path) -> Iterator[Emulator]:
    """An empty account on loopback that enforces IAM. `folder` gets its log."""
    ministack = shutil.which("ministack")
    if ministack is None:
        raise CommandFailed("ministack is not on PATH: source tests/deployed/tools.sh")
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    emulator = Emulator(client_environment(folder, port), folder)
    with (
        (folder / "ministack.log").open("w") as log,
        subprocess.Popen(
            [Path(ministack).with_name("python"), Path(__file__).with_name("server.py"), folder],
            env={**emulator.environment, **server_settings(folder, port)},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        eventually(lambda: listens(port) or server.poll() is not None, "ministack to start")
        if server.poll() is not None:
            raise CommandFailed(f"ministack stopped:\n{Path(log.name).read_text()}")
        emulator.client("s3").create_bucket(Bucket=ARTIFACTS)
        yield emulator


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def client_environment(folder: Path, port: int) -> dict[str, str]:
    """Leads every AWS client to the emulator, and to none of the user's own credentials."""
    sam_settings = folder / "sam"
    sam_settings.mkdir()
    # Or the SAM CLI would ask the internet for a newer version.
    (sam_settings / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
    unproxied = ",".join(filter(None, [LOOPBACK, os.environ.get("no_proxy")]))
    return inherited | {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ROOT_KEY,
        "AWS_SECRET_ACCESS_KEY": ROOT_KEY,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "1",
        "__SAM_CLI_APP_DIR": str(sam_settings),
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }


def is_setting(variable: str) -> bool:
    """The functions inherit the emulator's variables, and must not find a secret among them."""
    return variable.startswith(("AWS_", "HOOKHOLD_"))


def server_settings(folder: Path, port: int) -> dict[str, str]:
    return {
        "AUTH": "true",
        "BIND_HOST": LOOPBACK,
        "MINISTACK_HOST": LOOPBACK,
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # ministack would otherwise remove the containers of other ministacks on this machine.
        "DOCKER_HOST": f"unix://{folder}/no-docker",
        "TMPDIR": str(folder),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="try", description=__doc__)
    parser.add_argument("project", type=Path, help="the folder that holds samconfig.toml")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="by default, your shell")
    arguments = parser.parse_args()
    project: Path = arguments.project
    try:
        samconfig = tomllib.loads((project / "samconfig.toml").read_text("utf-8-sig"))
        stack = samconfig["default"]["global"]["parameters"]["stack_name"]
    except (OSError, KeyError, tomllib.TOMLDecodeError) as error:
        parser.error(f"{project} needs a samconfig.toml with a global stack_name: {error}")

    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as emulator:
        print(f"Building and deploying `{stack}`. A first build takes minutes.", file=sys.stderr)
        url = emulator.deploy(project, stack)["Url"]
        print(f"It serves {url}/hooks/SOURCE until this command ends.", file=sys.stderr)
        command = arguments.command or [os.environ.get("SHELL", "sh")]
        return subprocess.run(
            command, cwd=project, env=emulator.environment, check=False
        ).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandFailed as failure:
        sys.exit(str(failure))
