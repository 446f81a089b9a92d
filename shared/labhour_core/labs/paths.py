"""Paths in a student's folder, as `lab.toml` writes them."""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

SWEEP = "**"
"""In a packet's path, any number of folders. At its end, all that is in them."""


@lru_cache(maxsize=1024)
def glob(path: str) -> re.Pattern[str]:
    """A packet's path as a pattern, with a group for its `*`. As in a shell, stars skip hidden files."""
    name = r"(?!\.)[^/]+"
    steps = [
        f"(?:{name}/)*" if step == SWEEP else f"({name})".join(map(re.escape, step.split("*"))) + "/"
        for step in path.split("/")
    ]
    whole = "".join(steps)
    return re.compile(whole + name if path.endswith(SWEEP) else whole[:-1])


def _relative(path: str) -> str:
    names = path.split("/")
    if any(name in ("", ".", "..") or name.count("*") > 1 for name in names) or re.search(r"[\\:\0]", path):
        raise ValueError("a path is relative, with / between names, no .. and at most one * in a name")
    return path


def _pattern(path: str) -> str:
    names = path.split("/")
    if SWEEP in names:
        names[names.index(SWEEP)] = "*"
    if any(SWEEP in name for name in names):
        raise ValueError("** stands once in a path, as a whole name: src/** or **/*.py")
    _relative("/".join(names))
    return path


RelativePath = Annotated[str, AfterValidator(_relative)]
PathPattern = Annotated[str, AfterValidator(_pattern)]
