"""A page: who may see it, how it is shown, and the forms that are posted back to it."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import IO, Any, Literal

from flask import Flask, flash, g, make_response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.pages.browser import signed_in
from labhour_console.pages.protection import csrf
from labhour_console.uploads import received
from labhour_core.course.people import Audience, Principal
from labhour_core.errors import Refusal, Unchecked
from labhour_core.limits import KIB, MIB, PACKET_ENTRIES
from labhour_store import StoreError, as_refusal
from labhour_web.app import note, read_body

FORM_BYTES = 64 * KIB

Action = Callable[..., str | Response]
"""Takes the page's path variables. Text is a notice to show on the same page; a response is sent as it is."""


@dataclass(frozen=True)
class Page:
    """The endpoint is the name of `show`. A form's field `do` is the name of one of `actions`."""

    rule: str
    who: Audience | Literal["anyone"]
    show: Callable[..., ResponseReturnValue]
    actions: Sequence[Action] = ()
    upload_bytes: int = 0
    needs_store: bool = True

    def add_to(self, app: Flask) -> None:
        methods = ["GET", "POST"] if self.actions else ["GET"]
        app.add_url_rule(self.rule, self.show.__name__, self._answer, methods=methods)

    def _answer(self, **where: str) -> ResponseReturnValue:
        if self.who != "anyone":
            if (principal := signed_in(needs_store=self.needs_store)) is None:
                return go_to("sign_in_page")
            self._admit(principal, self.who)
        if request.method != "POST":
            return self.show(**where)
        try:
            with self._body() as body, closing(request):
                done = self._posted(body)(**where)
        except (Refusal, Unchecked, StoreError) as error:
            g.refusal = refusal = as_refused(error)
            note(code=refusal.code)
            return make_response(self.show(**where), refusal.status)
        if isinstance(done, str):
            flash(done)
            return redirect(request.full_path.removesuffix("?"), 303)
        return done

    def _admit(self, principal: Principal, audience: Audience) -> None:
        g.principal = principal
        note(student=principal.id if principal.is_student else None)
        principal.require(audience)
        if self.needs_store:
            current_course().store.check()

    def _posted(self, body: IO[bytes]) -> Action:
        request.max_form_parts, request.stream = PACKET_ENTRIES, body
        g.typed = request.form
        try:
            csrf.protect()
        except CSRFError:
            message = (
                "This form was out of date, or cookies are blocked, so nothing was changed. Send it again."
            )
            raise Refusal("stale_form", message) from None
        for action in self.actions:
            if action.__name__ == request.form.get("do"):
                return action
        raise Refusal("invalid_request", "This page has no such form.")

    @contextmanager
    def _body(self) -> Iterator[IO[bytes]]:
        """The sender is held to a size and a deadline, as the form's parser would not do."""
        try:
            if self.upload_bytes:
                with received(current_course(), self.upload_bytes + FORM_BYTES) as body:
                    yield body
            else:
                yield io.BytesIO(read_body(FORM_BYTES))
        except (Refusal, RequestEntityTooLarge) as error:
            if isinstance(error, Refusal) and "limit_bytes" not in error.details:
                raise
            most = f"{self.upload_bytes // MIB} MiB" if self.upload_bytes else f"{FORM_BYTES // KIB} KiB"
            raise Refusal(
                "request_too_large", f"That is too much to send. The most is {most}.", 413
            ) from None


def as_refused(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Unchecked):
        return Refusal(error.code, error.message)
    assert isinstance(error, StoreError)
    return as_refusal(error)


def fields(*names: str) -> dict[str, Any]:
    """What was typed, as an operation's arguments. The operation converts and checks them."""
    return {name: request.form.get(name, "").strip() for name in names}


def upload(name: str) -> dict[str, bytes]:
    """The chosen files by their names. A field that was left empty sends one without a name."""
    return {file.filename: file.read() for file in request.files.getlist(name) if file.filename}


def go_to(endpoint: str, **where: Any) -> Response:
    return redirect(url_for(endpoint, **where), 303)


def download(data: bytes, name: str, mimetype: str) -> Response:
    response = Response(data, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def join_address() -> str:
    return current_course().settings.address("console", request.host)
