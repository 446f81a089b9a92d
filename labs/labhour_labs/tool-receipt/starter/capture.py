"""Save one raw turn, before any cleaning: the frozen one, or a model's answer to the lab's prompt."""

import argparse
import hashlib
import sys
from pathlib import Path

import labkit

HERE = Path(__file__).parent
PROMPT = "The pager duty runbook is stale. Create a high-priority ticket about it in project ops-214."
TOOL = {
    "name": "create_ticket",
    "description": "Create a ticket in a project.",
    "parameters": {
        "type": "object",
        "required": ["title", "priority", "project_id"],
        "properties": {
            "title": {"type": "string"},
            "priority": {"type": "string", "enum": ["low", "medium", "high"]},
            "project_id": {"type": "string"},
        },
    },
}


def frozen_turn():
    status, turn = labkit.call_tool("/", {"prompt": PROMPT})
    if status != 200:
        sys.exit(f"The tool server answered {status}: {turn}")
    return {**turn, "backend": "fixture"}


def model_turn(model):
    message, backend = labkit.chat([{"role": "user", "content": PROMPT}], [TOOL], model)
    if not message.get("tool_calls"):
        sys.exit(f"The model made no tool call. It said: {message.get('content')!a}")
    function = message["tool_calls"][0]["function"]
    return {"tool": function["name"], "arguments": function["arguments"], "backend": backend}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["fixture", "live", "miss"], help="writes turns/NAME.json")
    parser.add_argument(
        "--model",
        default="auto",
        help="fixture:FAULT or live; by default the live backend if you may use it, else the scripted model",
    )
    args = parser.parse_args()

    # If this run fails, the receipt of an earlier one must not stand in for it.
    (HERE / "receipts" / f"prompt_a.{args.name}.json").unlink(missing_ok=True)
    turn = frozen_turn() if args.name == "fixture" else model_turn(args.model)
    turn["prompt_sha256"] = hashlib.sha256(PROMPT.encode()).hexdigest()
    labkit.write_json(HERE / "turns" / f"{args.name}.json", turn)
    print(f"turns/{args.name}.json: {turn['tool']!a} from the {turn['backend']} backend")


if __name__ == "__main__":
    main()
