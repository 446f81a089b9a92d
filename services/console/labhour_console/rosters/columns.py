"""Finding the header row, and what each of its columns means."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from labhour_console.rosters.tables import Line
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip

# For each meaning, its headers as `plain` spells them. Where a file has two, the earlier one wins.
_HEADERS = {
    "id": """sisuserid studentsisid idnumber studentid orgdefinedid sid studentnumber studentno
        studentidnumber id idnummer matrikelnummer matrikelnr numeroetudiant numerodetudiant netudiant
        numerodidentification numerodeid numerodeidentificacao matricula matricola codiceidentificativo
        studentnummer""",
    "login": """sisloginid username loginid login netid userid anmeldename benutzername nomdutilisateur
        nombredeusuario gebruikersnaam""",
    "email": """email emailaddress studentemail mail emailadresse adressedecourriel courriel adresseemail
        adressemail direcciondecorreo correoelectronico correo enderecodeemail indirizzoemail emailadres""",
    "first": "firstname givenname givennames forename first vorname prenom nombre nome voornaam",
    "last": """lastname surname familyname last nachname familienname nomdefamille nom apellidos apellido
        sobrenome cognome achternaam""",
    "name": "name fullname studentname student nomcomplet nombrecompleto nomecompleto naam",
    "role": "role roles rolle rollen rol ruolo ruoli papel papeis",
    "section": """section sectionname sections groups group gruppen gruppe groupes groupe seccion grupos
        grupo turma gruppi groepen""",
}
MEANINGS = tuple(_HEADERS)
_MEANING = {header: name for name, headers in _HEADERS.items() for header in headers.split()}
_USUAL = {"id": "ID number", "login": "Username", "email": "Email", "first": "First name"}
_USUAL |= {"last": "Last name", "name": "Name"}
_CANVAS_ROSTER = {"name": "Student", "canvas_id": "ID", "id": "SIS User ID", "section": "Section"}
"""What Canvas's gradebook calls the columns of its class roster report."""
TITLE_ROWS = 30


def plain(header: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFD", header)).casefold()


def meaning(header: str) -> str | None:
    return _MEANING.get(plain(header))


def from_canvas(headers: list[str]) -> bool:
    return any(plain(header) in ("sisuserid", "sisloginid", "studentsisid") for header in headers)


def canvas_number(identity: Mapping[str, str]) -> str | None:
    """Canvas's own number for a user, which is not the institution's."""
    cells = identity.items() if from_canvas(list(identity)) else ()
    return next((cell for header, cell in cells if plain(header) == "id"), None)


def merged_identity(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """The cells of two imports. Canvas's ID is its own number for a user, and no other file's id is that."""
    if from_canvas([*old, *new]):
        old, new = (
            {name: cell for name, cell in cells.items() if plain(name) != "id" or from_canvas(list(cells))}
            for cells in (old, new)
        )
    return old | new


class Columns(NamedTuple):
    row: int
    """The header's. 0 in a file that has none."""
    headers: list[str]
    places: dict[str, int]
    """For each meaning that the file has, its column."""

    def name_students(self) -> bool:
        known = self.places.keys()
        return "email" in known or bool(known & {"id", "login"} and known & {"name", "last", "first"})

    def identity(self) -> dict[str, int]:
        """The columns that an export writes back, under headers by which it will know them."""
        spelled = [plain(header) for header in self.headers]
        named = {}
        if from_canvas(self.headers) and "section" in spelled:
            named = dict(enumerate(self.headers[: spelled.index("section") + 1]))
        for name, place in self.places.items():
            if "studentsisid" in spelled and name in _CANVAS_ROSTER:
                named[place] = _CANVAS_ROSTER[name]
            elif name in _USUAL and meaning(self.headers[place]) != name:
                named.setdefault(place, _USUAL[name])
            elif name not in ("role", "section"):
                named[place] = self.headers[place]
        return {named[place]: place for place in sorted(named) if named[place]}


def read_header(line: Line, chosen: Mapping[str, str]) -> Columns:
    """The meanings that the headers have, but for those `chosen`: a header, a column's number, or nothing."""
    spelled = [plain(header) for header in line.cells]
    places = {}
    for name, known in _HEADERS.items():
        if found := [header for header in known.split() if header in spelled]:
            places[name] = spelled.index(found[0])
    own_number = "studentid" if "studentsisid" in spelled else "id"
    if from_canvas(line.cells) and own_number in spelled:
        places["canvas_id"] = spelled.index(own_number)
        if places["id"] == places["canvas_id"]:
            del places["id"]
    picked = {name: place for name, text in chosen.items() if (place := _place(text, spelled)) is not None}
    places = {name: at for name, at in places.items() if name not in chosen and at not in picked.values()}
    return Columns(line.number, line.cells, places | picked)


def _place(text: str, spelled: list[str]) -> int | None:
    if text and plain(text) and plain(text) in spelled and not text.isdecimal():
        return spelled.index(plain(text))
    return int(text) - 1 if re.fullmatch("[1-9][0-9]{0,3}", text) and int(text) <= len(spelled) else None


def header_fault(columns: Columns, chosen: Mapping[str, str]) -> Refusal | None:
    """Why no student can be read under these columns."""
    headers = [clip(cell, 40) for cell in columns.headers if cell][:20]
    for name, text in chosen.items():
        if text and name not in columns.places:
            message = f"The roster has no column {clip(text, 40)}. Its columns are: {', '.join(headers)}."
            return Refusal("unknown_layout", message, headers=headers)
    if not columns.name_students():
        message = (
            f"These headers are not a roster's: {', '.join(headers)}. A roster needs a column of names and "
            "one of ids, logins or emails. Say which columns those are, or call them id, name, email."
        )
        return Refusal("unknown_layout", message, headers=headers)
    spelled = [plain(header) for header in columns.headers]
    for name, place in columns.places.items():
        if name not in (*chosen, "section") and spelled.count(spelled[place]) > 1:
            message = (
                f"Row {columns.row} has two columns named {columns.headers[place]}. Remove or rename one."
            )
            return Refusal("invalid_roster", message, row=columns.row)
    return None
