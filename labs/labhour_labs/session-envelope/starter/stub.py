"""A stub agent that checks its envelope first, and calls the model only if the envelope is accepted."""

import argparse

import labkit
from checker import accepted

PROMPT = "Need widget stock for the east warehouse."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envelope")
    parser.add_argument("--turns", type=int, default=1, help="how many calls to make, one after another")
    parser.add_argument("--model", default="fixture", help="fixture, or live if you are a volunteer")
    args = parser.parse_args()

    envelope = accepted(args.envelope)
    for turn in range(1, args.turns + 1):
        _, backend = labkit.chat([{"role": "user", "content": PROMPT}], [], args.model)
        print(f"turn {turn} of {envelope['max_turns']}: the {backend} backend answered")


if __name__ == "__main__":
    main()
