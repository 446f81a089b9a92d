"""Joining a script in lua/ to the modules in lua/lib/ that it requires, since Redis has no `require`.

A script says what it does, requires its modules, and declares its inputs with `store.inputs`. A module
returns a table and shares nothing else. `require('constants')` has CONSTANTS, always as `const.NAME`.
`include('name')` is another script, as a function that reads whatever ARGV then is.
"""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from labhour_core import limits
from labhour_core.course.people import BASELINE_ID
from labhour_core.course.policy import Policy
from labhour_core.course.rehearsal import PREFIX
from labhour_core.models.offer import ONLY_UPSTREAM
from labhour_store.keys import FORMAT

WAITER_LASTS_MS = 6000
CLAIM_LASTS_MS = 10_000

FILES = {
    path.relative_to(folder).as_posix().removesuffix(".lua"): path
    for folder in Path(__file__).parent.glob("**/lua")
    for path in folder.rglob("*.lua")
}
"""Each lies in the lua/ beside its Python, and is known by its name alone: `admit`, or `lib/budget`."""
SCRIPTS = sorted(name for name in FILES if not name.startswith("lib/"))
CONSTANTS = {
    "BASELINE_ID": BASELINE_ID,
    "FORMAT": FORMAT,
    "SIMULATED": PREFIX,
    "ONLY_UPSTREAM": ONLY_UPSTREAM,
    # $10,000. Redis's Lua writes numbers with 14 significant digits.
    "MOST_NANODOLLARS_A_CALL": 10**13,
    "WAITER_LASTS_MS": WAITER_LASTS_MS,
    "CLAIM_LASTS_MS": CLAIM_LASTS_MS,
    # From a call's deadline until its lease expires: time for a living proxy to settle it.
    "SETTLE_GRACE_MS": 1000,
    # How long a job may stand in RQ's queue before a second one is added in case it was lost.
    "JOB_LOST_MS": 20_000,
    # After which an episode that nobody ended is no longer told of outages.
    "RUNNING_LASTS_MS": 6 * 3600 * 1000,
    "EVENT_OVERHEAD_BYTES": 300,
    "STORE_RESERVE_PERCENT": 10,
    "STORE_RESERVE_BYTES": 2 * limits.MIB,
    "BOARD_POINTS": 300,
    "USUAL_CALLS_PER_MINUTE": Policy().calls_per_minute,
} | {name: value for name, value in vars(limits).items() if name.isupper()}

_REQUIRE = re.compile(r"require\('(\w+)'\)")
_PLACE = re.compile(r"(?:script: |call to f_)(\w{40})(?:, on|\):) @user_script:(\d+)")  # Redis 7, or 6
_INCLUDE = re.compile(r"include\('(\w+)'\)")


class Linked(NamedTuple):
    source: str
    origins: list[str]
    """For each line of the source, the file and line that it came from."""


@cache
def link(name: str) -> Linked:
    files: dict[str, str] = {}
    _gather(name, files)
    used = sorted(set(re.findall(r"\bconst\.([A-Z]\w*)", "".join(files.values()))))
    constants = ", ".join(f"{word} = {json.dumps(CONSTANTS[word])}" for word in used)
    lines = [(f"local ARGV, lib_constants = ARGV, {{{constants}}}", "constants")]
    for path, text in files.items():
        own = _INCLUDE.sub(r"script_\1", _REQUIRE.sub(r"lib_\1", text)).splitlines()
        numbered = [(line, f"{path}.lua:{number}") for number, line in enumerate(own, 1)]
        if path.startswith("lib/"):
            opening = f"local {path.replace('/', '_')} = (function()"
            numbered = [(opening, path), *numbered, ("end)()", path)]
        elif path != name:
            numbered = [(f"local function script_{path}()", path), *numbered, ("end", path)]
        lines += numbered
    return Linked("\n".join(line for line, _ in lines), [origin for _, origin in lines])


def place_of(error: str) -> str | None:
    """The file and line that Redis's error speaks of, if it came from a script."""
    found = _PLACE.search(error)
    for name in SCRIPTS if found else ():
        linked = link(name)
        if found and hashlib.sha1(linked.source.encode(), usedforsecurity=False).hexdigest() == found[1]:
            return f"{linked.origins[int(found[2]) - 1]}, run by {name}.lua"
    return None


def _gather(path: str, files: dict[str, str]) -> None:
    """Add a file after all that it requires."""
    text = FILES[path].read_text()
    for module in _REQUIRE.findall(text):
        if module != "constants" and f"lib/{module}" not in files:
            _gather(f"lib/{module}", files)
    for script in _INCLUDE.findall(text):
        _gather(script, files)
    files[path] = text
