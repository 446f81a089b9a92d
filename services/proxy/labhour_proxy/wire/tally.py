"""What a reply said and cost, gathered as it passes."""

from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.inputs import jsonio
from labhour_core.models.offer import Usage
from labhour_proxy.estimate import at_least, estimate_text
from labhour_proxy.wire.sse import Json

_BELIEVABLE = 10**9


def count_of(usage: Json | None, *fields: str) -> int:
    """The sum of some fields of upstream's usage. What is no count is nothing."""
    total = 0
    for field in fields:
        count = usage.get(field) if isinstance(usage, dict) else None
        total += count if type(count) is int and 0 < count < _BELIEVABLE else 0
    return total


class Tally:
    def __init__(self, prompt_estimate: int) -> None:
        self.prompt_tokens = prompt_estimate
        self._cached = self._written = self._reported_output = 0
        self._least_output = 0
        self._output: list[str] = []
        self._text: list[str] = []
        self._calls: dict[Any, tuple[list[str], list[str]]] = {}

    def spend(self, piece: str | None) -> None:
        """Output that is charged and not recorded, such as reasoning."""
        if piece:
            if not isinstance(piece, str):
                raise TypeError("output that is not text")
            self._output.append(piece)
            self._least_output += at_least(piece)

    def add_text(self, piece: str | None) -> None:
        self.spend(piece)
        self._text.append(piece or "")

    def add_call(self, key: Any, name: str | None, arguments: Any) -> None:
        """Begin or continue the tool call that `key` stands for. Its name too may come in pieces."""
        names, pieces = self._calls.setdefault(key, ([], []))
        self.spend(name)
        names.append(name or "")
        if arguments is not None:
            piece = arguments if isinstance(arguments, str) else jsonio.compact(arguments)
            self.spend(piece)
            pieces.append(piece)

    def forget_arguments(self, key: Any) -> None:
        self._calls[key][1].clear()

    def forget_reply(self) -> None:
        """Before reading a stream's last event, where that repeats the whole reply."""
        self._output, self._text, self._calls = [], [], {}

    def report(self, prompt: int, output: int, cached: int = 0, written: int = 0) -> None:
        """Upstream's own counts. Some servers send zeros, which leave the estimate standing."""
        if prompt:
            self.prompt_tokens, self._cached = prompt, min(cached, prompt)
            self._written = min(written, prompt - self._cached)
        self._reported_output = output or self._reported_output

    def exceeds(self, tokens: int) -> bool:
        if self._least_output > tokens:
            # A server that sends less than a token at a time has been overcounted.
            self._least_output = min(self._least_output, estimate_text("".join(self._output)))
        return self._least_output > tokens

    @property
    def output(self) -> str:
        """All of it in one piece: reasoning, text and calls."""
        return "".join(self._output)

    @property
    def has_output(self) -> bool:
        return bool(self._output)

    @property
    def output_tokens(self) -> int:
        return self._reported_output or estimate_text("".join(self._output))

    @property
    def usage(self) -> Usage:
        return Usage(self.prompt_tokens, self.output_tokens, self._cached, self._written)

    @property
    def text(self) -> str:
        return _whole("".join(self._text))

    @property
    def tool_calls(self) -> list[Json]:
        return [
            {"name": _whole("".join(names)), "args": _arguments(_whole("".join(pieces)))}
            for names, pieces in self._calls.values()
        ]


def _whole(text: str) -> str:
    """Join the halves of a surrogate pair that came in two deltas, and replace a lone one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _arguments(text: str) -> Any:
    """Arguments that are not JSON are recorded as the text that they are."""
    try:
        return jsonio.parse(text or "{}", "arguments")
    except Unchecked:
        return text
