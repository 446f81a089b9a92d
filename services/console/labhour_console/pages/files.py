"""A submission's files, as its own page and the marking page both show them."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlencode

from flask import request, url_for
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.work import files
from labhour_console.pages.page import Page
from labhour_console.viewing.files import View, browser_type, has_two_forms, view_of
from labhour_console.viewing.tree import Folder, first_to_read, tree_of
from labhour_console.zipping import safe_name
from labhour_core.errors import Refusal
from labhour_store.work.line_comments import LineComment, Place

# `sandbox` gives the file an origin of its own, and no scripts.
_APART = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"


@dataclass(frozen=True)
class Pane:
    submission: str
    here: str
    """The page's address, to which `file=` may be added."""
    own: Folder
    starter: Folder
    comments: Mapping[Place, LineComment]
    commented_elsewhere: list[str]
    path: str
    view: View
    has_two_forms: bool

    def link(self, path: str) -> str:
        return f"{self.here}file={quote(path)}"

    def link_to_line(self, place: Place) -> str:
        return f"{self.link(place.path)}&{urlencode({'cell': place.cell, 'line': place.line})}"


def pane(submission: str, here: str, is_wanted: Callable[[str], bool] = lambda _: False) -> Pane:
    """With the file that the address names, or else the best to begin with, a wanted one if there is any."""
    course, here = current_course(), here + ("&" if "?" in here else "?")
    try:
        found = files.contents(course, submission=submission)
    except Refusal as lost:
        return Pane(submission, here, Folder(), Folder(), {}, [], "", View("other", note=lost.message), False)
    paths = {*found.own, *found.starter}
    first = first_to_read(filter(is_wanted, found.own)) or first_to_read(found.own or found.starter) or ""
    path = request.args["file"] if request.args.get("file") in paths else first

    def locate(address: str, is_picture: bool) -> str | None:
        named = posixpath.normpath(
            posixpath.join(posixpath.dirname(path), unquote(address.partition("#")[0]))
        )
        if (named := named.lstrip("/")) not in paths:
            return None
        raw = url_for("raw_file", submission=submission, file=named)
        return raw if is_picture else f"{here}file={quote(named)}"

    # Only the source has lines, but for a notebook's cells.
    as_source = "source" in request.args or ("line" in request.args and not request.args.get("cell", 0, int))
    try:
        view = view_of(
            path, files.read(course, submission=submission, path=path), locate, as_source=as_source
        )
    except Refusal as lost:
        view = View("other", note=lost.message if path else "It has no files.")
    trees, comments = (tree_of(found.own), tree_of(found.starter)), {one.place: one for one in found.comments}
    return Pane(
        submission, here, *trees, comments, found.commented_elsewhere, path, view, has_two_forms(path)
    )


def raw_file(submission: str) -> Response:
    """A picture or a PDF is for the browser to draw. Anything else can only be saved."""
    path = request.args.get("file", "")
    data, kind = files.read(current_course(), submission=submission, path=path), browser_type(path)
    response = Response(data, mimetype=kind or "application/octet-stream")
    response.headers["Content-Security-Policy"] = _APART
    name = quote(safe_name(posixpath.basename(path)), safe="")
    response.headers["Content-Disposition"] = f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{name}"
    return response


def uploads_zip(exercise: str) -> Response:
    section = request.args.get("section", "")
    pieces: Iterable[bytes] = files.all_uploads(current_course(), exercise=exercise, section=section)
    response = Response(pieces, mimetype="application/zip")
    response.headers.set("Content-Disposition", "attachment", filename=f"{exercise}.zip")
    return response


PAGES = [
    Page("/submissions/<submission>/raw", "signed in", raw_file),
    Page("/exercises/<exercise>/uploads", "staff", uploads_zip),
]
