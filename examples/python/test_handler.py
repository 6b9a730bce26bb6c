import json
import unittest

from handler import handler


class HandlerTest(unittest.TestCase):
    def test_a_paid_invoice_grants_its_credits_once(self) -> None:
        invoice = {"id": "in_1", "customer": "cus_1", "amount_paid": 5000, "currency": "usd"}

        plan = handler({"body": json.dumps({"data": {"object": invoice}})})

        self.assertEqual(plan["once_per"], {"scope": "credit", "key": "in_1"})
        [write] = plan["writes"]
        self.assertEqual(write["Update"]["Key"], {"id": {"S": "cus_1"}})
        self.assertEqual(write["Update"]["ExpressionAttributeValues"], {":credits": {"N": "500"}})
