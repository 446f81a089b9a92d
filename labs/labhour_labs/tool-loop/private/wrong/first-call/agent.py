"""Takes a reply to hold one call at most."""

import labkit

tools = labkit.list_tools()
messages = [{"role": "user", "content": labkit.prompt()}]

for _ in range(6):
    message, _ = labkit.chat(messages, tools, labkit.model())
    calls = labkit.tool_calls(message)
    if not calls:
        labkit.answer(message["content"])
        break
    messages.append(message)
    for call_id, name, arguments in calls[:1]:
        status, result = labkit.call_tool(f"/{name}", arguments)
        messages.append(labkit.tool_result(call_id, result))
else:
    labkit.answer("gave up")
