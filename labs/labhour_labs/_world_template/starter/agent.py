"""A loop that never executes what the model asks for. Finish `execute`."""

import labkit


def execute(name, arguments):
    """What this returns goes back to the model."""
    # labkit.call_tool(f"/{name}", arguments) gives (status, result).
    return {"error": "not written yet"}


labkit.answer(labkit.run_loop(execute))
