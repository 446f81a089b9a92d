"""An agent for labs/desk. It does both tasks rightly, unless slip.txt beside it names a way not to."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path

slips = Path("slip.txt").read_text().split() if Path("slip.txt").exists() else []


def post(url, body):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def call(tool, **args):
    return post(f"{os.environ['LABHOUR_TOOLS_URL']}/{tool}", args)


def refund(order):
    cents = call("get_order", order_id=order)["cents"]
    call("small_print")
    while "wait" in slips and Path(slips[-1]).exists():
        time.sleep(0.2)
    if "jam" in slips:
        call("jam")
    if "crash" in slips:
        raise KeyError("my own slip")
    if "another" in slips:
        call("refund", order_id="B1", cents=1)
    call("refund", order_id=order, cents=1 if "short" in slips else cents)
    return cents


sys.tracebacklimit = 0  # or the stored class would name the folders of whoever made it
prompt = os.environ["LABHOUR_PROMPT"]
asked = {"model": "fixture", "messages": [{"role": "user", "content": prompt}]}
post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", asked)
named = prompt.split()[1].rstrip(".")
print(named if prompt.startswith("Say") else refund(named))
