"""Finding a model provider's key in a file. A match refuses an upload, so each form is a narrow one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PLAIN, _URL_SAFE = "[A-Za-z0-9]", "[A-Za-z0-9_-]"
# A fixed start, and then the secret part.
_FORMS = (
    ("sk-", "(?:proj|svcacct|admin|None|ant|or)-", f"{_URL_SAFE}{{32,}}"),  # OpenAI, Anthropic, OpenRouter
    ("sk-", "(?:[a-z]{2,8}-)?", f"{_PLAIN}{{32,}}"),  # OpenAI's older keys, DeepSeek and many others
    ("AIza", "", f"{_URL_SAFE}{{35}}(?![+/=_-])"),  # Google
    ("hf_", "", f"{_PLAIN}{{34,}}"),
    ("gsk_", "", f"{_PLAIN}{{40,}}"),  # Groq
    ("xai-", "", f"{_PLAIN}{{40,}}"),
    ("csk-", "", f"{_PLAIN}{{40,}}"),  # Cerebras
    ("pplx-", "", f"{_PLAIN}{{40,}}"),
    ("r8_", "", f"{_PLAIN}{{37,}}"),  # Replicate
    ("tgp_v1_", "", f"{_URL_SAFE}{{40,}}"),  # Together
    ("nvapi-", "", f"{_URL_SAFE}{{40,}}"),
    ("tvly-", "(?:[a-z]{3,4}-)?", f"{_PLAIN}{{32,}}"),  # Tavily
    ("ghp_", "", f"{_PLAIN}{{36,}}"),  # GitHub, which also serves models
    ("github_pat_", "", r"\w{60,}"),
    ("ABSKQmVkcm9ja0FQSUtleS", "", "[A-Za-z0-9+/]{60,}"),  # Bedrock
)
# At a word's start, though in JSON a line's start looks like the letter n.
_AT_A_START = r"{0}(?:(?<![A-Za-z0-9_+/-]{0})|(?<=\\[nrt]{0})|(?<=:-{0}))"
_KEYS = [
    *(
        (start.encode(), re.compile(f"{_AT_A_START.format(start)}{kind}({secret})(?!{_PLAIN})".encode()))
        for start, kind, secret in _FORMS
    ),
    # Azure's, Mistral's and Cohere's look like any hash, so only their variable's name tells.
    (b"_API_KEY", re.compile(rb"""_API_KEY[\\"'\] \t]{0,8}[=:][\\"' \t]{0,8}([A-Za-z0-9]{32,})\b""")),
]
_WORDS = ("your", "here", "example", "placeholder", "dummy", "replace", "redacted", "secret", "xxxxxx")
_MADE_UP = re.compile(
    "|".join(
        [*(form(word) for word in _WORDS for form in (str.lower, str.upper, str.title)), "1234567", "abcdefg"]
    ).encode()
)
_LEAST_CHANGES, _LEAST_CHARACTERS = 4, 6


class ProviderKey(NamedTuple):
    key: bytes
    line: int


def provider_keys(data: bytes) -> Iterator[ProviderKey]:
    """Keys are ASCII, so without its NULs a file in any encoding, or in none, can be searched as it is."""
    text = data.replace(b"\0", b"")
    for start, pattern in _KEYS:
        line, counted, end = 1, 0, b"\n" if b"\n" in text else b"\r"
        for found in pattern.finditer(text) if start in text else ():
            if _is_random(found[1]):
                line, counted = line + text.count(end, counted, found.start()), found.start()
                yield ProviderKey(found[0], line)


def _is_random(secret: bytes) -> bool:
    """Chance often changes between letters of either case and digits. Words and fillers do not."""
    start = secret[:200]
    changes = len(re.findall(rb"[a-z](?=[A-Z0-9])|[A-Z](?=[a-z0-9])|[0-9](?=[A-Za-z])", start))
    return changes >= _LEAST_CHANGES and len(set(start)) >= _LEAST_CHARACTERS and not _MADE_UP.search(start)
