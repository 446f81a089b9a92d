"""A model's reply, as a check reads it in `e.replies`."""

from collections.abc import Collection, Iterable

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.labs.demands import is_finishing
from labhour_core.limits import RECORDED_REPLY_CHARS
from labhour_episodes.steps import Asked


def reply_text(text: str, calls: Iterable[Asked], own_tools: Collection[str]) -> str:
    """What a model says through a framework's tool, such as `final_answer`, is its text too."""
    answers = [call.args for call in calls if is_finishing(call.name) and call.name not in own_tools]
    return clip("\n".join(filter(None, [text, *map(_words, answers)])), RECORDED_REPLY_CHARS)


def _words(args: object) -> str:
    values = args.values() if isinstance(args, dict) else [args]
    return "\n".join(value if isinstance(value, str) else compact(value) for value in values)
