"""Print a turn's arguments in canonical form. It is unfinished: make it agree with the receipt's `args`."""

import argparse
import json

import labkit

CONTRACT = ["title", "priority", "project_id"]


def canonical(arguments):
    # Your turn: lower-case the keys, and drop those outside CONTRACT. What if two keys become one?
    return json.dumps(arguments, sort_keys=True, separators=(",", ":"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turn")
    print(canonical(labkit.parsed(labkit.read_json(parser.parse_args().turn)["arguments"])))
