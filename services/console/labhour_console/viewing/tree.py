"""An upload's paths as folders, and which of them to read first."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

_FIRST = (".pdf", ".md", ".ipynb", ".patch", ".diff", ".py")


@dataclass
class Folder:
    path: str = ""
    """Empty, or with a slash at its end."""
    folders: dict[str, "Folder"] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Their names."""
    count: int = 0
    """Of the files at any depth."""


def tree_of(paths: Iterable[str]) -> Folder:
    top = Folder()
    for path in sorted(paths, key=str.casefold):
        *above, name = path.split("/")
        here = top
        here.count += 1
        for part in above:
            here = here.folders.setdefault(part, Folder(f"{here.path}{part}/"))
            here.count += 1
        here.files.append(name)
    return top


def first_to_read(paths: Iterable[str]) -> str | None:
    """A report before code, and both before data, which tends to lie deeper."""

    def place(path: str) -> tuple[int, int, str]:
        ending = PurePosixPath(path).suffix.lower()
        return path.count("/"), _FIRST.index(ending) if ending in _FIRST else len(_FIRST), path

    return min(paths, key=place, default=None)
