"""Turn another runner's export into a report and a diff. It is unfinished: it believes the summary."""

import argparse
import json
from pathlib import Path

import labkit


def report(export):
    # Your turn: take each field from export["steps"]. Did the tests run after the last edit?
    green = "tests pass" in export["summary"]
    return {
        "tests_ran": green,
        "tests_exit": 0 if green else 1,
        "stop_reason": export["finish"],
        "files_touched": ["clamp_span.py"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export")
    parser.add_argument(
        "--out", type=Path, default=Path("adapted"), help="the folder for `labhour gate plate`"
    )
    args = parser.parse_args()

    export = labkit.read_json(args.export)
    labkit.write_json(args.out / "report.json", report(export))
    labkit.write_text(args.out / "diff.patch", export["patch"])
    print(json.dumps(report(export), indent=2))
