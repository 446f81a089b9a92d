import json
import os

import requests
from desk import PROMPT, TURNS, answer, call
from litellm import completion

listed = requests.get(os.environ["LABHOUR_TOOLS_URL"], timeout=60).json()["tools"]
tools, messages = (
    [{"type": "function", "function": tool} for tool in listed],
    [{"role": "user", "content": PROMPT}],
)
for _ in range(TURNS):
    reply = completion(model="openai/default", messages=messages, tools=tools).choices[0].message
    messages.append(reply)
    for each in reply.tool_calls or ():
        result = call(each.function.name, **json.loads(each.function.arguments))
        messages.append({"role": "tool", "tool_call_id": each.id, "content": result})
    if not reply.tool_calls:
        break
answer("gave up" if reply.tool_calls else reply.content)
