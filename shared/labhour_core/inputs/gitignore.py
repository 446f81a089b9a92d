"""What the .gitignore files of a folder name."""

import re
import time
from contextlib import suppress
from typing import NamedTuple

import regex
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode
from labhour_core.limits import PATTERN_CHARS


class _Rule(NamedTuple):
    folder: str
    pattern: regex.Pattern[str]
    ignores: bool
    folders_only: bool


class Gitignore(NamedTuple):
    """For a walk from the top that enters no ignored folder, as git's. So a rule is asked of one path alone.

    pathspec reads the rules. They are matched here, under a deadline, since a student wrote them.
    """

    deadline: float
    """In processor time."""
    rules: tuple[_Rule, ...] = ()

    def joined_by(self, folder: str, data: bytes) -> "Gitignore":
        """With the file of this folder, which is empty or ends in a slash."""
        rules = []
        for line in decode(data, f"{folder}.gitignore").splitlines():
            self._seconds_left()
            folders_only = line.rstrip().endswith("/")
            with suppress(ValueError, re.error, regex.error):  # git skips a line that is no pattern
                source, ignores = GitIgnoreSpecPattern.pattern_to_regex(
                    line.rstrip()[:-1] if folders_only else line
                )
                if source and len(line) <= PATTERN_CHARS:
                    pattern = regex.compile(source, cache_pattern=False)
                    rules.append(_Rule(folder, pattern, bool(ignores), folders_only))
        return self._replace(rules=(*reversed(rules), *self.rules))

    def names(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        left, is_folder = self._seconds_left(), path.endswith("/")
        for folder, pattern, ignores, folders_only in self.rules:
            if is_folder or not folders_only:
                try:
                    found = pattern.search(path[len(folder) :].removesuffix("/"), timeout=left)
                except TimeoutError:
                    raise _too_slow() from None
                # pathspec's one named group says that only a folder above the path matched.
                if found and not found.lastgroup:
                    return ignores
                left = self._seconds_left()
        return False

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.process_time()) <= 0:
            raise _too_slow()
        return left


def _too_slow() -> Unchecked:
    return Unchecked("pattern_unusable", "The rules in .gitignore take too long to apply.", ".gitignore")
