"""A small client of a class's console and proxy."""

import base64
import io
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import requests

from labhour import config
from labhour_core.errors import Refusal, Unchecked
from labhour_core.limits import KIB
from labhour_core.release import VERSION

if TYPE_CHECKING:
    from labhour.episode import Episode

Json = dict[str, Any]

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60
_UPLOAD_SECONDS = 900  # Large ones are stored one at a time.
_NOT_DETAILS = ("code", "message", "status", "type", "param")


class Session(NamedTuple):
    session_id: str
    api_key: str
    base_url: str
    tools_url: str


def sending(data: bytes | IO[bytes]) -> dict[str, Any]:
    """A request's options for a large body. The time to connect also bounds each write, and bytes are one."""
    stream = io.BytesIO(data) if isinstance(data, bytes) else data
    return {"data": stream, "stall": _ANSWER_SECONDS, "seconds": _UPLOAD_SECONDS}


class Client:
    """A request that is declined raises Refusal. One that gets no answer raises Unchecked."""

    def __init__(self, url: str, key: str) -> None:
        self.url = url.rstrip("/")
        if not (key.isascii() and key.isprintable()):
            raise Refusal("invalid_key", "This key has a character that no key has. Type or paste it again.")
        self._key = key
        self._http = requests.Session()
        self._http.headers["User-Agent"] = f"labhour/{VERSION}"

    @classmethod
    def if_signed_in(cls) -> "Client | None":
        found = config.credentials()
        return cls(*found) if found else None

    @classmethod
    def signed_in(cls) -> "Client":
        if client := cls.if_signed_in():
            return client
        message = "You are not signed in. Run `labhour login URL KEY`, or set LABHOUR_URL and LABHOUR_KEY."
        raise Unchecked("not_signed_in", message)

    def close(self) -> None:
        self._http.close()

    def status(self) -> Json:
        return dict(self._api("GET", "status"))

    def lab_files(self, name: str) -> dict[str, bytes]:
        """A lab's public files, by their path in its folder."""
        from labhour.served_labs import readable

        served = self._api("GET", "labs", name)
        return readable(name, {path: base64.b64decode(data) for path, data in served.items()})

    def open_session(self, envelope: Any) -> Session:
        answer = self._json(self._send("POST", f"{self._proxy_url}/v1/sessions", data=json.dumps(envelope)))
        return Session(*(answer[field] for field in Session._fields))

    def close_session(self, session: Session) -> None:
        self._send("DELETE", f"{session.base_url}/session", key=session.api_key)

    def session_events(self, session_id: str) -> list[Json]:
        return list(self._api("GET", "sessions", session_id, "events"))

    def episode(self, exercise: str, task: str, envelope: Any = None) -> "Episode":
        """Begin a practice episode of a world lab, under the lab's envelope unless one is given."""
        from labhour.episode import practise

        return practise(self.ask_tools, exercise, task, envelope)

    def submit(self, exercise: str, packet: bytes, *, as_a_try: bool = False) -> str:
        """Upload a zip, and return the submission's id. A try is practice on the server."""
        query = {"try": 1} if as_a_try else {}
        return str(
            self._api("POST", "exercises", exercise, "submissions", params=query, **sending(packet))["id"]
        )

    def submission(self, submission_id: str) -> Json:
        return dict(self._api("GET", "submissions", submission_id))

    def wait_for(self, submission_id: str, seconds: float = 300) -> Json:
        """The submission's verdict, with `late`. A stack that restarts meanwhile is waited for."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                found = self._api("GET", "submissions", submission_id, params={"wait": 1})
            except Unchecked:
                time.sleep(1)
                continue
            if found["purpose"] == "kept":
                raise Unchecked("not_run", f"Submission {submission_id} is stored, and was not run.")
            if not found["pending"]:
                return {**found["verdict"], "late": found["late"]}
        message = f"Submission {submission_id} is stored, but not graded yet. See `labhour status` later."
        raise Unchecked("verdict_pending", message)

    # What follows is for the labhour command alone, and may change.

    def operate(self, name: str, /, **arguments: Any) -> Any:
        """One of the instructor's operations, which takes as long as it takes."""
        return self._api("POST", "instructor", name, json=arguments, seconds=None)

    def leaderboard(self, exercise: str) -> Json:
        return dict(self._api("GET", "exercises", exercise, "leaderboard"))

    def choose(self, submission_id: str) -> Json:
        return dict(self._api("POST", "submissions", submission_id, "choice"))

    def appeal(self, exercise: str, text: str) -> Json:
        return dict(self._api("POST", "exercises", exercise, "appeal", json={"text": text}))

    def ask_tools(self, method: str, *path: str, **options: Any) -> Json:
        """One of the tool server's routes for episodes."""
        url = "/".join([self._tools_url, "v1", *(quote(part, safe="", errors="replace") for part in path)])
        return dict(self._json(self._send(method, url, **options)))

    def upload(self, name: str, data: bytes | IO[bytes], /, **query: str) -> Any:
        return self._api("POST", "instructor", name, params=query, **sending(data) | {"seconds": None})

    def download(self, *path: str, **query: str | None) -> Iterator[bytes]:
        with (
            self._reaching(self.url),
            self._send("GET", self._api_url(*path), params=query, stream=True) as reply,
        ):
            yield from reply.iter_content(64 * KIB)

    @cached_property
    def _proxy_url(self) -> str:
        return str(self.status()["proxy_url"])

    @cached_property
    def _tools_url(self) -> str:
        return str(self.status()["tools_url"])

    def _api_url(self, *path: str) -> str:
        return "/".join([self.url, "api", *(quote(part, safe="", errors="replace") for part in path)])

    def _api(self, method: str, *path: str, **options: Any) -> Any:
        return self._json(self._send(method, self._api_url(*path), **options))

    def _send(
        self,
        method: str,
        url: str,
        key: str = "",
        seconds: float | None = _ANSWER_SECONDS,
        stall: float = _CONNECT_SECONDS,
        **options: Any,
    ) -> requests.Response:
        def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
            # As `auth`, since requests would put a login from ~/.netrc over a plain header.
            request.headers["Authorization"] = f"Bearer {key or self._key}"
            return request

        with self._reaching(url):
            reply = self._http.request(method, url, auth=authorize, timeout=(stall, seconds), **options)
        if not reply.ok:
            raise self._declined(reply.status_code, self._json(reply))
        return reply

    @contextmanager
    def _reaching(self, url: str) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            address = "/".join(url.split("/")[:3])
            message = f"{address} does not answer. Check the address, and that the class is up."
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                message = (
                    f"{address} has a certificate that this machine does not trust. If your instructor gave"
                    " you class-ca.crt, set REQUESTS_CA_BUNDLE and SSL_CERT_FILE to its path."
                )
            raise Unchecked("stack_unreachable", message) from None

    def _json(self, reply: requests.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise self._stranger(reply.status_code) from None

    def _stranger(self, status: int) -> Unchecked:
        message = (
            f"{self.url} answers with status {status}, but not as labhour's console does. Check the address."
        )
        return Unchecked("stack_unreachable", message)

    def _declined(self, status: int, body: Any) -> Exception:
        match body:
            case {"status": "refused", "errors": [code, *_] as codes, "findings": findings}:
                return Refusal(code, "The envelope was refused.", status, errors=codes, findings=findings)
            case {"error": str(code), "message": message}:  # the tool server's
                details = {name: value for name, value in body.items() if name not in ("error", "message")}
                return Refusal(code, message, status, **details) if status < 500 else Unchecked(code, message)
            case {"error": {"code": "unknown_route"}}:
                pass  # the proxy, at what should be the console's address
            case {"error": {"code": code, "message": message}} if status < 500:
                details = {name: value for name, value in body["error"].items() if name not in _NOT_DETAILS}
                return Refusal(code, message, status, **details)
            case {"error": {"code": code, "message": message}}:
                return Unchecked(code, message)
        return self._stranger(status)
