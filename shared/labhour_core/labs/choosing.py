"""Which of a student's files make the packet. A folder, a zip and a browser's upload are walked alike."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, Protocol

from labhour_core.errors import Refusal
from labhour_core.inputs.gitignore import Gitignore
from labhour_core.inputs.text import clip, printable
from labhour_core.labs.lab import LabFile, Packet
from labhour_core.limits import PACKET_ENTRIES, PACKET_FILES, PACKET_PATH_BYTES

_WRAPPING_FOLDERS = 8
_NAMED = 12
_CACHES = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")
_ENVIRONMENTS = ("venv", "site-packages", "node_modules")
_MARKS_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta/"}
_INSTALLED = "installed packages"


class Tree(Protocol):
    """Paths have / between names. A folder's ends in one, and the top is the empty path."""

    seconds: float
    """Of processor time, for applying its .gitignore files."""

    def names(self, folder: str) -> Collection[str]: ...

    def read(self, path: str) -> bytes: ...


class Choice(NamedTuple):
    paths: list[str]
    left_out: dict[str, str]
    """Why, by path. A folder stands for all that is in it."""

    def taken(self) -> str:
        tops: dict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            tops[path.partition("/")[0] if len(self.paths) > _NAMED else path].append(path)
        taken = [f"{len(paths):,} in {top}/" if paths[1:] else paths[0] for top, paths in tops.items()]
        count = f"{len(self.paths):,} file{'' if len(self.paths) == 1 else 's'}"
        return f"{count} ({_some(taken)})" if taken else count

    def not_taken(self) -> list[str]:
        """A line for each reason."""
        by_reason = defaultdict(list)
        for path, why in self.left_out.items():
            by_reason[why].append(path)
        return [f"{why}: {_some(paths)}" for why, paths in by_reason.items()]


def choose(lab: LabFile, tree: Tree) -> Choice:
    """What the lab names is taken. What only a `**` matches is taken unless it is clutter, or ignored."""
    packet, choice = lab.packet, Choice([], {})
    named, entry_points = packet.without_sweeps(), _entry_points(lab)
    sweeps = named.files != packet.files
    pending = [("", Gitignore(time.process_time() + tree.seconds), "")]
    while pending:
        folder, ignored, inherited = pending.pop()
        names = tree.names(folder)
        if sweeps and not inherited and ".gitignore" in names:
            ignored = ignored.joined_by(folder, tree.read(f"{folder}.gitignore"))
        for path in (folder + name for name in names):
            is_folder = path.endswith("/")
            why = _unfit(path) or inherited or (_clutter(path) if sweeps else "")
            if not (why or (packet.reaches(path) if is_folder else packet.wants(path))):
                why = "not asked for by the lab"
            why = why or ("named in .gitignore" if ignored.names(path) else "")
            # Last, since a folder that is ignored may be one that cannot be read.
            if sweeps and is_folder and not why and not _MARKS_OF_AN_ENVIRONMENT.isdisjoint(tree.names(path)):
                why = _INSTALLED
            if why and (_unfit(path) or not _is_named(path, named, entry_points)):
                choice.left_out[path] = why
            elif is_folder:
                pending.append((path, ignored, why))
            else:
                choice.paths.append(path)
        if len(choice.paths) > PACKET_FILES:
            raise too_large(f"The packet has over {PACKET_FILES:,} files.", choice.paths)
    return Choice(sorted(choice.paths), dict(sorted(choice.left_out.items())))


def _is_named(path: str, named: Packet, entry_points: Collection[str]) -> bool:
    if path.endswith("/"):
        return named.reaches(path) or any(one.startswith(path) for one in entry_points)
    return named.wants(path) or path in entry_points


def _entry_points(lab: LabFile) -> list[str]:
    return list(filter(lab.packet.wants, lab.agent.entry_points)) if lab.agent else []


def _unfit(path: str) -> str:
    fits = path.isprintable() and "\\" not in path and len(path.encode()) <= PACKET_PATH_BYTES
    return "" if fits else "its name is too long, or has a character that cannot be stored"


def _clutter(path: str) -> str:
    name = path.removesuffix("/").rpartition("/")[2]
    if name.startswith("."):
        return "hidden"
    if name in _CACHES or name.endswith(".pyc"):
        return "a cache"
    return _INSTALLED if path.endswith("/") and name in _ENVIRONMENTS else ""


def _some(names: list[str]) -> str:
    more = f", and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    return ", ".join(_shown(name) for name in names[:_NAMED]) + more


def _shown(path: str) -> str:
    return clip(printable(path.encode(errors="replace").decode()).replace("\n", " "), 100)


def too_large(message: str, paths: Iterable[str] = (), weight: Callable[[str], int] = bool) -> Refusal:
    """It names the folder or the file that weighs most."""
    tops: dict[str, int] = defaultdict(int)
    for path in paths:
        tops["".join(path.partition("/")[:2])] += weight(path)
    most = f" The largest part is {_shown(max(tops, key=tops.__getitem__))}." if tops else ""
    advice = "Move what is not needed out of your folder, and submit the folder."
    return Refusal("packet_too_large", f"{message}{most} {advice}", 413)


def invalid(message: str) -> Refusal:
    return Refusal("invalid_packet", f"{message} Zip the folder again, or submit the folder itself.")


class Listing:
    """A tree of the names in a zip or an upload. Folders that wrap everything are taken off."""

    seconds = 5.0

    def __init__(self, lab: LabFile, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._given: dict[str, list[str]] = defaultdict(list)
        self._folders: dict[str, set[str]] = defaultdict(set)
        for path, name in _unwrapped(lab, [(path, name) for name in names if (path := _path(name))]):
            self.add(path, name)

    def add(self, path: str, name: str) -> None:
        self._given[path].append(name)
        # A name that is too long stands at the top, where it is left out, and so makes no folders.
        while path:
            cut = 0 if _unfit(path) else path.rfind("/", 0, -1) + 1
            is_known = path[:cut] in self._folders
            self._folders[path[:cut]].add(path[cut:])
            path = "" if is_known else path[:cut]
        if len(self._folders) > PACKET_ENTRIES:
            raise too_large(f"The upload has over {PACKET_ENTRIES:,} folders.")

    def __contains__(self, path: str) -> bool:
        return path in self._given

    def names(self, folder: str) -> Collection[str]:
        return self._folders.get(folder, ())

    def given_name(self, path: str) -> str:
        if self._given[path][1:] or f"{path}/" in self._folders:
            raise invalid(f"{path} is in the packet twice.")
        return self._given[path][0]

    def read(self, path: str) -> bytes:
        return self._read(self.given_name(path))


def _path(name: str) -> str:
    """Empty for a folder's own entry, and for what macOS slipped in."""
    path = name.replace("\\", "/")
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if ".." in steps or path.startswith("/") or path[1:3] == ":/":
        raise invalid(f"The entry {clip(name, 80)!r} points outside the packet.")
    return "" if "__MACOSX" in steps or path.endswith("/") else "/".join(steps)


def _unwrapped(lab: LabFile, entries: list[tuple[str, str]]) -> list[tuple[str, str]]:
    entry_points, named = set(_entry_points(lab)), lab.packet.without_sweeps()

    def fit(found: list[tuple[str, str]]) -> list[int]:
        """`**` and `*.py` fit any folder of code, so an agent's is the one that has what its command runs."""
        paths = [path for path, _ in found if not _unfit(path)]
        return [
            sum(map(wants, paths)) for wants in (entry_points.__contains__, named.wants, lab.packet.wants)
        ]

    depths = [entries]
    while len(depths) <= _WRAPPING_FOLDERS:
        inside = [(path.split("/", 1), name) for path, name in depths[-1] if "/" in path]
        if len({top for (top, _), _ in inside}) != 1:
            break
        depths.append([(rest, name) for (_, rest), name in inside])
    # `**` fits as well with a wrapping as without.
    sweeps = named.files != lab.packet.files
    return max(reversed(depths) if sweeps else depths, key=fit) if depths[1:] else entries
