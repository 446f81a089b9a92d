"""Applying a diff to files in memory, so that no path in it can reach a disk."""

from pathlib import PurePosixPath

from labhour_core.inputs.text import clip, decode, printable
from labhour_core.labs.packets import Files
from labhour_core.limits import MIB, PATCHED_BYTES, PATCHED_FILES, PATCHED_PATH_BYTES
from labhour_grader.formats.diffs import FileChange, Hunk, MalformedPatch, read_diff

_FILE_MODES = (None, "100644", "100755")


class DoesNotApply(Exception):
    pass


def apply_patch(starter: Files, diff: str) -> Files:
    try:
        changes = read_diff(diff)
    except MalformedPatch as error:
        raise DoesNotApply(f"The patch is not a diff: {error}.") from None
    if len(changes) > PATCHED_FILES:
        raise DoesNotApply(f"The patch changes over {PATCHED_FILES} files.")
    files = dict(starter)
    for change in changes:
        _check_change(change, files)
        _apply_change(change, files)
        if sum(map(len, files.values())) > PATCHED_BYTES:
            raise DoesNotApply(f"The patched files come to over {PATCHED_BYTES // MIB} MiB.")
    return files


def _refusal(path: str, why: str) -> DoesNotApply:
    return DoesNotApply(f"{clip(printable(path), 120)} {why}.")


def _check_change(change: FileChange, files: Files) -> None:
    for path in filter(None, (change.old, change.new)):
        if {"", ".", ".."} & set(path.split("/")) or "\\" in path or not path.isprintable():
            raise _refusal(path, "is not a plain path inside the starter")
        if len(path.encode()) > PATCHED_PATH_BYTES:
            raise _refusal(path, f"is a path of over {PATCHED_PATH_BYTES} bytes")
        if change.mode not in _FILE_MODES:
            raise _refusal(path, "is a symbolic link or a submodule, and only files are accepted")
        if change.binary:
            raise _refusal(path, "has a binary change, and only text is accepted")
    if change.old and change.old not in files:
        raise _refusal(change.old, "is not among the starter's files")
    if change.new and change.new != change.old and any(_clash(change.new, name) for name in files):
        raise _refusal(change.new, "is made as a new file, but the name is taken")


def _clash(one: str, other: str) -> bool:
    """The same file, or one a folder of the other. A Mac's disk ignores case."""
    first, second = PurePosixPath(one.casefold()), PurePosixPath(other.casefold())
    return first.is_relative_to(second) or second.is_relative_to(first)


def _apply_change(change: FileChange, files: Files) -> None:
    path = change.old or change.new or ""
    data = files[change.old] if change.old else b""
    if change.hunks:
        data = _apply_hunks(decode(data, path), change.hunks, path).encode()
    if change.old and not change.copy:
        del files[change.old]
    if change.new:
        files[change.new] = data


def _apply_hunks(text: str, hunks: list[Hunk], path: str) -> str:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    bare = [line.rstrip() for line in lines]
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(hunks, 1):
        body = _without_blank_tail(hunk.lines)
        at = _place(body, hunk.old_start, bare, done)
        if at is None:
            raise _refusal(path, f"in the starter does not have the lines that hunk {number} expects")
        result += lines[done:at]
        done = at
        for line in body:
            if line[0] != "-":
                result.append(line[1:].rstrip("\r\n") if line[0] == "+" else lines[done])
            done += line[0] != "+"
    return "".join(f"{line}\n" for line in result + lines[done:])


def _without_blank_tail(body: list[str]) -> list[str]:
    """With counts that are not trusted, a blank line after a hunk looks like context."""
    end = len(body)
    while end and body[end - 1].isspace():
        end -= 1
    has_anchor = any(line[0] != "+" for line in body[:end])
    return body[:end] if has_anchor else body


def _place(body: list[str], old_start: int, lines: list[str], done: int) -> int | None:
    """Where the hunk's old lines stand, nearest to where its header says. Trailing spaces do not count."""
    old = [line[1:].rstrip() for line in body if line[0] != "+"]
    if not old:
        return old_start if done <= old_start <= len(lines) else None
    starts = range(done, len(lines) - len(old) + 1)
    places = (at for at in starts if lines[at] == old[0] and lines[at : at + len(old)] == old)
    return min(places, key=lambda at: abs(at + 1 - old_start), default=None)
