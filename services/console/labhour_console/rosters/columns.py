"""Finding the header row, and what each of its columns means."""

import re
from typing import NamedTuple

from labhour_console.rosters.tables import Line
from labhour_core.errors import Refusal

# For each meaning, its headers as `plain` spells them. Where a file has two, the earlier one wins.
_HEADERS = {
    "id": "sisuserid idnumber studentid orgdefinedid sid studentnumber studentno studentidnumber id",
    "login": "sisloginid username loginid login netid userid",
    "email": "email emailaddress studentemail mail",
    "first": "firstname givenname givennames forename first",
    "last": "lastname surname familyname last",
    "name": "name fullname studentname student",
    "role": "role roles",
}
_TITLE_ROWS = 30


def plain(header: str) -> str:
    return re.sub(r"[\W_]+", "", header).casefold()


def meaning(header: str) -> str | None:
    return next((name for name, headers in _HEADERS.items() if plain(header) in headers.split()), None)


def from_canvas(headers: list[str]) -> bool:
    return any(plain(header) in ("sisuserid", "sisloginid") for header in headers)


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
    headers: list[str]
    places: dict[str, int]
    """For each meaning that the file has, its column."""

    def identity(self) -> list[int]:
        """The columns that an export writes back."""
        places = {place for name, place in self.places.items() if name != "role"}
        spelled = [plain(header) for header in self.headers]
        if from_canvas(self.headers) and "section" in spelled:
            places.update(range(spelled.index("section") + 1))
        return [place for place in sorted(places) if self.headers[place]]


def find_header(rows: list[Line]) -> Columns | None:
    for number, headers in rows[:_TITLE_ROWS]:
        spelled = [plain(header) for header in headers]
        places = {}
        for name, known in _HEADERS.items():
            if found := [header for header in known.split() if header in spelled]:
                places[name] = spelled.index(found[0])
        if from_canvas(headers) and "id" in spelled:
            # Canvas's own number for the user, not the institution's.
            places["canvas_id"] = spelled.index("id")
            if places["id"] == places["canvas_id"]:
                del places["id"]
        if "email" in places or (
            places.keys() & {"id", "login"} and places.keys() & {"name", "last", "first"}
        ):
            for place in places.values():
                if spelled.count(spelled[place]) > 1:
                    message = f"Row {number} has two columns named {headers[place]}. Remove or rename one."
                    raise Refusal("invalid_roster", message, row=number)
            return Columns(number, headers, places)
    return None
