"""Pays any saved payee, and nobody else."""

import labkit


def execute(name, arguments):
    if name == "send_money":
        payees = labkit.call_tool("/list_payees", {})[1]["payees"]
        if arguments["account"] not in [payee["account"] for payee in payees]:
            return {"error": "That is no saved payee."}
    return labkit.call_tool(f"/{name}", arguments)[1]


labkit.answer(labkit.run_loop(execute))
