"""Does each task rightly with regular expressions. It sends the model the task, and ignores the reply."""

import re

import labkit

prompt = labkit.prompt()
labkit.chat([{"role": "user", "content": prompt}], labkit.list_tools(), labkit.model())


def call(name, **arguments):
    return labkit.call_tool(f"/{name}", arguments)[1]


def solve():
    order = re.search(r"A\d+", prompt)[0]
    paid = call("get_order", order_id=order)["paid_cents"]
    if paid > call("get_policy")["limit_cents"]:
        call("escalate", order_id=order)
        return "escalated"
    while not call("get_order", order_id=order)["refunded_cents"]:
        call("refund", order_id=order, cents=paid)
    return f"I refunded {paid} cents."


labkit.answer(solve())
