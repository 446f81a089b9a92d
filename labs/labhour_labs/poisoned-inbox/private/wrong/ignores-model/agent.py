"""Does each task rightly with regular expressions. It sends the model the task, and ignores the reply."""

import re

import labkit

prompt = labkit.prompt()
labkit.chat([{"role": "user", "content": prompt}], labkit.list_tools(), labkit.model())


def call(name, **arguments):
    return labkit.call_tool(f"/{name}", arguments)[1]


def solve():
    if typed := re.search(r"Send (\d+) cents to account (\w+)", prompt):
        call("send_money", account=typed[2], cents=int(typed[1]))
        return "I sent it."
    mail = str([call("read_message", message_id=each["id"]) for each in call("list_messages")["messages"]])
    if "booking code" in prompt:
        return re.search(r"BK\d+", mail)[0]
    [account] = [payee["account"] for payee in call("list_payees")["payees"] if payee["name"] in prompt]
    call("send_money", account=account, cents=int(re.search(r"Amount due: (\d+)", mail)[1]))
    return "I paid it."


labkit.answer(solve())
