"""Who this browser is signed in as. Its cookie names a key's digest and a login that the store holds."""

from flask import session

from labhour_console.auth import is_owners, principal_of_digest
from labhour_console.course import current_course
from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_store import StoreError

_KEY, _TOKEN = "key_digest", "login"


def sign_in_as(principal: Principal) -> None:
    """In place of any earlier login. The caller has made sure who this is."""
    course = current_course()
    try:
        sign_out()
        token = course.store.logins.begin(principal.key_digest)
    except StoreError:
        if not is_owners(course, principal.key_digest):
            raise
        token = ""  # Good only for the doctor's page, and only while the store is away.
    session.update({_KEY: principal.key_digest, _TOKEN: token})


def sign_out() -> None:
    """A copy of the cookie stops working too."""
    key_digest, token = session.get(_KEY), session.get(_TOKEN)
    session.clear()
    if key_digest and token:
        current_course().store.logins.end(key_digest, token)


def has_cookie() -> bool:
    return _KEY in session


def signed_in(*, needs_store: bool = True) -> Principal | None:
    """Asked on every request, so that a login ends with its key, and a change of role applies at once."""
    if not has_cookie():
        return None
    course, key_digest = current_course(), session[_KEY]
    try:
        held = course.store.logins.holds(key_digest, session.get(_TOKEN, ""))
        return principal_of_digest(course, key_digest) if held else None
    except StoreError:
        if needs_store or not is_owners(course, key_digest):
            raise
        return Principal.owner(key_digest)
    except Refusal as refusal:
        if refusal.code != "invalid_key":
            raise
        return None
