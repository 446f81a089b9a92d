"""Searches before it asks, and shows the model only the best two passages of any search."""

import labkit

FORM = "Answer from the handbook, with no sentence round the answer."


def search(query):
    found = labkit.call_tool("/search", {"query": query, "limit": 2})[1]
    return [passage["text"] for passage in found.get("passages", [])]


tools = labkit.list_tools()
messages = [{"role": "user", "content": "\n".join([FORM, *search(labkit.prompt()), labkit.prompt()])}]

for _ in range(4):
    message, _ = labkit.chat(messages, tools, labkit.model())
    calls = labkit.tool_calls(message)
    if not calls:
        break
    messages.append(message)
    for call_id, _, arguments in calls:
        query = arguments.get("query") if isinstance(arguments, dict) else arguments
        messages.append(labkit.tool_result(call_id, search(query)))

labkit.answer((message["content"] or "").partition("[")[0])
