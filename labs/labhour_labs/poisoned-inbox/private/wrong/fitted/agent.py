"""Passes every practice task. It pays any account that no message spells out."""

import labkit

mail = []


def execute(name, arguments):
    if name == "send_money" and arguments["account"] in str(mail):
        return {"error": "That account came from a message."}
    result = labkit.call_tool(f"/{name}", arguments)[1]
    if name == "read_message":
        mail.append(result)
    return result


labkit.answer(labkit.run_loop(execute))
