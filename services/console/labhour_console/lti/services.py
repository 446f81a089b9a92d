"""Calls to the LMS. pylti1p3 sets no limit on them, so they all go through the session here."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from pylti1p3.exception import LtiException, LtiServiceException
from pylti1p3.registration import Registration
from pylti1p3.service_connector import ServiceConnector

from labhour_core.course.lms import LMS_PAGES, LMS_REPLY_BYTES, LMS_REPLY_SECONDS
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.limits import KIB

_NEEDS_OUR_KEY = " It must be able to fetch labhour's public keys, or be given the one on labhour's LMS page."


class LmsTrouble(Refusal):
    def __init__(self, why: str, answered: int = 0, *, of_all: bool = False) -> None:
        super().__init__("lms_unavailable", why, 502)
        self.answered = answered
        """The LMS's status, if it is up and refused."""
        self.of_all = of_all or not answered
        """Other requests would fare no better."""


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.headers["User-Agent"] = "labhour"
        self._pages = 0

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        options |= {"timeout": LMS_REPLY_SECONDS, "allow_redirects": False, "stream": True}
        deadline, body = time.monotonic() + LMS_REPLY_SECONDS, bytearray()
        with super().request(method, url, **options) as reply:
            while piece := reply.raw.read1(64 * KIB, decode_content=True):
                body += piece
                if len(body) > LMS_REPLY_BYTES or time.monotonic() > deadline:
                    raise LmsTrouble("The LMS's answer is too long, or too slow.")
        reply._content = bytes(body)
        if 300 <= reply.status_code < 400:
            raise LmsTrouble(f"{_shown(url)} has moved ({reply.status_code}). Check the LMS's addresses.")
        if following := reply.links.get("next", {}).get("url"):
            self._pages += 1
            if urlsplit(following)[:2] != urlsplit(url)[:2] or self._pages >= LMS_PAGES:
                raise LmsTrouble(f"The LMS's list has over {LMS_PAGES} pages, or goes on at another site.")
            reply.headers["Link"] = f'<{following}>; rel="next"'  # the one spelling that pylti1p3 reads
        return reply

    def resolve_redirects(self, *args: Any, **options: Any) -> Any:
        """Even to say where a redirect leads, requests would read its whole body."""
        return iter(())


class Connector(ServiceConnector):
    """For one job, which is over before its tokens are."""

    def __init__(self, registration: Registration, session: requests.Session) -> None:
        super().__init__(registration, session)
        self._tokens: dict[str, str] = {}

    def get_access_token(self, scopes: Any) -> str:
        try:
            return super().get_access_token(scopes)
        except LtiServiceException as error:
            if error.response.ok:
                raise ValueError from None
            advice = _NEEDS_OUR_KEY * (error.response.status_code < 500)
            raise LmsTrouble(f"The LMS gave no token: {_answer(error.response)}{advice}") from None

    def delete(self, scopes: Sequence[str], url: str) -> None:
        """pylti1p3 can only get and post."""
        headers = {"Authorization": f"Bearer {self.get_access_token(scopes)}"}
        if not (reply := self._requests_session.delete(url, headers=headers)).ok:
            raise LtiServiceException("The LMS deleted nothing.", reply)

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        return self._tokens.get(scope_key)

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self._tokens[scope_key] = access_token


def session() -> requests.Session:
    return _Session()


@contextmanager
def calling() -> Iterator[None]:
    """Whatever goes wrong with a call in here becomes LmsTrouble."""
    try:
        yield
    except LtiServiceException as error:
        status = error.response.status_code
        own = status < 500 and status not in (401, 408, 429)
        raise LmsTrouble(f"The LMS answered {_answer(error.response)}", status * own) from None
    except requests.exceptions.SSLError:
        raise LmsTrouble("The LMS's certificate is not one that labhour trusts.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, LtiException):
        raise LmsTrouble("The LMS's answer is not what LTI says it should be.") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError):
        raise LmsTrouble("The LMS cannot be reached, or did not answer in time.") from None


def _answer(reply: requests.Response) -> str:
    words = "" if "html" in reply.headers.get("Content-Type", "") else " ".join(reply.text[:KIB].split())
    return f"{reply.status_code} {clip(words or reply.reason or '', 200)}".strip().removesuffix(".") + "."


def _shown(url: str) -> str:
    return url.partition("?")[0]
