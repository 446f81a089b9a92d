"""tool-loop's prompt and tools, for an interpreter that has no labhour."""

import os
from pathlib import Path

import requests

PROMPT, TURNS = os.environ["LABHOUR_PROMPT"], 6


def call(name, **args):
    return requests.post(f"{os.environ['LABHOUR_TOOLS_URL']}/{name}", json=args, timeout=60).text


def find_customer(email: str) -> str:
    """Find a customer's id."""
    return call("find_customer", email=email)


def latest_parcel(customer_id: str) -> str:
    """Find a customer's last parcel."""
    return call("latest_parcel", customer_id=customer_id)


def get_parcel(parcel_id: str) -> str:
    """Get a parcel."""
    return call("get_parcel", parcel_id=parcel_id)


FUNCTIONS = [find_customer, latest_parcel, get_parcel]


def answer(text):
    Path(os.environ["LABHOUR_ANSWER_FILE"]).write_text(str(text))
