"""What went wrong upstream: whose doing it was, and what a student may be told of it.

An error may quote the request. So words that put the blame on the upstream count only at the start of its
message, where a student cannot have put them.
"""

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
from labhour_core.models.conversation.fields import dig, text_at

_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error")
# Anthropic and Gemini say these with a 400.
_NO_CREDIT_WORDS = ("Your credit balance is too low", "You have reached your specified")
_BAD_KEY_WORDS = ("API key not valid", "API key expired", "Please pass a valid API key")
_NO_MODEL_CODES = ("model_not_found", "DeploymentNotFound", "invalid_model", "unknown_model")
_NO_MODEL = re.compile(r"(The )?models?\b", re.IGNORECASE)
# Of vLLM, llama.cpp and Ollama.
_NO_TOOLS = re.compile(
    r'("auto" tool choice|tool_choice=.*) requires --(enable-auto-tool-choice|tool-call-parser)'
    r"|tool(s|_choice) param requires --jinja|\S+ does not support tools"
)
_NO_API_WORDS = ("Azure OpenAI Responses API is",)
_REQUEST_CODES = (
    *("content_filter", "content_policy_violation", "moderation", "invalid_prompt"),
    *("context_length_exceeded", "invalid_request_error", "exceed_context_size_error"),
)
_REQUEST_WORDS = {
    403: re.compile(r"requires moderation|was flagged"),
    # One request that is over the account's limit for a minute, which no wait would mend.
    429: re.compile(r"^Request too large"),
    # llama.cpp's answer to a history that it or the model's template cannot take.
    500: re.compile(
        r"Jinja Exception|raise_exception\(|^\[json\.exception|^(image|audio) input is not supported"
        r"|^Failed to (parse (tool call arg|messages|tools)|load image)|^Invalid (base64|url)"
        r"|^input .*is too large"
    ),
}
CAP_REACHED = "Could not finish the message because max_tokens"
"""How OpenAI's reasoning models end a call that had no tokens left after thinking."""
CHECK_ADDRESS = "Check its address."
_BUSY = (429, 529)
# smolagents sleeps for a minute on an error whose text holds one of these.
_SOUNDS_LIKE_429 = re.compile("429|rate.limit|too many requests", re.IGNORECASE)
_NOT_YOURS = "It is not your doing. Ask your instructor to run `labhour doctor`."


class Complaint(NamedTuple):
    """Upstream's own account of an error, with nothing of the class's key in it."""

    status: int
    code: str
    message: str
    delay: float | None = None
    """The seconds for which its body asks us to wait."""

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
            status = error["code"]  # Of OpenRouter, vLLM and llama.cpp, once they have begun to answer.
        if dig(error, "metadata", "flagged_input") or dig(error, "metadata", "reasons"):
            code = "moderation"  # OpenRouter's.
        details = dig(error, "details")  # Gemini's.
        details = details if isinstance(details, list) else []
        if re.search(r'"quotaId": "\w*PerDay', json.dumps(details)):
            code = "daily_quota"
        delays = (re.fullmatch(r"(\d{1,9}(?:\.\d+)?)s", text_at(one, "retryDelay")) for one in details)
        delay = next((float(found[1]) for found in delays if found), None)
        return cls(status, "" if _quotes(code, key) else clip(code, 64), safe(message, key), delay)

    @property
    def is_of_the_request(self) -> bool:
        """Whether it says so plainly."""
        words = _REQUEST_WORDS.get(self.status)
        by_code = self.code in _REQUEST_CODES and (self.status == 200 or self.code != "invalid_request_error")
        plain = self.status in (400, 413, 422) or by_code or bool(words and words.search(self.message))
        return plain and not self.denies_the_api

    @property
    def denies_the_api(self) -> bool:
        """Azure says so with a 400, of a model or a region."""
        azure = self.code in ("OperationNotSupported", "model_not_found") or self.message.startswith(
            _NO_API_WORDS
        )
        return azure or self.status in (404, 405, 501)

    @property
    def is_doubtful(self) -> bool:
        """It may be about the class or about this request, as when a firewall dislikes a prompt."""
        return self.denies_the_api or (self.status == 403 and not self.is_of_the_request)


class UpstreamRefusal(Refusal):
    def __init__(
        self, code: str, message: str, status: int, complaint: Complaint, retry: bool, quoted: bool
    ) -> None:
        told = {"upstream_status": complaint.status, "upstream_code": complaint.code}
        told["upstream_message"] = complaint.message if quoted else ""
        details: dict[str, Any] = {field: value for field, value in told.items() if value}
        super().__init__(code, message, status, retry=retry, **details)
        self.complaint = complaint
        self.advice = ""
        """What the instructor must do, where only they can mend it."""

    @property
    def lasting(self) -> bool:
        return bool(self.advice)


class Rejection(UpstreamRefusal):
    """Upstream works, and will not take this request."""

    def __init__(self, complaint: Complaint) -> None:
        message = f"The model's server refused this request, so change it: {_shown(complaint)}"
        super().__init__("request_rejected", message, 400, complaint, retry=False, quoted=True)


class UpstreamFault(UpstreamRefusal):
    def __init__(
        self,
        message: str,
        complaint: Complaint,
        *,
        retry: bool = False,
        advice: str = "",
        quoted: bool = False,
    ) -> None:
        super().__init__("upstream_error", message, 502, complaint, retry, quoted)
        self.advice = advice


class Busy(UpstreamFault):
    """Upstream has done nothing with the request, and the class is to wait."""

    def __init__(self, complaint: Complaint, seconds: float | None) -> None:
        super().__init__("The model's server is busy. Try again shortly.", complaint, retry=True)
        self.seconds = seconds
        """None where it did not say how long."""


def safe(text: str, key: str) -> str:
    whole = text.encode(errors="replace").decode()
    return (
        "(withheld, since it quotes the class's key)" if _quotes(whole, key) else clip(printable(whole), 1000)
    )


def _quotes(text: str, key: str) -> bool:
    return bool(key) and any(key[start : start + 8] in text for start in range(max(1, len(key) - 7)))


def for_the_instructor(what: str, complaint: Complaint, advice: str) -> UpstreamFault:
    return UpstreamFault(f"{what} {_NOT_YOURS}", complaint, advice=advice)


def _lacks_model(complaint: Complaint) -> bool:
    return complaint.code in _NO_MODEL_CODES or bool(
        complaint.status == 404 and _NO_MODEL.match(complaint.message)
    )


def _settled(complaint: Complaint, key_name: str) -> UpstreamRefusal | None:
    """What no retry would change."""
    status, code, message, _ = complaint
    if status == 402 or code in (*_NO_CREDIT, "daily_quota") or message.startswith(_NO_CREDIT_WORDS):
        advice = "Add credit to the account, or raise its limit."
        return for_the_instructor("The class's account at the model's server is spent.", complaint, advice)
    if _lacks_model(complaint):
        return for_the_instructor("The model's server lacks the model.", complaint, "Check the model's name.")
    if _NO_TOOLS.match(message):
        advice = "Start the server with tool calls turned on, and a model that can make them."
        return for_the_instructor("The model's server is not set up for tools.", complaint, advice)
    bad_key = message.startswith(_BAD_KEY_WORDS)
    if complaint.is_of_the_request and not bad_key:
        return Rejection(complaint)
    if status in (401, 403) or bad_key:
        return for_the_instructor(
            "The model's server turned the class away.", complaint, f"Check {key_name}."
        )
    return None


def _shown(complaint: Complaint) -> str:
    unfit = _SOUNDS_LIKE_429.search(complaint.message)
    return "see upstream_message in this error's body" if unfit else complaint.message


def refused(complaint: Complaint, api: str, key_name: str, header: Callable[[str], str]) -> UpstreamRefusal:
    """For a status other than 200."""
    status = complaint.status
    if fault := _settled(complaint, key_name):
        return fault
    if complaint.denies_the_api:
        what = f"The class's upstream lacks the {api} API, or the model that your instructor named."
        return for_the_instructor(what, complaint, CHECK_ADDRESS)
    if status in (*_BUSY, 503):
        seconds = _retry_after(header)
        if seconds is not None or status in _BUSY:
            return Busy(complaint, complaint.delay if seconds is None else seconds)
    if status in (408, 409) or status >= 500:
        return UpstreamFault(
            "The model's server is busy or failing. Try again shortly.", complaint, retry=True
        )
    return for_the_instructor("The model's server turned the class away.", complaint, CHECK_ADDRESS)


def reported(complaint: Complaint, key_name: str, is_first: bool) -> UpstreamRefusal:
    """For an error inside a reply that began well. `is_first` if nothing came before it."""
    if fault := _settled(complaint, key_name):
        return fault
    if is_first and complaint.status in _BUSY:
        return Busy(complaint, complaint.delay)
    message = f"The model's server reported an error: {_shown(complaint)}"
    return UpstreamFault(message, complaint, retry=True, quoted=True)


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
