"""Taking the class's keys out of text that is about to be stored or logged."""

import re

# A student's, then a session's or the instructor's. Any looser, and it would match in "delhi_metro_…".
_ANY_KEY = re.compile("lh_[a-z2-9]{20,}|lh[si]_[0-9a-f]{20,}")
# At a word's start, so not in "task-…", though in JSON a line's start looks like the letter n.
_PROVIDERS_KEY = re.compile(r"sk-(?:(?<![A-Za-z0-9]sk-)|(?<=\\[nrt]sk-))[A-Za-z0-9_-]{32,}")


def without_keys(text: str) -> str:
    """A model may echo a key that was pasted into a prompt, and gunicorn quotes a malformed request."""
    return _ANY_KEY.sub("[key]", text)


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where `without_secrets` would blank."""
    return sorted(found.span() for pattern in (_ANY_KEY, _PROVIDERS_KEY) for found in pattern.finditer(text))


def without_secrets(text: str) -> str:
    """For a transcript, into which a student may also have pasted their own key for OpenAI or Anthropic."""
    return _PROVIDERS_KEY.sub("[key]", without_keys(text))
