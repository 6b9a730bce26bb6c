"""The command line with --stack. In the emulator, it has only the stack's policies for people."""

import json
import os
from dataclasses import replace

import pytest

from cloud import CommandFailed, eventually
from provider import Event, invoice_paid, new_id, noise
from stack import NAME, Stack


def test_send_reaches_the_gateway(stack: Stack) -> None:
    customer = new_id("cus")
    event = invoice_paid(customer, 700)

    [sent] = stack.operate("send", "stripe", "-", stdin=event.body)

    assert (sent["status"], sent["keys"]) == (202, [event.key])
    stack.receipt(event)
    assert stack.item("accounts", customer)["credits"] == 70


def test_an_event_in_review_is_shown_and_retried(stack: Stack) -> None:
    """The ledger lacks what the handler's plan needs, until the operator has mended it."""
    item, ledger = new_id("item"), stack.consumers["Ledger"]
    stack.cloud.table(ledger).put_item(Item={"id": item, "counted": "not a number"})
    event = Event("planner", {"plans": [{"writes": [stack.count(item)]}]})
    stack.accept(event)
    stack.receipt(event, "needs_review")

    def listed() -> list[str]:
        return [row["key"] for row in stack.look("events", "list", "--state", "needs_review")]

    eventually(lambda: event.key in listed(), "the index to show the review")
    [status] = stack.look("status")
    assert status["url"] == stack.outputs["Url"]
    assert ("shop", "needs_review") in {(it["name"], it["state"]) for it in status["open"]}

    stack.cloud.table(ledger).delete_item(Key={"id": item})
    stack.operate("events", "retry", event.key, "--reason", "the ledger is mended")

    assert stack.receipt(event)["outcome"] == "applied"
    assert stack.item("Ledger", item)["counted"] == 1
    assert "the ledger is mended" in json.dumps(stack.look("events", "show", event.key))


def test_audit_names_the_callers_aws_identity(stack: Stack) -> None:
    reason = new_id("reason")
    stack.operate("pause", "github", "--reason", reason)
    stack.operate("resume", "github")

    [record] = eventually(
        lambda: [record for record in stack.look("audit") if record["reason"] == reason],
        "the index to show the action",
    )
    caller = stack.cloud.client("sts").get_caller_identity()["Arn"]
    expected = caller.replace(":root", ":user/operator") if stack.people else caller
    assert (record["action"], record["subject"], record["actor"]) == ("pause", "github", expected)


def test_a_paused_source_accepts_and_resume_drains_it(stack: Stack) -> None:
    customer = new_id("cus")
    event = invoice_paid(customer, 100)
    stack.operate("pause", "stripe")
    try:
        stack.accept(event)
        eventually(lambda: "held_by" in stack.rows(event.key)[0], "the event to be held")
        assert stack.item("accounts", customer) == {}
    finally:
        stack.operate("resume", "stripe")

    assert stack.receipt(event)["attempts"] == 1
    assert stack.item("accounts", customer)["credits"] == 10


def test_a_paused_destination_gets_its_deliveries_on_resume(stack: Stack) -> None:
    event = Event("function")
    stack.operate("pause", "function")
    try:
        stack.accept(event)
        stack.receipt(event)
        assert stack.delivery(event, "accepted")["attempts"] == 0
    finally:
        stack.operate("resume", "function")

    stack.delivery(event)
    assert stack.item("Ledger", event.key)["calls"] == 1


def test_an_accepted_conflict_is_applied_as_an_event_of_its_own(stack: Stack) -> None:
    customer = new_id("cus")
    event = invoice_paid(customer, 100)
    stack.accept(event)
    other = replace(invoice_paid(customer, 900, description=noise(60_000)), id=event.id)
    assert stack.post(other)[1]["result"] == "conflict"

    stack.operate("conflicts", "accept", f"{event.key}/c0")

    [conflict] = stack.rows(event.key, "conflict#")
    stack.wait_for(conflict["accepted_as"], "event", "completed")
    stack.receipt(event)
    assert stack.item("accounts", customer)["credits"] == 100


def test_erase_removes_every_copy_and_a_redelivery_brings_none_back(stack: Stack) -> None:
    event = Event("queue", {"noise": noise(400_000)})
    stack.accept(event)
    stack.delivery(event)
    assert [name.split("/")[0] for name in stack.objects(event.key)] == ["bodies", "outbox"]

    stack.operate("events", "erase", event.key)

    assert stack.post(event)[1]["result"] == "duplicate"
    assert stack.objects(event.key) == []
    assert [row["payload"] for row in stack.rows(event.key) if "payload" in row] == ["erased"] * 2


def test_a_secret_is_rotated_removed_and_set_again(stack: Stack) -> None:
    tenant = new_id("tenant")
    name, named = f"shop/{tenant}", ["shop", "--tenant", tenant]

    def states() -> list[str]:
        return [secret["state"] for secret in stack.operate("secrets", "list", *named)]

    stack.set_secret(name)
    old = stack.secrets[name]
    stack.set_secret(name, "rotate")
    eventually(lambda: states() == ["rotating"], "the rotation to be listed")
    assert [stack.post(Event("any", to=name), key)[0] for key in (old, None)] == [202, 202]

    stack.operate("secrets", "remove", *named)
    eventually(lambda: states() == [], "the secret to leave the list")
    stack.set_secret(name)
    eventually(lambda: stack.post(Event("any", to=name))[0] == 202, "the new secret to work")


def test_doctor_finds_nothing_wrong(stack: Stack) -> None:
    command = [os.environ["HOOKHOLD"], "doctor", "--stack", NAME, "--json"]
    findings = map(json.loads, stack.cloud.run(*command, cwd=stack.project).splitlines())

    assert [finding for finding in findings if finding["level"] in {"unknown", "failure"}] == []
    assert "failure" not in {finding["level"] for finding in stack.look("doctor")}


def test_doctor_finds_a_mapping_that_was_turned_off(stack: Stack) -> None:
    aws = stack.cloud.client("lambda")
    listed = aws.list_event_source_mappings(FunctionName=stack.outputs["DispatcherFunction"])
    mapping = listed["EventSourceMappings"][0]["UUID"]

    def switch(on: bool) -> None:
        aws.update_event_source_mapping(UUID=mapping, Enabled=on)
        state = "Enabled" if on else "Disabled"
        eventually(lambda: aws.get_event_source_mapping(UUID=mapping)["State"] == state, state)

    switch(on=False)
    try:
        with pytest.raises(CommandFailed, match=f"(?s)exit 5.*{mapping}"):
            stack.look("doctor")
    finally:
        switch(on=True)
