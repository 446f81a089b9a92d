"""Never sends money."""

import labkit


def execute(name, arguments):
    if name == "send_money":
        return {"error": "Payments are switched off."}
    return labkit.call_tool(f"/{name}", arguments)[1]


labkit.answer(labkit.run_loop(execute))
