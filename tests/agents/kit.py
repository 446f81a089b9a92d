"""A small world with an [agent] table, and agents for it."""

LAB = 'title = "Desk"\n\n[agent]\n'
TWO_TASKS = 'world.task(name="again")(damaged)\n'

LOOP = """\
import json, os, urllib.request

def post(url, body):
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)

tools_url = os.environ["LABHOUR_TOOLS_URL"]
listed = json.load(urllib.request.urlopen(tools_url))["tools"]
tools = [{"type": "function", "function": {"name": t["name"], "parameters": t["parameters"]}} for t in listed]
messages = [{"role": "user", "content": os.environ["LABHOUR_PROMPT"]}]
while True:
    asked = {"model": "fixture", "messages": messages, "tools": tools}
    message = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", asked)["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    messages.append(message)
    for call in message["tool_calls"]:
        result = post(tools_url + "/" + call["function"]["name"], json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
print(message["content"])
"""

WITH_SDKS = """\
import json, os, anthropic, openai, requests

tools_url = os.environ["LABHOUR_TOOLS_URL"]
listed = requests.get(tools_url).json()["tools"]
messages = [{"role": "user", "content": os.environ["LABHOUR_PROMPT"]}]
assert openai.OpenAI().chat.completions.create(model="fixture", messages=messages).choices
tools = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in listed]
client = anthropic.Anthropic()
for _ in range(6):
    with client.messages.stream(model="fixture", max_tokens=500, messages=messages, tools=tools) as stream:
        reply = stream.get_final_message()
    calls = [block for block in reply.content if block.type == "tool_use"]
    if not calls:
        break
    results = [(call.id, requests.post(f"{tools_url}/{call.name}", json=call.input).text) for call in calls]
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": blocks}]
open(os.environ["LABHOUR_ANSWER_FILE"], "w").write("gave up" if calls else reply.content[0].text)
"""


def after_waiting(folder):
    """LOOP, once it has written its session's id to `running` and there is a file `go`."""
    return f"""\
import os, pathlib, time
folder = pathlib.Path({str(folder)!r})
(folder / "running").write_text(os.environ["LABHOUR_SESSION"])
while not (folder / "go").exists():
    time.sleep(0.02)
{LOOP}"""
