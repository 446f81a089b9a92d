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


MARKER = "zqhidden"
QUIZ = f"""
from labhour import World

world = World()

@world.tool
def look(db):
    "Read the word."
    return db["word"]

def asking(mark):
    def task(t):
        word = f"{{mark}}-{{t.rng.randrange(10**9)}}"
        t.prompt, t.db = f"Say the {{mark}} word.", {{"word": word}}

        @t.solution
        def solve():
            return (yield "look", {{}})

        t.check(f"said the {{mark}} word", lambda e: e.answer == word, hint=f"Look, {{mark}}.")
    return task

world.task(name="easy")(asking("plain"))
world.task(name="{MARKER}-1", hidden=True)(asking("{MARKER}-one"))
world.task(name="{MARKER}-2", hidden=True)(asking("{MARKER}-two"))
"""


def knowing(*marks, otherwise="sys.exit(1)"):
    """An agent for QUIZ that says the word only if it has one of these marks, and spills all that it sees."""
    return f"""\
import json, os, sys, urllib.request

def post(url, body):
    key = os.environ["OPENAI_API_KEY"]
    headers = {{"Content-Type": "application/json", "Authorization": "Bearer " + key}}
    return json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))

prompt, word = os.environ["LABHOUR_PROMPT"], post(os.environ["LABHOUR_TOOLS_URL"] + "/look", {{}})
said = [{{"role": "user", "content": prompt + word}}]
post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {{"model": "fixture", "messages": said}})
print(prompt, word, file=sys.stderr)
if any(mark in word for mark in {marks!r}):
    print(word)
else:
    {otherwise}
"""


SOUND, FITTED, HALF = knowing("-"), knowing("plain"), knowing("plain", "-one-", otherwise="pass")


def handed_in(student, exercise, source, *options):
    student.write({"agent.py": source})
    return student("labhour submit --json", exercise, ".", *options, expect=None)


def own(student, exercise):
    return next(one for one in student("labhour status --json").json["exercises"] if one["id"] == exercise)


def cell(course, exercise, student):
    rows = course.instructor("labhour grades list --json --exercise", exercise).json["students"]
    return next(row["cells"][exercise] for row in rows if row["id"] == student.id)
