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
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})})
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
        sys.exit(f"No answer from {url} ({error}). {advice}")


def call_tool(route, args, timeout=10):
    """Return the tool server's (status, reply)."""
    return post(TOOLS_URL + route, args, timeout)[:2]


def chat(messages, tools, model):
    """One model call, never retried. Return the assistant's message, and which backend answered."""
    body = {"model": model, "messages": messages}
    if tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    signed = {"Authorization": f"Bearer {API_KEY}"}
    status, reply, headers = post(f"{MODEL_URL}/chat/completions", body, 300, signed)
    if status == 200:
        return reply["choices"][0]["message"], headers.get("X-Labhour-Backend", "fixture")
    error = reply.get("error") if isinstance(reply, dict) else None
    why = f"{error.get('code')}: {error.get('message')}" if isinstance(error, dict) else status or "timed out"
    sys.exit(f"The model call failed. {why}")


def tool_calls(message):
    """The message's tool calls as (id, name, arguments)."""
    return [
        (call["id"], call["function"]["name"], parsed(call["function"]["arguments"]))
        for call in message.get("tool_calls") or []
    ]


def tool_result(call_id, result):
    return {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}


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
