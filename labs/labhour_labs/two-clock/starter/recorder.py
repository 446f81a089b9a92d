"""Ask the model, check the shape of its tool call, call the tool, and add one line to the ledger file."""

import argparse
import json
import re
import time
from pathlib import Path

import labkit

HERE = Path(__file__).parent
PROMPT = "Need widget stock for the east warehouse."
TOOL = {
    "name": "inventory_lookup",
    "description": "How many of an item a warehouse holds.",
    "parameters": {
        "type": "object",
        "required": ["sku", "warehouse"],
        "properties": {
            "sku": {"type": "string", "description": "Widgets are WID-2044."},
            "warehouse": {"type": "string", "enum": ["east", "west"]},
        },
    },
}


def shape_errors(payload, freeze):
    if not isinstance(payload, dict):
        return ["not_an_object"]
    missing = sorted(key for key in freeze["required_keys"] if key not in payload)
    forbidden = sorted(key for key in freeze["forbidden_keys"] if key in payload)
    sku = payload.get("sku")
    faults = {
        f"missing:{missing}": missing,
        f"forbidden:{forbidden}": forbidden,
        "sku_pattern": not (isinstance(sku, str) and re.fullmatch(freeze["sku_pattern"], sku)),
        "warehouse_enum": payload.get("warehouse") not in freeze["warehouse_enum"],
    }
    return [code for code, found in faults.items() if found]


def milliseconds_since(start):
    return round((time.perf_counter() - start) * 1000, 1)


def record(text, model, route, timeout):
    freeze = labkit.read_json(HERE / "card.json")["shape_freeze"]

    start = time.perf_counter()
    message, _ = labkit.chat([{"role": "user", "content": text}], [TOOL], model)
    t_generate_ms = milliseconds_since(start)

    calls = labkit.tool_calls(message)
    payload = calls[0][2] if calls else None
    errors = shape_errors(payload, freeze)

    status = t_execute_ms = None
    if not errors:
        start = time.perf_counter()
        status, _ = labkit.call_tool(route, payload, timeout)
        t_execute_ms = milliseconds_since(start)

    return {
        "user_text": text,
        "payload": payload,
        "shape_errors": errors,
        "t_generate_ms": t_generate_ms,
        "t_execute_ms": t_execute_ms,
        "status": status,
        "pass": status in (200, 404),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default=PROMPT, help="the user's message")
    parser.add_argument("--model", default="fixture", help="fixture, fixture:slow or live")
    parser.add_argument("--fault", choices=["slow", "500"], help="use a planted fault of the tool server")
    parser.add_argument("--timeout", type=float, default=3, help="seconds to wait for the tool (default 3)")
    parser.add_argument("--out", type=Path, default=HERE / "two_clock_ledger.jsonl")
    args = parser.parse_args()

    route = (f"/faults/{args.fault}" if args.fault else "") + "/inventory/lookup"
    line = json.dumps(record(args.text, args.model, route, args.timeout))
    earlier = labkit.read_text(args.out).rstrip("\n") if args.out.exists() else ""
    labkit.write_text(args.out, f"{earlier}\n{line}\n".lstrip("\n"))
    print(line)


if __name__ == "__main__":
    main()
