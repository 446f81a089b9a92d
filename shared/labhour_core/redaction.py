"""Taking the class's keys out of text that is about to be stored or logged."""

import re

# A student's, then a session's or the instructor's. Any looser, and it would match in "delhi_metro_…".
_ANY_KEY = re.compile("lh_[a-z2-9]{20,}|lh[si]_[0-9a-f]{20,}")


def without_keys(text: str) -> str:
    """A model may echo a key that was pasted into a prompt, and gunicorn quotes a malformed request."""
    return _ANY_KEY.sub("[key]", text)
