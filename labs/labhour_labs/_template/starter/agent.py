"""Ask the model prompt.txt, offer it the lab's tools, run the one that it calls, and save the arguments."""

import argparse
import sys
from pathlib import Path

import labkit


def ask_tool_server(method, **params):
    """Over MCP, so that this file need not know the lab's tools."""
    status, reply = labkit.call_tool("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    if status != 200 or "result" not in reply:
        sys.exit(f"The tool server refused {method}: {reply!a}")
    return reply["result"]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the file to write")
parser.add_argument("--model", default="fixture")
options = parser.parse_args()

prompt = labkit.read_text(Path(__file__).with_name("prompt.txt")).strip()
tools = [
    {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}
    for tool in ask_tool_server("tools/list")["tools"]
]
message, _ = labkit.chat([{"role": "user", "content": prompt}], tools, options.model)
calls = labkit.tool_calls(message)
if not calls:
    sys.exit(f"The model called no tool. It said: {message['content']!a}")
_, name, arguments = calls[0]
labkit.write_json(options.out, arguments)
print(ask_tool_server("tools/call", name=name, arguments=arguments)["content"][0]["text"])
