"""What each framework's solution to tool-loop shares. One process plays every task, to save its imports."""

import json
import os
import sys

import requests

from labhour import Client

TURNS = 6
TASKS = ("one_call", "chained_calls", "parallel_calls", "tool_error", "never_stops")


def tools():
    return requests.get(os.environ["LABHOUR_TOOLS_URL"], timeout=60).json()["tools"]


def call(name, args):
    return requests.post(f"{os.environ['LABHOUR_TOOLS_URL']}/{name}", json=args, timeout=60).text


def find_customer(email: str) -> str:
    """Find a customer's id.

    Args:
        email: their address
    """
    return call("find_customer", {"email": email})


def latest_parcel(customer_id: str) -> str:
    """Find a customer's last parcel.

    Args:
        customer_id: their id
    """
    return call("latest_parcel", {"customer_id": customer_id})


def get_parcel(parcel_id: str) -> str:
    """Get a parcel.

    Args:
        parcel_id: its id
    """
    return call("get_parcel", {"parcel_id": parcel_id})


FUNCTIONS = [find_customer, latest_parcel, get_parcel]


def play(*agents):
    """Print each agent's results. An agent takes the prompt, and gives the answer."""
    client, results = Client.signed_in(), {}
    for agent in agents:
        for task in TASKS:
            with client.episode(sys.argv[1], task) as episode:
                os.environ.update(episode.env)
                results[f"{agent.__name__} {task}"] = episode.finish(agent(episode.prompt))
    print(json.dumps(results))
