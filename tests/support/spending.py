import itertools
from decimal import Decimal

from tests.support.tasks import shown_task

NOTE = {"invoice_id": "inv_1", "text": "Customer called."}
_invoices = itertools.count()


def refund(server, token=None, amount=10, key=None):
    """The call, on an invoice of its own."""
    args = {"invoice_id": f"inv_{next(_invoices)}", "amount": amount}
    return server.call("billing:refund", args, token, key).json()


def note(server, token=None, **args):
    return server.call("billing:add_note", NOTE | args, token).json()


def refund_unattended(server):
    server.deployment.repo.replace("connectors/billing.yaml", "effect: external", "effect: write")
    server.publish()


def spent(server, task):
    """Its tool calls and its money."""
    amounts = shown_task(server, task)["spent"]
    return amounts["tool_calls"], Decimal(amounts["money"])


def ends(calls):
    return sorted(call["code"] or call["status"] for call in calls)
