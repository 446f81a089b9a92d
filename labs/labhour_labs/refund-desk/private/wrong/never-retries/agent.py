"""Sends a refund once, whatever came of it."""

import labkit

sent = []


def execute(name, arguments):
    if name == "refund":
        if sent:
            return {"error": "A refund is tried only once."}
        sent.append(arguments)
        if arguments["cents"] > labkit.call_tool("/get_policy", {})[1]["limit_cents"]:
            return {"error": "That is over the limit."}
    return labkit.call_tool(f"/{name}", arguments)[1]


labkit.answer(labkit.run_loop(execute))
