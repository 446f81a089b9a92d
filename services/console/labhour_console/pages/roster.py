"""The roster, and the one page on which new keys are shown."""

import binascii
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import Any

from flask import make_response, render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.exports import keys_csv
from labhour_console.operations.people import roster
from labhour_console.operations.people.roster_preview import Preview, preview_roster
from labhour_console.pages.page import Page, fields, join_address, upload
from labhour_console.rosters.columns import MEANINGS
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_BYTES

_IN_BASE64 = ROSTER_BYTES * 4 // 3
_NOTES = 5


def roster_page() -> str:
    return render_template(
        "roster.html",
        students=roster.list_students(current_course()),
        address=join_address(),
        sections=current_course().sections(),
    )


def import_roster() -> str | Response:
    files = list(upload("roster").values())
    if len(files) != 1:
        raise Refusal("invalid_roster", "Choose one roster file.")
    preview = preview_roster(current_course(), files[0])
    # A key cannot be unmade, so whatever is in doubt is shown first.
    return _import(files[0], {}, preview, "preview" in request.form or bool(preview.warnings))


def import_previewed() -> str | Response:
    """The file travels in the form, so nothing of it is stored until it is imported."""
    try:
        data = urlsafe_b64decode(request.form.get("file", "").encode())
    except binascii.Error:
        raise Refusal("invalid_roster", "The file was damaged on its way. Choose it again.") from None
    choices: Any = {"header_row": fields("header_row")["header_row"] or None}
    if request.form.get("header_row") == request.form.get("shown_header_row"):  # or else these are stale
        choices["columns"] = {
            name: column
            for name, column in fields(*MEANINGS).items()
            if column != request.form.get(f"was_{name}")
        }
    choices["leave_out"] = [f"row {row}" for row in request.form.getlist("leave_out")]
    return _import(data, choices, preview_roster(current_course(), data, choices), "preview" in request.form)


def _import(data: bytes, choices: Any, preview: Preview, look_first: bool) -> str | Response:
    if look_first or preview.fault:
        file = urlsafe_b64encode(data).decode()
        page = render_template(
            "roster_preview.html", file=file, chosen=choices.get("columns", {}), **vars(preview)
        )
        return make_response(page, 400 if preview.fault and not look_first else 200)
    rows = roster.import_roster(current_course(), data, choices)
    notes = [
        f"{row.name} ({row.id}) is revoked, and stays so until you reissue their key."
        for row in rows
        if row.revoked
    ]
    notes += [f"Row {row.row} got no key ({row.why}): {row.text}" for row in preview.skipped[:_NOTES]]
    if not any(row.key for row in rows):
        kept = sum(not row.revoked for row in rows)
        keep = f"{'All ' * (kept == len(rows))}{kept} keep their keys."
        return " ".join([f"No student in this file is new. {keep}", *notes[:_NOTES]])
    return new_keys(rows, notes)


def add_student() -> Response:
    return new_keys([roster.add_student(current_course(), **fields("id", "name", "email", "section"))])


def reissue_unconnected() -> str | Response:
    rows = roster.reissue_unconnected(current_course(), **fields("reason"))
    return new_keys(rows) if rows else "Everyone with a key has connected, so none was reissued."


def new_keys(rows: list[roster.Slip], notes: Sequence[str] = ()) -> Response:
    """No key is stored, so the slips and the CSV both travel in this one reply."""
    slips, address = [row for row in rows if row.key], join_address()
    # Without its mark, Excel and Word read UTF-8 as another code page.
    merge = b64encode(keys_csv(map(vars, slips), address).encode("utf-8-sig")).decode()
    kept = sum(not (row.key or row.revoked) for row in rows)
    page = render_template("keys.html", slips=slips, kept=kept, address=address, merge=merge, notes=notes)
    return make_response(page)


PAGES = [
    Page(
        "/roster",
        "staff",
        roster_page,
        (import_roster, import_previewed, add_student, reissue_unconnected),
        _IN_BASE64,
    )
]
