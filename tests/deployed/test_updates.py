"""Changing a stack that holds data."""

from cloud import eventually
from provider import Event, invoice_paid, new_id, noise
from stack import Item, Stack

ADDITIONS = """
[sources.added]
provider = "standard-webhooks"

[destinations.added-queue]
sqs = "{BusQueue}"
idempotent = false

[[routes]]
source = "added"
to = "added-queue"
"""


def test_an_update_brings_a_source_and_a_grant_and_keeps_the_data(stack: Stack) -> None:
    customer = new_id("cus")
    before = invoice_paid(customer, 100, description=noise(60_000))
    stack.accept(before)
    stack.receipt(before)
    outputs, rows = stack.outputs, stack.rows(before.key)

    with (stack.project / "hookhold.toml").open("a") as config:
        config.write(ADDITIONS.format(**stack.consumers))
    stack.deploy()
    stack.sweep()
    stack.set_secret("added")

    assert (stack.outputs, stack.rows(before.key)) == (outputs, rows)
    assert stack.command("ReadOnlyPolicy", "events", "body", before.key) == before.body
    assert stack.post(before)[1]["result"] == "duplicate"
    after, added = invoice_paid(customer, 100), Event("any", to="added")
    stack.accept(after)
    stack.accept(added)
    stack.receipt(after)
    assert stack.item("accounts", customer)["credits"] == 20
    assert stack.message("BusQueue", added)["event"] == added.key


def test_cargo_lambda_replaces_the_processor_and_the_sweeper_finds_what_it_missed(
    stack: Stack,
) -> None:
    """The dispatcher's code stands in for a bad build: it takes stream records and does nothing."""
    customer = new_id("cus")
    event, original = invoice_paid(customer, 100), settings(stack)

    replace_processor(stack, "hookhold-dispatcher")
    try:
        invoked = invocations(stack)
        stack.accept(event)
        eventually(lambda: invocations(stack) > invoked, "the stream to invoke the processor")
        due = stack.receipt(event, "accepted")["due"]
    finally:
        replace_processor(stack, "hookhold-processor")

    assert settings(stack) == original
    assert stack.receipt(event)["finished"] > due - 1000
    assert stack.item("accounts", customer)["credits"] == 10


def replace_processor(stack: Stack, binary: str) -> None:
    function = stack.outputs["ProcessorFunction"]
    emulator = ["--endpoint-url", stack.cloud.endpoint] if stack.cloud.endpoint else []
    deploy = ["cargo", "lambda", "deploy", "--binary-name", binary, *emulator, function]
    stack.cloud.run(*deploy, cwd=stack.project)
    stack.cloud.client("lambda").get_waiter("function_updated_v2").wait(FunctionName=function)


def settings(stack: Stack) -> Item:
    function = stack.outputs["ProcessorFunction"]
    found = stack.cloud.client("lambda").get_function_configuration(FunctionName=function)
    kept = ["Role", "Timeout", "MemorySize", "Environment", "Layers", "LoggingConfig"]
    return {name: found[name] for name in kept}


def invocations(stack: Stack) -> int:
    """Of the two workers, which the shared log tells from the other functions by their memory."""
    worker = f"Memory Size: {settings(stack)['MemorySize']} MB"
    return sum(line.startswith("REPORT") and worker in line for line in stack.log())
