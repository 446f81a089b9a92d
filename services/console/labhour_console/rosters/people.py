"""Telling the rows that are students from those that are not."""

import re

from labhour_console.rosters.columns import plain

_STAFF = re.compile(
    r"\b(instructor|teacher|professor|lecturer|faculty|staff|ta|assistant|tutor|reader|grader|designer"
    r"|builder|creator|observer|manager|admin|administrator|trainer|dozent|lehrer|enseignant|tuteur"
    r"|gestionnaire|profesor|gestor|docente?|leraar)(enrollment|in|e|a)?\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"((grand|sub|class|overall|group|gesamt) ?)?(totals?|totale|totaal|average|median|summe|gesamt"
    r"|durchschnitt|mittelwert|moyenne|promedio|anzahl)( (students|rows|records))?\W*[\d.,% ]*"
    r"|(number of \w+|count|sum|mean|max|min)( *[:=] *[\d.,% ]*)"
    r"|\d+ (students?|participants?|rows?|records?|users?)\b.*",
    re.IGNORECASE,
)
_STATISTICS = ("count", "sum", "mean", "max", "min", "maximum", "minimum", "avg", "range")
"""Each is somebody's name too, so it is a total only in place of an id."""
_MARKUP = re.compile(r"<.*>|```.*|[\W_]*")
_NAMES = ("name", "last", "first")
_KEYS = ("id", "login", "email")


def why_no_student(cell: dict[str, str], canvas: bool) -> str | None:
    """For a row's cells by meaning, what it is if it is not a student."""
    names = plain("".join(cell.get(part, "") for part in _NAMES))
    keys = [cell[part] for part in _KEYS if cell.get(part)]
    if names == "pointspossible" or not (names or keys or cell.get("canvas_id")):
        return "not a person"
    if _is_test_account(names, cell, canvas):
        return "a test account"
    if all(_STAFF.search(role) for role in re.split("[,;]", cell.get("role", ""))):
        return f"staff: {cell['role']}"
    if any(re.fullmatch(r"[^\s<>@]+@[^\s<>@]+", key) for key in keys):
        return None
    filled = [text for part, text in cell.items() if text and part in (*_NAMES, *_KEYS)]
    words = [text for text in filled if re.search(r"[^\d.,% ]", text)]
    if len(words) == 1 and (
        _TOTAL.fullmatch(words[0]) or (plain(words[0]) in _STATISTICS and (words[0] in keys or not keys))
    ):
        return "a total"
    if all(map(_MARKUP.fullmatch, filled)) and not cell.get("canvas_id"):
        return "markup"
    if not names and keys and all(re.search(r"[\s:<>]", key) for key in keys):
        return "a note, with no name"
    return None


def _is_test_account(names: str, cell: dict[str, str], canvas: bool) -> bool:
    login = cell.get("login", "").removeprefix("#").casefold()
    if canvas:  # In any language, its login is a hash and it has no SIS id.
        hashed = re.fullmatch("[0-9a-f]{40}", login) and not cell.get("id")
        return bool(hashed) or names in ("studenttest", "teststudent")
    blackboard = login.endswith("_previewuser") or "previewuser" in names
    brightspace = "zzstudent" in names or "zzdemo" in names
    moodle = login == "guest" or cell.get("email") == "root@localhost"
    return blackboard or brightspace or moodle
