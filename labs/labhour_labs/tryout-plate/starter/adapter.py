"""Turn another runner's export into a report. It is unfinished: it believes the summary."""

import argparse
import json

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
    print(json.dumps(report(labkit.read_json(parser.parse_args().export)), indent=2))
