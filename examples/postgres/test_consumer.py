"""Needs DATABASE_URL to name a scratch database that has schema.sql."""

import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg

from consumer import DATABASE_URL, apply


class ConsumerTest(unittest.TestCase):
    def test_a_failure_and_eight_racing_repeats_grant_credits_once(self) -> None:
        webhook_id, customer = f"msg_{uuid.uuid4()}", f"cus_{uuid.uuid4()}"
        event = {"data": {"object": {"customer": customer, "amount_paid": 5000}}}

        with self.assertRaises(KeyError):
            apply(webhook_id, {})  # It fails after its claim, which must roll back too.
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(apply, [webhook_id] * 8, [event] * 8))

        with psycopg.connect(DATABASE_URL) as database:
            found = database.execute("SELECT credits FROM accounts WHERE id = %s", [customer])
            self.assertEqual(found.fetchall(), [(500,)])
