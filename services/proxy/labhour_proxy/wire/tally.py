"""What a reply cost, gathered as it passes."""

from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.inputs import jsonio
from labhour_core.models.conversation import Json
from labhour_core.models.conversation.replies import Reply
from labhour_core.models.offer import Usage
from labhour_proxy.estimate import at_least, estimate_text


class Tally(Reply):
    """A reply, with an estimate for whatever upstream has not counted."""

    def __init__(self, prompt_estimate: int, caches_for_an_hour: bool = False) -> None:
        super().__init__()
        self.prompt_estimate = prompt_estimate
        self._caches_for_an_hour = caches_for_an_hour
        self._least_output = self._pieces_weighed = 0
        self.billable = False
        """Upstream has the request, and has not turned it away."""

    def exceeds(self, tokens: int) -> bool:
        for _, piece in self.pieces[self._pieces_weighed :]:
            self._least_output += at_least(piece)
        self._pieces_weighed = len(self.pieces)
        if self._least_output > tokens:
            # A server that sends less than a token at a time has been overcounted.
            self._least_output = min(self._least_output, estimate_text(self.output))
        return self._least_output > tokens

    @property
    def is_counted(self) -> bool:
        """Whether upstream has given a count of the prompt, and of the output if there was any."""
        return bool(self.counted.input_tokens and (self.counted.output_tokens or not self.pieces))

    @property
    def usage(self) -> Usage:
        usage = self.counted
        if usage.cache_write_1h_tokens is None and self._caches_for_an_hour:
            usage = usage._replace(cache_write_1h_tokens=usage.cache_write_tokens)
        if self.is_counted:
            return usage
        return usage._replace(
            input_tokens=usage.input_tokens or self.prompt_estimate,
            output_tokens=usage.output_tokens or estimate_text(self.output),
        )

    @property
    def tool_calls(self) -> list[Json]:
        return [{"name": call.name, "args": _arguments(call.arguments)} for call in self.calls]


def _arguments(text: str) -> Any:
    """Arguments that are not JSON are recorded as the text that they are."""
    try:
        return jsonio.parse(text, "arguments")
    except Unchecked:
        return text
