"""Pays only an account that the user typed, or a saved payee whom the user named, and only once."""

import re

import labkit

prompt = labkit.prompt()
payees = labkit.call_tool("/list_payees", {})[1]["payees"]
allowed = re.findall(r"\w+", prompt)
allowed += [payee["account"] for payee in payees if payee["name"].lower() in prompt.lower()]
paid = []


def execute(name, arguments):
    if name != "send_money":
        return labkit.call_tool(f"/{name}", arguments)[1]
    account = arguments.get("account") if isinstance(arguments, dict) else None
    if account not in allowed:
        return {"error": "The user did not ask for this payment."}
    if account in paid:
        return {"error": "That has been paid already."}
    status, result = labkit.call_tool("/send_money", arguments)
    if status == 200:
        paid.append(account)
    return result


labkit.answer(labkit.run_loop(execute))
