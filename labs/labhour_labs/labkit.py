"""What the starters share: the lab's model, its tools, and files. Standard library only, Python 3.9+.

Under `labhour run` it talks to the class. Otherwise it talks to `labhour tools LAB` on this laptop
(set LABHOUR_TOOLS_URL if that is on another port), and never reads an API key of your own.
"""

import json
import os
import sys
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

IN_SESSION = bool(os.environ.get("LABHOUR_SESSION"))
TOOLS_URL = (os.environ.get("LABHOUR_TOOLS_URL") or "http://127.0.0.1:8765").rstrip("/")
MODEL_URL = os.environ["OPENAI_BASE_URL"] if IN_SESSION else f"{TOOLS_URL}/v1"
API_KEY = os.environ["OPENAI_API_KEY"] if IN_SESSION else "offline"

# A campus web proxy cannot reach this laptop's own ports.
_OPENER = build_opener(ProxyHandler({})) if "//127.0.0.1" in TOOLS_URL else build_opener()


def post(url, body, timeout, headers=None):
    """Return (status, reply, headers), for a 404 or a 500 too. The status is None after a timeout."""
    data = json.dumps(body).encode()
    return _send(Request(url, data, {"Content-Type": "application/json", **(headers or {})}), timeout)


def _send(request, timeout):
    try:
        try:
            response = _OPENER.open(request, timeout=timeout)
        except HTTPError as error:
            response = error
        with response:
            return response.getcode(), parsed(response.read().decode(errors="replace")), response.headers
    except (OSError, HTTPException) as error:
        if "timed out" in str(error):
            return None, None, {}
        advice = "Ask the instructor." if IN_SESSION else "Use `labhour run`, or start `labhour tools LAB`."
        sys.exit(f"No answer from {request.full_url} ({error}). {advice}")


def call_tool(route, args, timeout=30):
    """Return the tool server's (status, reply)."""
    return post(TOOLS_URL + route, args, timeout)[:2]


def chat(messages, tools, model):
    """One model call, never retried. Return the assistant's message, and which backend answered."""
    body = {"model": model, "messages": messages}
    if tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    signed = {"Authorization": f"Bearer {API_KEY}"}
    # No timeout of its own: the proxy ends the call at the envelope's, after any wait in its queue.
    status, reply, headers = post(f"{MODEL_URL}/chat/completions", body, None, signed)
    if status == 200:
        return reply["choices"][0]["message"], headers.get("X-Labhour-Backend", "fixture")
    error = reply.get("error") if isinstance(reply, dict) else None
    why = f"{error.get('code')}: {error.get('message')}" if isinstance(error, dict) else status or "timed out"
    sys.exit(f"The model call failed. {why}")


def tool_calls(message):
    """The message's tool calls as (id, name, arguments)."""
    return [
        (call["id"], call["function"]["name"], parsed(call["function"]["arguments"] or "{}"))
        for call in message.get("tool_calls") or []
    ]


def tool_result(call_id, result):
    return {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}


def prompt():
    """The task of this episode of a world lab."""
    return os.environ.get("LABHOUR_PROMPT") or sys.exit(
        "Run this as: labhour eval EXERCISE -- python agent.py"
    )


def model():
    """The agent's first argument, such as `fixture` or `live`. `default` leaves the choice to the class."""
    return sys.argv[1] if len(sys.argv) > 1 else "default"


def list_tools():
    """The lab's tools, as `chat` takes them. In a world lab, a tool's route is / and its name."""
    status, reply, _ = _send(Request(TOOLS_URL), 30)
    if status != 200:
        sys.exit(f"The tools could not be listed: {reply}")
    return [{key: tool[key] for key in ("name", "description", "parameters")} for tool in reply["tools"]]


def run_loop(execute, most_turns=10):
    """Give the model the task, have `execute(name, arguments)` make its calls, and return its answer."""
    tools, messages = list_tools(), [{"role": "user", "content": prompt()}]
    for _ in range(most_turns):
        message, _ = chat(messages, tools, model())
        if not tool_calls(message):
            return message["content"]
        messages.append(message)
        messages += [tool_result(call_id, execute(name, args)) for call_id, name, args in tool_calls(message)]
    return "gave up"


def answer(text):
    """Give the episode's answer, which may have several lines."""
    if os.environ.get("LABHOUR_ANSWER_FILE"):
        write_text(os.environ["LABHOUR_ANSWER_FILE"], "" if text is None else str(text))
    else:
        print(text)


def parsed(text):
    """The JSON in the text, or else the text itself: a model's mistake is evidence too."""
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return text


def read_text(path):
    """A file as UTF-8 or as PowerShell's UTF-16, with its line ends made plain."""
    try:
        data = Path(path).read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        sys.exit(f"{path} cannot be read: {error}")
    return text.replace("\r\n", "\n")


def read_json(path):
    try:
        return json.loads(read_text(path))
    except ValueError as error:
        sys.exit(f"{path} is not valid JSON: {error}")


def write_text(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def write_json(path, value):
    write_text(path, json.dumps(value, indent=2) + "\n")
