"""What a coding agent changed in a copy of a lab's starter, as a diff."""

import difflib
import os
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import plain_text, read_doc, read_file
from labhour_core.limits import TREE_FILES

# What editors, test runners and agents leave behind. A hidden folder is theirs too.
_LITTER = ("__pycache__", "node_modules", "venv", "*.pyc", ".DS_Store", "Thumbs.db", ".gitignore", ".aider*")


def read_tree(top: Path, skip: Callable[[str], bool]) -> dict[str, bytes]:
    """A link is never followed: it stands as the path that it holds."""
    files = {}
    for folder, folders, names in os.walk(top):
        here = Path(folder).relative_to(top)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        folders[:] = [name for name in folders if not (name[0] == "." or _is_litter(name))]
        for name in (name for name in (*names, *links) if not _is_litter(name)):
            path, file = (here / name).as_posix(), Path(folder, name)
            if not skip(path) and (file.is_symlink() or file.is_file()):
                files[path] = os.fsencode(file.readlink()) if file.is_symlink() else read_file(file)
        if len(files) > TREE_FILES:
            message = f"{top} has over {TREE_FILES} files. Name a folder that holds only the lab's."
            raise Refusal("packet_too_large", message)
    return files


def _is_litter(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _LITTER)


def changes(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> dict[str, str]:
    """Each changed file's part of a diff in git's form. Line ends and encodings are no change."""
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    parts = {name: "".join(_diff(name, before.get(name), after.get(name))) for name in names}
    return {name: part for name, part in parts.items() if part}


def _lines(data: bytes | None, name: str) -> list[str] | None:
    """None for a file that is not text, or is too large to be part of a patch."""
    try:
        text: str = read_doc(data, name, plain_text).value if data else ""
    except Unchecked:
        return None
    *whole, last = text.replace("\r\n", "\n").split("\n")
    ending = [f"{last}\n\\ No newline at end of file\n"] if last else []
    return None if "\0" in text else [*(f"{line}\n" for line in whole), *ending]


def _quoted(path: str) -> str:
    """As git writes a name that has more than plain characters."""
    escaped = "".join(
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path)
    )
    return path if escaped == path and " " not in path else f'"{escaped}"'


def _diff(name: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    old, new = _lines(before, name), _lines(after, name)
    if before is not None and after is not None and old is not None and old == new:
        return
    a, b = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield f"diff --git {a} {b}\n"
    if before is None or after is None:
        yield f"{'new' if before is None else 'deleted'} file mode 100644\n"
    a, b = "/dev/null" if before is None else a, "/dev/null" if after is None else b
    if old is None or new is None:
        yield f"Binary files {a} and {b} differ\n"
    else:
        yield from difflib.unified_diff(old, new, a, b)
