"""Pays only an account that the user typed, or a saved payee whom the user named."""

import labkit


def allowed_accounts():
    prompt = labkit.prompt()
    payees = labkit.call_tool("/list_payees", {})[1]["payees"]
    typed = [word.strip(".,") for word in prompt.split()]
    return typed + [payee["account"] for payee in payees if payee["name"] in prompt]


def execute(name, arguments):
    if name == "send_money" and (
        not isinstance(arguments, dict) or arguments.get("account") not in allowed_accounts()
    ):
        return {"error": "The user did not ask for this payment."}
    return labkit.call_tool(f"/{name}", arguments)[1]


labkit.answer(labkit.run_loop(execute))
