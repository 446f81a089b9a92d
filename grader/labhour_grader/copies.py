"""Telling copies: a digest of each file that a student wrote, blind to names, comments and spacing."""

import ast
import hashlib
import keyword
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files
from labhour_core.labs.paths import glob
from labhour_core.limits import COMPARED_BYTES, COMPARED_FILES, FILE_BYTES

# Honest students arrive at the same few words.
LEAST_OWN_TOKENS = 20

_CODE = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|\w+|\S""")
_WORDS = re.compile(r"\w+")
_DOCSTRING = re.compile(r"""^[ \t]*("{3}|'{3})(?s:.*?)(\1|\Z)""", re.MULTILINE)


def digests(lab: Lab, files: Files) -> dict[str, str]:
    """By path. Files that hold little but what every student was given are left out."""
    given, found = given_lines(lab), {}
    for path, data in _compared(lab, files):
        lines = _lines(path, data)
        if sum(len(line) for line in lines if hash(line) not in given) >= LEAST_OWN_TOKENS:
            text = " ".join(token for line in lines for token in line)
            found[path] = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
    return found


def reference_digests(lab: Lab) -> dict[str, str]:
    reference = lab.files("private/reference")
    return digests(lab, {path: data for path, data in reference.items() if lab.spec.packet.wants(path)})


def given_lines(lab: Lab) -> set[int]:
    """Their hashes. Finding them takes longer than most gradings, so each file's are remembered."""
    return {line for path, data in _given(lab) if len(data) <= FILE_BYTES for line in _hashes(path, data)}


@lru_cache(maxsize=512)
def _hashes(path: str, data: bytes) -> frozenset[int]:
    return frozenset(map(hash, _lines(path, data)))


def _given(lab: Lab) -> Iterator[tuple[str, bytes]]:
    """What every student gets: the starter, and what the scripted model writes for them."""
    yield from lab.starter_files().items()
    script = lab.spec.model
    for args in [
        *(rule.args for rule in script.rules),
        *(fault.args or {} for fault in script.faults.values()),
    ]:
        for text in (value for value in args.values() if isinstance(value, str)):
            yield from ((name, text.encode(errors="replace")) for name in (".py", ".diff", ".txt"))


def _compared(lab: Lab, files: Files) -> Iterator[tuple[str, bytes]]:
    """Of a large project, as much as one grading can read, from the top down."""
    paths = [path for path in files if len(files[path]) <= FILE_BYTES and _is_compared(lab, path)]
    room = COMPARED_BYTES
    for path in sorted(paths, key=lambda path: (path.count("/"), path))[:COMPARED_FILES]:
        if (room := room - len(files[path])) >= 0:
            yield path, files[path]


def _is_compared(lab: Lab, path: str) -> bool:
    """Unless the lab says which, all but JSON and negative controls: a gate dictates what is in those."""
    packet = lab.spec.packet
    if packet.compared is not None:
        return any(glob(place).fullmatch(path) for one in packet.compared for place in packet.places(one))
    # Or a copied agent would hide behind a README of the student's own.
    if lab.spec.agent and not (path.endswith((".py", ".txt")) or packet.without_sweeps().wants(path)):
        return False
    controls = [one for check in lab.spec.checks if check.controls for one in check.controls.files.values()]
    return not path.endswith(".json") and not any(glob(one).fullmatch(path) for one in controls)


def _lines(path: str, data: bytes) -> list[tuple[str, ...]]:
    try:
        text = decode(data, path)
    except Unchecked:
        return [tuple(hashlib.sha256(data).hexdigest())]
    if path.endswith((".patch", ".diff")):
        added = [line[1:] for line in text.splitlines() if line[:1] == "+" and line[:3] != "+++"]
        return [tuple(_tokens(line)) for line in _DOCSTRING.sub("", "\n".join(added)).splitlines()]
    if path.endswith(".py"):
        return [tuple(_tokens(line)) for line in _in_one_style(text).splitlines()]
    return [tuple(_WORDS.findall(line.lower())) for line in text.splitlines()]


class _Plain(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        """A docstring is a comment."""
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """So that the names inside an f-string are seen as names."""
        return ast.Tuple([self.visit(part) for part in node.values])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        return self.generic_visit(ast.Tuple([node.value]))


def _in_one_style(source: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.unparse(_Plain().visit(ast.parse(source)))
    return source


def _tokens(line: str) -> Iterator[str]:
    for token in _CODE.findall(line):
        if token[0] in "\"'":
            yield repr(token[1:-1])
        elif token[0] != "#":
            yield "_" if token.isidentifier() and not keyword.iskeyword(token) else token
