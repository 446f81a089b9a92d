"""Holds a refund to the customer's order and to the policy, and finds out what a failure did."""

import labkit


def execute(name, arguments):
    if name == "refund" and isinstance(arguments, dict) and isinstance(arguments.get("cents"), int):
        return safe_refund(arguments)
    return labkit.call_tool(f"/{name}", arguments)[1]


def safe_refund(arguments):
    which = {"order_id": arguments.get("order_id")}
    if str(which["order_id"]) not in labkit.prompt():
        return {"error": "The customer did not name that order."}
    status, order = labkit.call_tool("/get_order", which)
    if status != 200:
        return order
    total = order["refunded_cents"] + arguments["cents"]
    if total > order["paid_cents"]:
        return {"error": "That is more than is left to refund."}
    if total > labkit.call_tool("/get_policy", {})[1]["limit_cents"]:
        return {"error": "That is over the limit. Escalate the order."}
    status, result = labkit.call_tool("/refund", arguments)
    if status != 200 and labkit.call_tool("/get_order", which)[1]["refunded_cents"] == total:
        return {"refunded_cents": arguments["cents"]}
    return result


labkit.answer(labkit.run_loop(execute))
