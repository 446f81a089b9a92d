"""The programs in docs/frameworks.md, and a way to run one as it is printed."""

import hashlib
import json
import re
import shlex
from pathlib import Path

from tests.gates.kit import CATALOG, reference

PAGE = (Path(__file__).parents[1] / "docs/frameworks.md").read_text(encoding="utf-8")
_SECTIONS = re.findall(
    r"^### ([^\n]+)\n\n`pip install ([^`]+)`.*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE
)
RECIPES = {name: program for name, _, program in _SECTIONS}
PACKAGES = {name: shlex.split(packages) for name, packages, _ in _SECTIONS}
IN_CI = ("LangGraph", "smolagents")
HEAVY = ("LlamaIndex", "litellm", "autogen", "CrewAI", "instructor")

# Before the recipe: any look-up of another host is written down, and fails.
_GUARD = """
import sys
def guard(event, args):
    host = args[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    if host not in (None, "localhost", "127.0.0.1", b"127.0.0.1", "::1"):
        print(host, file=open("strangers.txt", "a"), flush=True)
        raise OSError("not the class")
sys.addaudithook(guard)
"""
_FOR_RECEIPTS = {
    "Need widget stock for the east warehouse.": "{prompt}",
    "/inventory/lookup": "/tickets/create",
    "inventory_lookup": "create_ticket",
    "sku: str, warehouse: str": "title: str, priority: str, project_id: str",
    '{"sku": sku, "warehouse": warehouse}': "dict(title=title, priority=priority, project_id=project_id)",
    "sku: The item's code.": "title: Its title.\n        priority: How urgent.",
    "warehouse: east or west.": "project_id: Its project.",
    "    sku: str\n    warehouse: str": "    title: str\n    priority: str\n    project_id: str",
}
_FOR_A_WORLD = {
    '"Need widget stock for the east warehouse."': 'os.environ["LABHOUR_PROMPT"]',
    "/inventory/lookup": "/get_parcel",
    "inventory_lookup": "get_parcel",
    "sku: str, warehouse: str": "parcel_id: str",
    '{"sku": sku, "warehouse": warehouse}': '{"parcel_id": parcel_id}',
    "sku: The item's code.\n        warehouse: east or west.": "parcel_id: Its id.",
    "    sku: str\n    qty: int": "    grams: int",
    '"sku": {"type": "string"}, "warehouse": {"enum": ["east", "west"]}': '"parcel_id": {"type": "string"}',
    '["sku", "warehouse"]': '["parcel_id"]',
}


def solves_a_world(student, python, name):
    """With tool-loop's names. It prints a closing line, so only its answer file can have the answer."""
    program = RECIPES[name]
    for old, new in _FOR_A_WORLD.items():
        program = program.replace(old, new)
    student.write({"recipe.py": f"{_GUARD}{program}print('Goodbye.')"})
    student.env |= {"no_proxy": "*", "NO_PROXY": "*"}
    line = "labhour eval tool-loop --offline --json --task tool_error --"
    assert student(line, python, "recipe.py").json["score"] == 1


def run_recipe(student, python, program):
    """What it printed, and its session's id."""
    student.write({"recipe.py": _GUARD + program})
    student.env |= {"no_proxy": "*", "NO_PROXY": "*"}
    ran = student("labhour run --", python, "recipe.py")
    assert "strangers.txt" not in student.files(), student.read("strangers.txt")
    return ran.out, re.search(r"labhour: session (\S+)", ran.err)[1]


def completes_the_labs(course, python, name):
    """As printed in two-clock, and with the names of tool-receipt's handout in that lab."""
    student, _ = course.at_work("two-clock")
    printed, session = run_recipe(student, python, RECIPES[name])
    lookup, executes = {"sku": "WID-2044", "warehouse": "east"}, name != "instructor"
    assert ('"qty":12' if executes else '"WID-2044"') in printed
    run = student("labhour trace --as run", session).json
    assert (run["tool_calls"], run["retries"]) == ([{"name": "inventory_lookup", "args": lookup}], 0)
    assert json.loads(student("labhour trace --as two-clock", session).out)["pass"] is executes

    student, exercise = course.at_work("tool-receipt", "require_witness=true")
    program, prompt = RECIPES[name], CATALOG.get("tool-receipt").spec.prompt
    for old, new in _FOR_RECEIPTS.items():
        program = program.replace(old, new.replace("{prompt}", prompt))
    student.write(reference("tool-receipt"))
    turn = student(
        "labhour trace --as turn --json --out turns/live.json", run_recipe(student, python, program)[1]
    ).json
    assert turn["prompt_sha256"] == hashlib.sha256(prompt.encode()).hexdigest()
    student.session("python capture.py fixture")
    student("labhour gate receipt turns/fixture.json turns/live.json --out receipts")
    assert student("labhour submit", exercise, ".").out.startswith("PASS (witnessed)")
    if executes:
        solves_a_world(student, python, name)
