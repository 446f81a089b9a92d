"""Run the agent on one task, within the task's budgets, and save what it did."""

import argparse
from pathlib import Path

import labkit

HERE = Path(__file__).parent


def run(task, model):
    schema = labkit.read_json(HERE / "schemas" / "tool_args.schema.json")
    tool = {"name": "lookup_ticket", "description": "Read some fields of one ticket.", "parameters": schema}
    messages = [{"role": "user", "content": task["user"]}]
    trace = {"tool_calls": [], "events": [], "retries": 0}
    while True:
        message, _ = labkit.chat(messages, [tool], model)
        messages.append(message)
        calls = labkit.tool_calls(message)
        if message.get("content"):
            trace["events"].append({"content": message["content"]})
        for _, name, args in calls:
            trace["tool_calls"].append({"name": name, "args": args})
            trace["events"].append({"tool_args": args})
        # Calls over the budget are recorded, so that the gate sees them, and are not executed.
        if not calls or len(trace["tool_calls"]) > task["budgets"]["max_tool_calls"]:
            return trace
        for call_id, name, args in calls:
            known = name == tool["name"]
            result = labkit.call_tool("/tickets/lookup", args)[1] if known else {"error": "unknown_tool"}
            messages.append(labkit.tool_result(call_id, result))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default=HERE / "fixtures" / "task.json")
    parser.add_argument("--out", type=Path, help="where to save the run; `labhour dual-run` needs none")
    parser.add_argument("--model", default="fixture", help="fixture, fixture:FAULT or live")
    args = parser.parse_args()

    task = labkit.read_json(args.task)
    if args.out:
        # If this run fails, an earlier one must not stand in for it.
        args.out.unlink(missing_ok=True)
    trace = run(task, args.model)
    if args.out:
        labkit.write_json(args.out, trace)
    print(f"Tool calls: {trace['tool_calls']!a}")


if __name__ == "__main__":
    main()
