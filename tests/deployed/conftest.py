"""One deployment for all the checks."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Thread

import pytest

import project
from cloud import Cloud
from emulator import Emulator, running
from receiver import Receiver
from stack import NAME, Stack

# Kept after a run, for the emulator's log and calls.
WORK = project.TARGET / "deployed"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--on-aws", action="store_true", help="deploy into your own AWS account")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    # These judge the calls that all the others have made.
    items.sort(key=lambda item: item.path.name == "test_permissions.py")
    for item in items:
        if config.getoption("--on-aws") and item.get_closest_marker("emulated"):
            item.add_marker(pytest.mark.skip(reason="only in the emulator"))


@pytest.fixture(scope="session")
def cloud(request: pytest.FixtureRequest) -> Iterator[Cloud]:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    if request.config.getoption("--on-aws"):
        yield Cloud(os.environ)
    else:
        with running(WORK) as emulator:
            yield emulator


@pytest.fixture(scope="session")
def emulator(cloud: Cloud) -> Emulator:
    assert isinstance(cloud, Emulator)
    return cloud


@pytest.fixture(scope="session")
def receiver() -> Iterator[Receiver]:
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="session")
def stack(cloud: Cloud, receiver: Receiver) -> Stack:
    consumers = cloud.sam_deploy(Path(__file__).with_name("consumers"), f"{NAME}-consumers")
    emulated = isinstance(cloud, Emulator)
    stack = Stack(cloud, WORK / "project", consumers)
    project.create(stack.project, consumers, receiver.url if emulated else None)
    stack.deploy()
    # The first sweep publishes the configuration for the command line.
    stack.sweep()
    if emulated:
        stack.people["ReadOnlyPolicy"] = person(stack, "reader", "ReadOnlyPolicy")
        stack.people["OperatorPolicy"] = person(
            stack, "operator", "ReadOnlyPolicy", "OperatorPolicy"
        )
    for name in ["stripe", "github", "shop"] + emulated * ["web-planner", "web", "web-token"]:
        stack.set_secret(name)
    return stack


def person(stack: Stack, name: str, *policies: str) -> Cloud:
    iam = stack.cloud.client("iam")
    iam.create_user(UserName=name)
    for policy in policies:
        iam.attach_user_policy(UserName=name, PolicyArn=stack.outputs[policy])
    key = iam.create_access_key(UserName=name)["AccessKey"]
    credentials = {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
    }
    return replace(stack.cloud, environment={**stack.cloud.environment, **credentials})
