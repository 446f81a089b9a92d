"""labhour as the LMS knows it: its addresses, its key, and the registration."""

import hmac
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from pylti1p3.registration import Registration

from labhour_console.course import Course
from labhour_core.course.lms import Platform
from labhour_core.errors import Refusal

SCORE = "https://purl.imsglobal.org/spec/lti-ags/scope/score"
COLUMNS = "https://purl.imsglobal.org/spec/lti-ags/scope/lineitem"
RESULTS = "https://purl.imsglobal.org/spec/lti-ags/scope/result.readonly"
_BRIGHTSPACES_AUDIENCE = "https://api.brightspace.com/auth/token"
_MEMBERS = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"


@dataclass(frozen=True)
class Addresses:
    login: str
    launch: str
    choose: str
    """Never visited. As the target of a login, it says that a teacher is about to pick an exercise."""
    keys: str

    @classmethod
    def under(cls, console: str) -> "Addresses":
        return cls(*(f"{console}/lti/{path}" for path in ("login", "launch", "choose", "keys")))

    def for_canvas(self) -> dict[str, Any]:
        """A developer key's JSON."""
        window = {
            "message_type": "LtiResourceLinkRequest",
            "target_link_uri": self.launch,
            "windowTarget": "_blank",
        }
        picker = {"message_type": "LtiDeepLinkingRequest", "target_link_uri": self.choose}
        placements = {"course_navigation": window, "assignment_selection": picker, "link_selection": picker}
        canvas = {
            "platform": "canvas.instructure.com",
            "domain": urlsplit(self.launch).netloc,
            "privacy_level": "public",
            "settings": {
                "text": "labhour",
                "placements": [{"placement": at, **how} for at, how in placements.items()],
            },
        }
        return {
            "title": "labhour",
            "description": "Labs for AI agents",
            "oidc_initiation_url": self.login,
            "target_link_uri": self.launch,
            "public_jwk_url": self.keys,
            "scopes": [COLUMNS, SCORE, RESULTS, _MEMBERS],
            "custom_fields": {"sections": "$com.instructure.User.sectionNames"},
            "extensions": [canvas],
        }


def usual_addresses(issuer: str) -> dict[str, str]:
    """Those of Instructure's Canvas, or else of a Moodle, whose issuer is its site's address."""
    if canvas := re.fullmatch(r"https://canvas\.(beta\.|test\.)?instructure\.com", issuer):
        site = f"https://sso.{canvas[1] or ''}canvaslms.com"
        paths = ("api/lti/authorize_redirect", "login/oauth2/token", "api/lti/security/jwks")
    else:
        site, paths = f"{issuer.rstrip('/')}/mod/lti", ("auth.php", "token.php", "certs.php")
    return {
        name: f"{site}/{path}"
        for name, path in zip(("login_url", "token_url", "keys_url"), paths, strict=True)
    }


def registered(course: Course) -> Platform:
    if (platform := course.store.lms.platform()) is None:
        raise Refusal("lms_not_registered", "This class is not joined to an LMS. See its LMS page.", 404)
    return platform


def registration(course: Course) -> Registration:
    platform = registered(course)
    made = Registration().set_issuer(platform.issuer).set_client_id(platform.client_id)
    made.set_auth_login_url(platform.login_url).set_auth_token_url(platform.token_url)
    made.set_key_set_url(platform.keys_url).set_tool_public_key(public_key(course))
    # Every Brightspace has its pages under /d2l, and is the one LMS that wants other than its token URL here.
    if urlsplit(platform.login_url).path.startswith("/d2l/"):
        made.set_auth_audience(_BRIGHTSPACES_AUDIENCE)
    # PyJWT signs with the object, so the key is never text that a traceback could show.
    return made.set_tool_private_key(_private_key(course))  # type: ignore[arg-type]


def public_key(course: Course) -> str:
    """As PEM. By default Moodle fetches nothing from a private address, or from a port but 80 and 443."""
    public = _private_key(course).public_key()
    return public.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


def secret(course: Course, purpose: bytes) -> bytes:
    return hmac.digest(course.settings.key.get_secret_value().encode(), purpose, "sha256")


def _private_key(course: Course) -> rsa.RSAPrivateKey:
    """It is stored under LABHOUR_KEY, so neither a backup nor another service can read it.

    After a change of LABHOUR_KEY there is a new one, which the LMS must fetch or be given.
    """
    password, lms = secret(course, b"the LTI key").hex().encode(), course.store.lms
    stored = lms.tool_key()
    with suppress(ValueError):
        return _opened(stored, password)
    locked = rsa.generate_private_key(65537, 2048).private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(password)
    )
    lms.replace_tool_key(stored, locked.decode())
    return _opened(lms.tool_key(), password)


@lru_cache(maxsize=1)
def _opened(stored: str, password: bytes) -> rsa.RSAPrivateKey:
    key = pem.load_pem_private_key(stored.encode(), password)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key
