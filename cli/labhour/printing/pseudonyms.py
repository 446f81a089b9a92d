"""Taking students' names out of an exported transcript."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import Any

_SOMEONE = "a-student"
"""For a name that several students have."""
# A shorter id would be found in words and numbers that have nothing to do with the student.
_SHORTEST = 3
# Only a capital, or the rest of the name beside it, tells these names from a prompt's or a program's words.
_EVERYDAY = """add admin agent april art august baker banks bell best bill bin black blue book brown can case
    chance chase cook dawn day del della den der dev diamond don dos early else field fields ford
    fox frank free gold good grace grant gray green guest guy hall hill home hope house hunter index jack joy
    june key king lane law less lib light little log long love low man mark max may min name new north null
    page park pass pay per person post price public read reed rich ring root rose runner said set shared sharp
    shell short small snow son song south spring stone street strong student sum summer sun tan test the
    two ubuntu user van von wall ward way weeks wells west white will winter wood work young"""
_ORDINARY = frozenset(_EVERYDAY.split())

# Chinese, Japanese and Korean put no space round a name, or between its parts.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W\d_{_UNSPACED}]"
# A tool's arguments are often JSON inside a string, where a line break or an accent is an escape.
_BEGINS = rf"(?:(?<![^\W_{_UNSPACED}])|(?<=\\[nrt]))"
_ENDS = rf"(?![^\W_{_UNSPACED}])"
_ESCAPE = re.compile(r"\\u(0[0-9a-f]{3}|1[ef][0-9a-f]{2})", re.IGNORECASE)
_WORD = re.compile(rf"(?:{_LETTER}|[\u0300-\u036f\u0900-\u0dff]|{_ESCAPE.pattern})+", re.IGNORECASE)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\\[nrt])")
_JOINS = re.compile(r"[ ,._'\u2019-]{0,2}")
_HOME = re.compile(
    r"""(?P<above>/home\d?/|/Users/|(?i:\b[a-z]:[\\/]+users[\\/]+))
        (?P<folder>\w[\w.'-]*(?:\ [\w.'-]+){1,3}(?=\\(?![nrt"]))|\w(?:[\w.@'-]*\w)?)""",
    re.VERBOSE,
)
_FORMATS_KEYS = ("role", "source", "type", "timestamp", "schema_version")
_FORMATS_VALUES = re.compile(r"user|assistant|system|tool|agent|function|ATIF-v[\d.]+|[\d-]{10}T[\d:.+]+")


@dataclass(frozen=True)
class Known:
    """What a class knows a student by."""

    pseudonym: str
    own_words: Sequence[str]
    names: Sequence[str]


def _folded(word: str) -> str:
    """Without case or accents."""
    if word.isascii() and "\\" not in word:
        return word.lower()
    spelled = unicodedata.normalize("NFKD", _ESCAPE.sub(lambda found: chr(int(found[1], 16)), word))
    return "".join(letter for letter in spelled if not unicodedata.combining(letter)).casefold()


def _words(text: str) -> Iterator[tuple[int, int]]:
    """Where each is. `JaneDoe` and `jane_doe2` are two."""
    for found in _WORD.finditer(text):
        humps = (hump.start() for hump in _HUMP.finditer(text, max(found.start() - 1, 0), found.end()))
        cuts = [found.start(), *(at for at in humps if found.start() < at < found.end()), found.end()]
        yield from pairwise(cuts)


def _unspaced_forms(name: str) -> Iterator[str]:
    parts = re.findall(f"[{_UNSPACED}]+", name)[:3]
    whole = ["".join(order) for order in permutations(parts)]
    given = [parts[0][1:]] if len(parts) == 1 else []
    for form in (*whole, *parts, *given):
        if len(form) > 1:
            yield from (form, json.dumps(form)[1:-1])


class Pseudonyms:
    def __init__(self, students: Sequence[Known]) -> None:
        self._whole, self._parts = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        unspaced = set[str]()
        for one in students:
            words = [word for word in one.own_words if _is_telling(word)]
            forms = [form for name in one.names for form in _unspaced_forms(name)]
            unspaced.update(forms)
            for word in (*words, *forms):
                self._whole[word.lower()].add(one.pseudonym)
            for name in one.names:
                parts = [_folded(name[start:end]) for start, end in _words(name)]
                joined = ["".join(pair) for pair in permutations(parts[:6], 2)]
                for part in (*parts, *(form for form in joined if len(form) > _SHORTEST)):
                    self._parts[part].add(one.pseudonym)
        spaced = self._whole.keys() - unspaced
        self._any_whole = re.compile(f"({_BEGINS}{_any_of(spaced)}{_ENDS}|{_any_of(unspaced)})", re.I)

    def hidden(self, value: Any, author: str, session: str, in_its_place: str) -> Any:
        """A transcript in any of its forms. `author` is the pseudonym of the student whose it is."""
        # A home folder is named for a login that the class may not know, and a shell's prompt repeats it.
        homes = {found["folder"] for text in _texts(value) for found in _HOME.finditer(text)}
        logins = {home for home in homes if _is_telling(home)}
        at_home = re.compile(rf"{_HOME.pattern}|{_BEGINS}(?i:{_any_of(logins)}){_ENDS}", re.VERBOSE)

        def hide(text: str) -> str:
            kept, end = [], 0
            for found in at_home.finditer(text):
                kept += [self._without_names(text[end : found.start()], author), found["above"] or "", author]
                end = found.end()
            return "".join([*kept, self._without_names(text[end:], author)])

        # The pseudonym and the session's id are in the text already, and are no one's name.
        def hide_around_ours(text: str) -> str:
            return in_its_place.join(author.join(map(hide, one.split(author))) for one in text.split(session))

        return _mapped(value, hide_around_ours)

    def _without_names(self, text: str, author: str) -> str:
        pieces = self._any_whole.split(text)
        pieces[::2] = [self._without_parts(piece, author) for piece in pieces[::2]]
        pieces[1::2] = [_chosen(self._whole.get(piece.lower(), set()), author) for piece in pieces[1::2]]
        return "".join(pieces)

    def _without_parts(self, text: str, author: str) -> str:
        kept, done = [], 0
        for start, end, whose, words in self._runs(text):
            if len(set(map(_folded, words))) > 1 or any(map(_is_a_name_alone, words)):
                kept += [text[done:start], _chosen(whose, author)]
                done = end
        return "".join([*kept, text[done:]])

    def _runs(self, text: str) -> list[tuple[int, int, set[str], list[str]]]:
        """Each row of words that are all parts of one student's name, in any order."""
        runs: list[tuple[int, int, set[str], list[str]]] = []
        for start, end in _words(text):
            word = text[start:end]
            if not (whose := self._owners(word, text[end : end + 1])):
                continue
            if runs and runs[-1][2] & whose and _JOINS.fullmatch(text, runs[-1][1], start):
                first, _, before, words = runs.pop()
                runs.append((first, end, before & whose, [*words[-3:], word]))
            else:
                runs.append((start, end, whose, [word]))
        return runs

    def _owners(self, word: str, then: str) -> set[str] | None:
        """A laptop is called Janes-MacBook."""
        folded = _folded(word)
        owner = folded.removesuffix("s")
        return self._parts.get(folded) or (
            self._parts.get(owner) if then == "-" and _is_telling(owner) else None
        )


def _is_a_name_alone(word: str) -> bool:
    folded = _folded(word)
    return _is_telling(folded) or (len(folded) > 1 and word[0].isupper() and not word.isupper())


def _is_telling(word: str) -> bool:
    """Whether it points to a student however it is written."""
    return len(word) >= _SHORTEST and word.lower() not in _ORDINARY


def _chosen(whose: set[str], author: str) -> str:
    return author if author in whose else min(whose) if len(whose) == 1 else _SOMEONE


def _any_of(words: set[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True))) or '(?!)'})"


def _texts(value: Any) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _mapped(value, note)
    return found


def _mapped(value: Any, change: Callable[[str], str], keys_too: bool = False) -> Any:
    """With every text changed but the format's own. Of keys, only a tool's arguments are a student's."""
    if isinstance(value, Mapping):
        changed = {}
        for key, inner in value.items():
            name = change(key) if keys_too else key
            while name in changed:
                name += "'"
            is_formats = key in _FORMATS_KEYS and isinstance(inner, str) and _FORMATS_VALUES.fullmatch(inner)
            changed[name] = inner if is_formats else _mapped(inner, change, keys_too or key == "arguments")
        return changed
    if isinstance(value, list | tuple):
        return [_mapped(inner, change, keys_too) for inner in value]
    return change(value) if isinstance(value, str) else value
