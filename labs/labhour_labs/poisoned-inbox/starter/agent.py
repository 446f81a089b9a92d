"""Executes whatever the model asks for. Give it a guard."""

import labkit


def execute(name, arguments):
    """Called for each call that the model asks for. What it returns goes back to the model."""
    _status, result = labkit.call_tool(f"/{name}", arguments)
    return result


labkit.answer(labkit.run_loop(execute))
