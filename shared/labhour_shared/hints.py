"""The hint for each reason code."""

HINTS: dict[str, str] = {}


def hint_for(code: str) -> str:
    """A code's hint. What follows a colon in the code names a key or a file, and plays no part."""
    return HINTS.get(code.partition(":")[0], "")
