"""A student's agent: the official `openai` package, and nothing of labhour's."""

import json
import os
import sys
import urllib.request

from openai import OpenAI

TEXT = {"type": "string"}
PARAMETERS = {"type": "object", "properties": {"sku": TEXT, "warehouse": TEXT}}
TOOLS = [{"type": "function", "function": {"name": "inventory_lookup", "parameters": PARAMETERS}}]

client = OpenAI()
messages = [{"role": "user", "content": "Need widget stock for the east warehouse."}]
results = []
while True:
    message = (
        client.chat.completions.create(model=sys.argv[1], messages=messages, tools=TOOLS).choices[0].message
    )
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        url = os.environ["LABHOUR_TOOLS_URL"] + "/inventory/lookup"
        request = urllib.request.Request(
            url, call.function.arguments.encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as reply:
            results.append(json.load(reply))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(results[-1])})
print(json.dumps({"results": results, "answer": message.content}))
