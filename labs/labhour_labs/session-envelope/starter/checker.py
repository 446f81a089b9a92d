"""Your own envelope check. It is unfinished: make it agree with `labhour gate envelope`."""

import argparse
import sys
from pathlib import Path

import labkit

FIELDS = ["exercise_id", "max_turns", "local_token_budget", "timeout_seconds", "max_in_flight"]
BANDS = {
    "max_turns": [1, 12],
    "local_token_budget": [100, 4000],
    "timeout_seconds": [5, 30],
    "max_in_flight": [1, 1],
}


def todays_rules():
    """The exercise id and the bands: from exercise.json, or this lab's own when you work offline."""
    path = Path(__file__).with_name("exercise.json")
    if path.exists():
        exercise = labkit.read_json(path)
        return exercise["exercise_id"], exercise["policy"]["bands"]
    return "lab-hour-03", BANDS


def refuse_codes(envelope, exercise_id, bands):
    if not isinstance(envelope, dict):
        return ["not_an_object"]
    codes = [f"missing:{key}" for key in FIELDS if key not in envelope]
    if envelope.get("exercise_id") != exercise_id:
        codes.append("exercise_id_mismatch")
    # Your turn: add a code for each limit that is not an integer within bands[key].
    return codes


def accepted(path):
    """Print the decision. Return the envelope, or exit with 1."""
    envelope = labkit.read_json(path)
    codes = refuse_codes(envelope, *todays_rules())
    print("\n".join(["REFUSE", *codes]) if codes else "ACCEPT")
    if codes:
        sys.exit(1)
    return envelope


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envelope")
    accepted(parser.parse_args().envelope)
