"""The roster, and the one page on which new keys are shown."""

from base64 import b64encode

from flask import make_response, render_template
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.exports import keys_csv
from labhour_console.operations import roster
from labhour_console.pages.page import Page, fields, join_address, upload
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_BYTES


def roster_page() -> str:
    return render_template(
        "roster.html", students=roster.list_students(current_course()), address=join_address()
    )


def import_roster() -> str | Response:
    files = list(upload("roster").values())
    if len(files) != 1:
        raise Refusal("invalid_roster", "Choose one roster file.")
    rows = roster.import_roster(current_course(), files[0])
    if not any(row.key for row in rows):
        return f"No student in this file is new. All {len(rows)} keep their keys."
    return new_keys(rows)


def add_student() -> Response:
    return new_keys([roster.add_student(current_course(), **fields("id", "name", "email"))])


def reissue_unconnected() -> str | Response:
    rows = roster.reissue_unconnected(current_course(), **fields("reason"))
    return new_keys(rows) if rows else "Everyone with a key has connected, so none was reissued."


def new_keys(rows: list[roster.Slip]) -> Response:
    """No key is stored, so the slips and the CSV both travel in this one reply."""
    slips, address = [row for row in rows if row.key], join_address()
    # Without its mark, Excel and Word read UTF-8 as another code page.
    merge = b64encode(keys_csv(map(vars, slips), address).encode("utf-8-sig")).decode()
    page = render_template(
        "keys.html", slips=slips, kept=len(rows) - len(slips), address=address, merge=merge
    )
    return make_response(page)


PAGES = [
    Page("/roster", "staff", roster_page, (import_roster, add_student, reissue_unconnected), ROSTER_BYTES)
]
