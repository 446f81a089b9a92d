"""Unified diffs, read as `git apply` reads them, except that wrong counts in a hunk's header are forgiven."""

import codecs
import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+)"')
_TIMESTAMP = re.compile(r"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*( [-+][\d:]+)?$")
_EXTENDED = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|index|---|\+\+\+) (.*)"
)
_BLANK = ("", "\r")


class MalformedPatch(Exception):
    """The message names a line and never quotes it, since a patch may hold a secret."""


@dataclass
class Hunk:
    old_start: int
    """0 where the header gives none."""
    lines: list[str]
    """Each begins with " ", "+" or "-", and ends with a line feed unless the file's last line has none."""


@dataclass
class FileChange:
    old: str | None
    """None for a new file."""
    new: str | None
    """None for a deleted file."""
    hunks: list[Hunk] = field(default_factory=list)
    binary: bool = False
    copy: bool = False
    mode: str | None = None
    """The mode that the patch sets, such as 100755."""

    @property
    def paths(self) -> list[str]:
        """The files that change: both ends of a rename, and only the new end of a copy."""
        named = [self.new] if self.copy else [self.old, self.new]
        return list(dict.fromkeys(path for path in named if path is not None))

    @property
    def added(self) -> int:
        return sum(line[0] == "+" for hunk in self.hunks for line in hunk.lines)

    @property
    def removed(self) -> int:
        return sum(line[0] == "-" for hunk in self.hunks for line in hunk.lines)

    @property
    def is_empty(self) -> bool:
        return not (self.old != self.new or self.binary or self.mode or self.added or self.removed)


def read_diff(text: str) -> list[FileChange]:
    """The files that a patch changes. Text around the diff, such as a mail header, is passed over."""
    if text.count("\n") == text.count("\r\n"):
        text = text.replace("\r\n", "\n")
    changes = _Reader(text.removesuffix("\n").split("\n")).read()
    if not changes and text.strip():
        raise MalformedPatch(_why_no_header(text))
    return [change for change in changes if not change.is_empty]


def _why_no_header(text: str) -> str:
    if re.search(r"m(diff --git|\+\+\+) ", text) and "\x1b[" in text:
        return "it has colour codes; save it again with `git diff --no-color`"
    if re.search(r"\r(diff --git|\+\+\+) ", text):
        return "its lines end in a lone carriage return; save it with LF or CRLF"
    return "it has no `--- a/FILE` and `+++ b/FILE` lines"


def _unquoted(name: str) -> str:
    quoted = _QUOTED.match(name)
    if quoted is None:
        return _TIMESTAMP.sub("", name)
    raw = codecs.decode(quoted[1].encode(), "unicode_escape").encode("latin-1")
    return raw.decode(errors="backslashreplace")


def _git_name(names: str) -> str:
    """The second name on a `diff --git` line. It matters only where the two are of the same file."""
    if names.endswith('"') and ' "' in names:
        first = _QUOTED.match(names)
        return names[first.end() + 1 :] if first else names[names.index(' "') + 1 :]
    return names[len(names) // 2 + 1 :]


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.at = 0
        self.prefixed = True
        """Whether names begin with a folder such as a/. After one plain name, git takes all as plain."""

    def line(self, at: int) -> str:
        return self.lines[at].removesuffix("\r") if at < len(self.lines) else ""

    def read(self) -> list[FileChange]:
        changes: list[FileChange] = []
        while self.at < len(self.lines):
            line = self.line(self.at)
            if line.startswith("diff --git "):
                changes.append(self.git_header())
            elif self.is_file_header(self.at):
                changes.append(self.plain_header())
            elif line.startswith("@@") and changes:
                changes[-1].hunks.append(self.hunk())
            elif line.startswith("@@ -"):
                raise MalformedPatch(f"the hunk at line {self.at + 1} has no file names above it")
            else:
                self.at += 1
        return changes

    def is_file_header(self, at: int) -> bool:
        return self.line(at).startswith("--- ") and self.line(at + 1).startswith("+++ ")

    def starts_section(self, at: int) -> bool:
        headed = self.is_file_header(at) and self.line(at + 2).startswith("@@")
        return headed or self.line(at).startswith(("@@", "diff --git "))

    def path(self, name: str) -> str | None:
        name = _unquoted(name)
        if name == "/dev/null":
            return None
        return re.sub("/+", "/", name.split("/", 1)[-1] if self.prefixed else name)

    def named(self, change: FileChange, at: int) -> FileChange:
        if not change.paths or "" in (change.old, change.new):
            raise MalformedPatch(f"the header at line {at + 1} names no file")
        return change

    def plain_header(self) -> FileChange:
        names = [self.line(self.at + offset)[4:] for offset in (0, 1)]
        if not any("/" in name for name in map(_unquoted, names) if name != "/dev/null"):
            self.prefixed = False
        old, new = map(self.path, names)
        if old and new:
            # Without git's header two names are one file, as in `diff -u x.orig x` or `diff -u x x.new`.
            old = new = old if new.startswith(old) else new
        self.at += 2
        return self.named(FileChange(old, new), self.at - 2)

    def git_header(self) -> FileChange:
        start = self.at
        name = self.path(_git_name(self.line(start).removeprefix("diff --git ")))
        change = FileChange(name, name)
        said: dict[str, str] = {}
        self.at += 1
        while (extended := _EXTENDED.match(self.line(self.at))) and "+++" not in said:
            said[extended[1]] = extended[2]
            self.at += 1
        change.old = self.end_of(said, "---", "from", None if "new file mode" in said else name)
        change.new = self.end_of(said, "+++", "to", None if "deleted file mode" in said else name)
        change.copy = "copy from" in said and "rename from" not in said
        change.mode = said.get("new mode") or said.get("new file mode")
        change.binary = self.line(self.at).startswith(("GIT binary patch", "Binary files ", "Files "))
        return self.named(change, start)

    def end_of(self, said: dict[str, str], mark: str, side: str, otherwise: str | None) -> str | None:
        """The old or the new path, from the lines of a git header."""
        paths = {_unquoted(said[key]) for key in (f"rename {side}", f"copy {side}") if key in said}
        stated = {*paths, self.path(said[mark])} if mark in said else paths
        if len(stated) > 1:
            raise MalformedPatch(f"the header that ends at line {self.at} disagrees with itself")
        return stated.pop() if stated else otherwise

    def hunk(self) -> Hunk:
        header = _HUNK.match(self.line(self.at))
        start = self.at + 1
        end = self.counted_end(start, int(header[2] or 1), int(header[3] or 1)) if header else None
        self.at = self.apparent_end(start) if end is None else end
        lines: list[str] = []
        for line in self.lines[start : self.at]:
            if not line.startswith("\\"):
                lines.append(f" {line}\n" if line in _BLANK else f"{line}\n")
            elif lines:
                lines[-1] = lines[-1].removesuffix("\n")
        return Hunk(int(header[1]) if header else 0, lines)

    def counted_end(self, at: int, old: int, new: int) -> int | None:
        """Where the hunk ends if its header's counts are right, else None."""
        while old > 0 or new > 0 or self.line(at).startswith("\\"):
            mark = self.line(at)[:1] or " "
            if at >= len(self.lines) or mark not in " +-\\":
                return None
            old -= mark in " -"
            new -= mark in " +"
            at += 1
        return None if old or new or self.goes_on(at) else at

    def goes_on(self, at: int) -> bool:
        """Whether more of the hunk follows, and not the next file, a mail's signature or prose."""
        if self.line(at).startswith("-"):
            signature = self.line(at) == "-- " and self.line(at + 1)[:1].isalnum()
            return not (signature or self.is_file_header(at))
        while at < len(self.lines) and self.lines[at] in _BLANK:
            at += 1
        return self.line(at).startswith(("+", " "))

    def apparent_end(self, at: int) -> int:
        """Where the lines that look like a hunk's end."""
        end, prose = at, False
        while at < len(self.lines) and not self.starts_section(at):
            mark = self.line(at)[:1]
            if prose and mark == "+":
                raise MalformedPatch(f'line {end + 1} is inside a hunk, but has no leading " ", "+" or "-"')
            prose = prose or mark not in " +-\\"
            at += 1
            end = at if mark and not prose else end
        return end
