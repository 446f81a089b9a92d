"""The two requests of a launch: the login that begins it, and the signed token that ends it."""

import secrets
import time
from contextlib import suppress
from typing import Any

from flask import request
from itsdangerous import BadData, SignatureExpired, URLSafeTimedSerializer
from jwt import ExpiredSignatureError, PyJWTError
from pydantic import ValidationError
from pylti1p3.contrib.flask.cookie import FlaskCookieService
from pylti1p3.contrib.flask.message_launch import FlaskMessageLaunch
from pylti1p3.contrib.flask.oidc_login import FlaskOIDCLogin
from pylti1p3.contrib.flask.request import FlaskRequest
from pylti1p3.exception import LtiException
from pylti1p3.registration import Registration
from pylti1p3.session import SessionService
from werkzeug.wrappers import Response

from labhour_console.course import Course
from labhour_console.lti import services, tool
from labhour_console.lti.claims import Launch, LmsPerson
from labhour_core.course.lms import LAUNCH_SECONDS, Platform
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import explain

_AGAIN = "Go back to your course and open the link again."
_KEYS_SECONDS = 600
_REFETCH_SECONDS = 5
_key_sets: dict[str, tuple[float, Any]] = {}


def _refused(code: str, why: str) -> Refusal:
    return Refusal(f"lti_{code}", why, 403)


def _request() -> Any:
    # The state's cookie must come back with the LMS's POST, and only a Secure one may.
    return FlaskRequest(request_data=request.values, request_is_secure=True)  # type: ignore[no-untyped-call]


def _nonces(course: Course) -> URLSafeTimedSerializer:
    """A nonce is its login's state, signed and dated. So a stranger's logins store nothing."""
    return URLSafeTimedSerializer(tool.secret(course, b"LTI nonces"))


class _NothingStored(SessionService):
    def save_nonce(self, nonce: str) -> None:
        pass


class _Login(FlaskOIDCLogin):
    def __init__(self, course: Course) -> None:
        asked = _request()
        super().__init__(asked, None, session_service=_NothingStored(asked))  # type: ignore[arg-type]
        self._course, self._state = course, secrets.token_hex(16)

    def validate_oidc_login(self) -> Registration:
        return tool.registration(self._course)

    def _get_uuid(self) -> str:
        return self._state

    def _generate_nonce(self) -> str:
        return _nonces(self._course).dumps(f"state-{self._state}")


def check_login(course: Course) -> None:
    platform, asked = tool.registered(course), request.values
    if not asked.get("login_hint"):
        raise Refusal("lti_invalid", f"This address is for the LMS to open. {_AGAIN}")
    _check_platform(platform, asked.get("iss"), asked.get("client_id") or platform.client_id)


def begin(course: Course, launch_url: str) -> Response:
    """Send the browser to the LMS, to come back with a token."""
    response: Response = _Login(course).redirect(launch_url)
    return response


class _Token(FlaskMessageLaunch):
    def __init__(self, registration: Registration) -> None:
        super().__init__(_request(), None)
        self._registration = registration
        # Clocks differ a little, and the nonce's own age shows that the token is fresh.
        options: Any = {"verify_aud": False, "verify_iat": False, "verify_nbf": False, "require": ["exp"]}
        self.set_auto_validation(False).set_jwt_verify_options(options)

    def fetch_public_key(self, key_set_url: str) -> Any:
        """Once for a room that launches together, and again as soon as the LMS signs with a new key."""
        fetched, keys = _key_sets.get(key_set_url, (0, []))
        known = any(key.get("kid") == self._jwt["header"].get("kid") for key in keys)
        if not keys or time.monotonic() - fetched > (_KEYS_SECONDS if known else _REFETCH_SECONDS):
            with services.calling(), services.session() as session:
                reply = session.get(key_set_url)
                if not reply.ok:
                    raise services.LmsTrouble(
                        f"The LMS answered {reply.status_code} when asked for its keys."
                    )
                keys = [dict(key) for key in reply.json()["keys"]]
            _key_sets[key_set_url] = (time.monotonic(), keys)
        return {"keys": keys}


def verified(course: Course) -> tuple[Launch, LmsPerson]:
    """The launch in hand, if our LMS signed it, for us, just now, and it has not been used before."""
    token = _Token(tool.registration(course))
    claims = _signed_claims(token)
    audience = claims.get("aud")
    if isinstance(audience, list) and audience:
        audience = (
            audience[0]
            if len(audience) == 1
            else next((one for one in audience if one == claims.get("azp")), None)
        )
    _check_platform(tool.registered(course), claims.get("iss"), audience)
    _check_platform(tool.registered(course), claims.get("iss"), claims.get("azp") or audience)
    try:
        launch, person = Launch.model_validate(claims), LmsPerson.model_validate(claims)
        token.validate_message()
    except (ValidationError, LtiException, AttributeError) as error:
        why = explain(error) if isinstance(error, ValidationError) else error
        raise Refusal("lti_invalid", f"The LMS's launch cannot be used: {why}") from None
    _use_nonce(course, str(claims.get("nonce")), needs_cookie=not launch.is_choosing)
    return launch, person


def _signed_claims(token: _Token) -> dict[str, Any]:
    claims: Any = None
    with suppress(LtiException):
        claims = token.validate_jwt_format().get_launch_data()
    if not (isinstance(claims, dict) and isinstance(token._jwt["header"], dict)):
        raise Refusal("lti_invalid", f"The LMS sent no launch. {_AGAIN}")
    try:
        token.validate_jwt_signature()
    except (LtiException, PyJWTError) as error:
        if isinstance(error.__cause__, ExpiredSignatureError):
            raise _expired() from None
        raise _refused(
            "wrong_signature", "This launch does not bear the signature of this class's LMS."
        ) from None
    return claims


def _check_platform(platform: Platform, issuer: object, client_id: object) -> None:
    if issuer != platform.issuer:
        why = f"This class takes launches from {platform.issuer}, and this one is from elsewhere."
        raise _refused("wrong_issuer", why)
    if client_id != platform.client_id:
        why = "This launch is for another tool. The instructor should check the client id on the LMS page."
        raise _refused("wrong_audience", why)


def _use_nonce(course: Course, nonce: str, needs_cookie: bool) -> None:
    """Picking an exercise happens in a frame, where there may be no cookie. It signs nobody in."""
    try:
        state = _nonces(course).loads(nonce, max_age=LAUNCH_SECONDS)
    except SignatureExpired:
        raise _expired() from None
    except BadData:
        state = None
    if state is None or state != request.form.get("state"):
        raise _refused("wrong_state", f"This launch did not begin here. {_AGAIN}")
    cookie = FlaskCookieService(_request()).get_cookie(state)  # type: ignore[no-untyped-call]
    if needs_cookie and cookie != state:
        why = f"This launch began in another browser, or cookies are blocked for this site. {_AGAIN}"
        raise _refused("wrong_state", why)
    if not course.store.lms.is_first_use(state, 2 * LAUNCH_SECONDS):
        raise _refused("replayed", f"This launch has already been used. {_AGAIN}")


def _expired() -> Refusal:
    return _refused("expired", f"This launch is too old. {_AGAIN} If it happens again, a clock is wrong.")


def admit_course(course: Course, launch: Launch, person: LmsPerson) -> None:
    """One stack is one course. Any teacher of the LMS can launch, so ours says which that is."""
    lms = course.store.lms
    if (ours := lms.course()) is None:
        if person.role == "instructor":
            lms.offer(launch.course(person.full_name))
            why = "One step is left: sign in to labhour, and confirm this course on its LMS page."
        else:
            why = "Your instructor has not finished joining labhour to this course. Try again later."
        raise _refused("course_unconfirmed", why)
    if launch.deployment != ours.deployment:
        raise _refused("wrong_deployment", "This link is of another installation of labhour in the LMS.")
    if launch.course_id != ours.id:
        raise _refused("other_course", "This labhour belongs to another course. Tell your instructor.")
    if (now := launch.course(ours.teacher, ours)) != ours:
        lms.update_course(ours, now)
