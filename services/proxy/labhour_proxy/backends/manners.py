"""Which APIs an upstream has, and what it accepts of the things that labhour adds to a request.

What the instructor has not set is guessed from the address. When upstream refuses a guess, the call is sent
again the other way, which costs nothing, and the way that worked is kept.
"""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from labhour_core.models.upstreams import Auth, Upstream
from labhour_proxy.backends.faults import Complaint, UpstreamFault, for_the_instructor
from labhour_proxy.wire import WIRES, Chat, Messages, Metered, Responses, Wire
from labhour_proxy.wire.base import Dialect

_OPENAI_HOSTS = (
    "api.openai.com",
    ".openai.azure.com",
    ".services.ai.azure.com",
    ".cognitiveservices.azure.com",
)
_UNWANTED = re.compile(
    r"unsupported|not supported|unrecogni[sz]ed|unknown|unexpected|extra|not permitted|not allowed",
    re.IGNORECASE,
)
_NO_ROOM = re.compile(r"context[ _](length|limit|window|size)|max_\w*tokens", re.IGNORECASE)
_CONTEXT = re.compile(r"(?:context length is (?:only )?|max_(?:model_len|total_tokens)=)(\d+)")
# vLLM's "at least" is one more than would fit, whatever the prompt's length.
_PROMPT = re.compile(r"(?<!at least )\b(\d+) (?:in the messages|input tokens)")
_MOST_OUTPUT = re.compile(r"at most (\d+) completion tokens")
_USEFUL_CAP = 16


class Manners(NamedTuple):
    dialect: Dialect
    messages_auth: Auth
    other_auth: Auth

    @classmethod
    def guessed(cls, upstream: Upstream) -> "Manners":
        host = urlsplit(upstream.url).hostname or ""
        usual_field = "max_completion_tokens" if host.endswith(_OPENAI_HOSTS) else "max_tokens"
        anthropic = host.endswith(("anthropic.com", ".services.ai.azure.com")) or "sk-ant-" in upstream.key
        dialect = Dialect(
            upstream.cap_field or usual_field,
            upstream.stream_options is not False,
            frozenset(
                wire.api.name for wire in WIRES if upstream.apis and wire.api.name not in upstream.apis
            ),
            frozenset(upstream.pass_fields),
            is_gemini=host.endswith(".googleapis.com"),
        )
        return cls(
            dialect,
            upstream.auth or ("x-api-key" if anthropic else "bearer"),
            upstream.auth or "bearer",
        )

    def auth_header(self, wire: Metered | None, key: str) -> dict[str, str]:
        """Only ever one: Anthropic may refuse a request that has two."""
        auth = self.messages_auth if self._is_sent_as(Messages, wire) else self.other_auth
        if not key:
            return {}
        return {"Authorization": f"Bearer {key}"} if auth == "bearer" else {auth: key}

    def _is_sent_as(self, api: type[Wire], wire: Metered | None) -> bool:
        return api is Chat if wire and wire.is_translated(self.dialect) else isinstance(wire, api)

    def taught(self, last: "Manners") -> "Manners":
        """Those that worked for one call, with the APIs that others have found lacking meanwhile."""
        return last._replace(dialect=last.dialect._replace(lacks=self.dialect.lacks | last.dialect.lacks))

    def mended(self, upstream: Upstream, wire: Metered, complaint: Complaint) -> "Manners | None":
        """The manners to try next, if these are what was refused and the instructor left them open."""
        if (
            complaint.status == 401
            and self._is_sent_as(Messages, wire)
            and upstream.key
            and not upstream.auth
        ):
            return self._replace(messages_auth="bearer" if self.messages_auth == "x-api-key" else "x-api-key")
        field = self.refused_field(wire, complaint)
        # Some gateways forbid a route that they lack.
        unusable = field == "store" or complaint.is_doubtful
        if unusable and isinstance(wire, Responses | Messages) and not upstream.apis:
            return self._replace(dialect=self.dialect._replace(lacks=self.dialect.lacks | {wire.api.name}))
        if field == "stream_options" and upstream.stream_options is None:
            return self._replace(dialect=self.dialect._replace(stream_options=False))
        if field == self.dialect.cap_field and upstream.cap_field is None:
            other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
            return self._replace(dialect=self.dialect._replace(cap_field=other))
        return None

    def refused_field(self, wire: Metered, complaint: Complaint) -> str | None:
        """The field that labhour added, and that upstream says it does not take."""
        if complaint.status not in (400, 422):
            return None
        said = complaint.message
        if self._is_sent_as(Chat, wire):
            if (
                wire.stream
                and self.dialect.stream_options
                and re.search("stream_options|include_usage", said)
            ):
                return "stream_options"
            if self.dialect.cap_field in said and _UNWANTED.search(said):
                return self.dialect.cap_field
        if self._is_sent_as(Responses, wire) and re.search(r"\bstore\b", said) and _UNWANTED.search(said):
            return "store"
        return None


def our_fault(field: str, complaint: Complaint) -> UpstreamFault:
    advice = {
        "stream_options": "Set stream_options = false for this upstream.",
        "store": "labhour always sends Responses with store: false, so leave responses out of apis.",
    }.get(field, "Set this upstream's cap_field to the other of max_tokens and max_completion_tokens.")
    return for_the_instructor(f"The model's server refused {field}, which labhour adds.", complaint, advice)


def fitted_cap(wire: Metered, cap: int, context_length: int | None) -> int:
    """Within what the prompt leaves of the context. The prompt is an estimate, so some cap is tried."""
    if context_length is None:
        return cap
    return min(cap, max(context_length - wire.prompt_estimate, _USEFUL_CAP))


def smaller_cap(wire: Metered, cap: int, complaint: Complaint, context_known: bool) -> int | None:
    """The cap to try next, if one that labhour chose left no room. vLLM refuses such a cap, and says why."""
    said = complaint.message
    ours = wire.max_output is None or context_known
    if not ours or complaint.status not in (400, 422) or not _NO_ROOM.search(said):
        return None
    context, prompt, most = (pattern.search(said) for pattern in (_CONTEXT, _PROMPT, _MOST_OUTPUT))
    if most:
        room = int(most[1])
    elif context:
        room = int(context[1]) - (int(prompt[1]) if prompt else wire.prompt_estimate * 4 // 3)
    else:
        room = cap
    smaller = room if room < cap else cap // 4
    return smaller if smaller >= wire.least_cap and (smaller >= _USEFUL_CAP or prompt) else None
