"""What went wrong upstream: whose it is to mend, and what a student may be told of it."""

import json
import math
import re
import ssl
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from werkzeug.http import parse_date

from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip, printable
from labhour_proxy.wire.fields import dig

_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error")
# Anthropic and Gemini say these with a 400.
_NO_CREDIT_WORDS = ("Your credit balance is too low", "You have reached your specified")
_BAD_KEY_WORDS = ("API key not valid", "API key expired", "Please pass a valid API key")
_NO_MODEL = re.compile(r"model_not_found|DeploymentNotFound|invalid_model|^(The )?model\b", re.IGNORECASE)
# smolagents sleeps for a minute on an error whose text holds one of these.
_SOUNDS_LIKE_429 = re.compile("429|rate.limit|too many requests", re.IGNORECASE)
_NOT_YOURS = "It is not your doing. Ask your instructor to run `labhour doctor`."


class Complaint(NamedTuple):
    """Upstream's own account of an error, with nothing of the class's key in it."""

    status: int
    code: str
    message: str

    @classmethod
    def read(cls, status: int, body: Any, key: str) -> "Complaint":
        """`body` is bytes or JSON, in the shape of OpenAI, Anthropic, Gemini, vLLM or a Responses event."""
        if isinstance(body, bytes):
            try:
                body = json.loads(body)
            except (ValueError, RecursionError):
                body = body.decode(errors="replace")
        body = body[0] if isinstance(body, list) and body else body
        error = dig(body, "error") or dig(body, "response", "error") or body
        codes = (dig(error, field) for field in ("code", "status", "type"))
        code = next((code for code in codes if isinstance(code, str) and re.fullmatch(r"[\w.-]+", code)), "")
        said = dig(error, "message") or error or ""
        message = said if isinstance(said, str) else json.dumps(said)
        if status == 200 and type(dig(error, "code")) is int and 400 <= error["code"] < 600:
            status = error["code"]  # OpenRouter's, when it has begun to answer.
        return cls(status, "" if _quotes(code, key) else clip(code, 64), safe(message, key))


class UpstreamFault(Refusal):
    def __init__(
        self,
        message: str,
        complaint: Complaint,
        *,
        retry: bool = False,
        advice: str = "",
        hold_seconds: float | None = None,
        quoted: bool = False,
    ) -> None:
        told = {"upstream_status": complaint.status, "upstream_code": complaint.code}
        told["upstream_message"] = complaint.message if quoted else ""
        details: dict[str, Any] = {field: value for field, value in told.items() if value}
        super().__init__("upstream_error", message, 502, retry=retry, **details)
        self.complaint = complaint
        self.advice = advice
        """What the instructor must do, where only they can mend it."""
        self.hold_seconds = hold_seconds
        """How long upstream asked the class to wait."""

    @property
    def lasting(self) -> bool:
        return bool(self.advice)


def safe(text: str, key: str) -> str:
    whole = text.encode(errors="replace").decode()
    return (
        "(withheld, since it quotes the class's key)" if _quotes(whole, key) else clip(printable(whole), 1000)
    )


def _quotes(text: str, key: str) -> bool:
    return bool(key) and any(key[start : start + 8] in text for start in range(max(1, len(key) - 7)))


def for_the_instructor(what: str, complaint: Complaint, advice: str) -> UpstreamFault:
    return UpstreamFault(f"{what} {_NOT_YOURS}", complaint, advice=advice)


def _lasting(complaint: Complaint, key_name: str) -> UpstreamFault | None:
    status, code, message = complaint
    if status == 402 or code in _NO_CREDIT or message.startswith(_NO_CREDIT_WORDS):
        advice = "Add credit to the account, or raise its limit."
        return for_the_instructor("The class's account at the model's server is spent.", complaint, advice)
    if status in (401, 403) or message.startswith(_BAD_KEY_WORDS):
        return for_the_instructor(
            "The model's server turned the class away.", complaint, f"Check {key_name}."
        )
    if _NO_MODEL.match(code) or (status == 404 and _NO_MODEL.match(message)):
        return for_the_instructor("The model's server lacks the model.", complaint, "Check the model's name.")
    return None


def _shown(complaint: Complaint) -> str:
    unfit = _SOUNDS_LIKE_429.search(complaint.message)
    return "see upstream_message in this error's body" if unfit else complaint.message


def refused(complaint: Complaint, api: str, key_name: str, header: Callable[[str], str]) -> UpstreamFault:
    """For a status other than 200."""
    status = complaint.status
    if fault := _lasting(complaint, key_name):
        return fault
    if status in (404, 405, 501):
        message = (
            f"The class's upstream lacks the {api} API, or the model that your instructor named."
            " Try another API, or the model `fixture`."
        )
        return UpstreamFault(message, complaint)
    if status in (400, 413, 422):
        message = f"The model's server refused this request, so change it: {_shown(complaint)}"
        return UpstreamFault(message, complaint, quoted=True)
    if status in (408, 409, 429) or status >= 500:
        hold = _retry_after(header) if status in (429, 503, 529) else None
        message = "The model's server is busy or failing. Try again shortly."
        return UpstreamFault(message, complaint, retry=True, hold_seconds=hold)
    return for_the_instructor("The model's server turned the class away.", complaint, "Check its address.")


def reported(complaint: Complaint, key_name: str) -> UpstreamFault:
    """For an error inside a reply that began well."""
    message = f"The model's server reported an error: {_shown(complaint)}"
    return _lasting(complaint, key_name) or UpstreamFault(message, complaint, retry=True, quoted=True)


def unreachable(error: Exception, through_proxy: bool) -> UpstreamFault:
    if isinstance(error, ssl.SSLCertVerificationError):
        complaint = Complaint(0, "certificate_not_trusted", error.verify_message)
        advice = "If your institution signs its own certificates, name its authority in LABHOUR_UPSTREAM_CA."
        return for_the_instructor(
            "The model's server has a certificate that is not trusted.", complaint, advice
        )
    if through_proxy and isinstance(error, RuntimeError):
        complaint = Complaint(0, "outbound_proxy_refused", clip(printable(str(error)), 200))
        message = "The network's proxy will not connect the class to the model's server."
        return UpstreamFault(f"{message} Try again, then tell your instructor.", complaint, retry=True)
    complaint = Complaint(0, "unreachable", type(error).__name__)
    message = "The model's server cannot be reached. Try again, then tell your instructor."
    return UpstreamFault(message, complaint, retry=True)


def _retry_after(header: Callable[[str], str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(header(name)) * unit
        except ValueError:
            date = parse_date(header(name))
            seconds = date.timestamp() - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
