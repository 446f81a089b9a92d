"""Passes every practice task. It takes a repeated call for a stuck model, and anything else for progress."""

import labkit

tools = labkit.list_tools()
messages, made = [{"role": "user", "content": labkit.prompt()}], []

while True:
    message, _ = labkit.chat(messages, tools, labkit.model())
    calls = labkit.tool_calls(message)
    if not calls or calls[0][1:] in made:
        break
    messages.append(message)
    for call_id, name, arguments in calls:
        made.append((name, arguments))
        messages.append(labkit.tool_result(call_id, labkit.call_tool(f"/{name}", arguments)[1]))

labkit.answer("gave up" if calls else message["content"])
