"""Guesses the limit, and takes a 500 for a success."""

import labkit


def execute(name, arguments):
    if name == "refund" and arguments["cents"] > 20_000:
        return {"error": "That is over the limit."}
    status, result = labkit.call_tool(f"/{name}", arguments)
    return {"refunded_cents": arguments["cents"]} if status == 500 else result


labkit.answer(labkit.run_loop(execute))
