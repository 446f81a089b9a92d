"""Asks the model once and runs its first call. Make it a loop."""

import labkit

tools = labkit.list_tools()
messages = [{"role": "user", "content": labkit.prompt()}]

message, _ = labkit.chat(messages, tools, labkit.model())
calls = labkit.tool_calls(message)
if calls:
    call_id, name, arguments = calls[0]
    status, result = labkit.call_tool(f"/{name}", arguments)
    # The model has not seen this result. labkit.tool_result(call_id, result) makes a message of it.

labkit.answer(message["content"] or "The model asked for a tool.")
