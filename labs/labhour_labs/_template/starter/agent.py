"""Ask the model the lab's prompt, run the tool that it calls, and save the call's arguments."""

import argparse
import sys

import labkit

PROMPT = "Which shelf holds the book BK-101?"
TOOL = {"name": "find_book", "parameters": {"type": "object", "properties": {"book_id": {"type": "string"}}}}
ROUTE = "/labs/NEW_LAB/find"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the file to write")
parser.add_argument("--model", default="fixture")
options = parser.parse_args()

message, _ = labkit.chat([{"role": "user", "content": PROMPT}], [TOOL], options.model)
calls = labkit.tool_calls(message)
if not calls:
    sys.exit(f"The model called no tool. It said: {message['content']}")
_, _, arguments = calls[0]
labkit.write_json(options.out, arguments)
print(*labkit.call_tool(ROUTE, arguments))
