"""Token counts without a tokenizer, whose vocabulary depends on the model and needs a download.

Bytes divided by four is a quarter of the truth for digits, so this weighs each kind of byte.
tests/proxy/test_estimate.py holds it against real tokenizers.
"""

import math
import random
import string
from operator import mul

IMAGE_TOKENS = 1600
"""A large image, at the hosted providers. Its base64 text says nothing of its cost."""


def _kinds(**members: str) -> bytes:
    """A table that turns each byte into its kind's letter: `x` beyond ASCII, and `p` if unnamed."""
    table = bytearray(b"p" * 128 + b"x" * 128)
    for kind, characters in members.items():
        for character in characters:
            table[ord(character)] = ord(kind)
    return bytes(table)


_KINDS = _kinds(a=string.ascii_lowercase, A=string.ascii_uppercase, d=string.digits, s=" ", e="\xf0")
_CONSONANTS = _kinds(c="bcdfghjklmnpqrstvwxz")
_WEIGHTS = {
    b"a": 0.1,
    b"A": 0.5,
    b"d": 1.0,
    b"p": 0.5,
    b"x": 0.55,
    b"s": 0.15,
    b"e": 1.0,  # The first byte of an emoji.
    # Where a tokenizer has to begin a new token.
    b"sa": 0.48,
    b"sd": 0.9,
    b"sp": 0.4,
    b"pa": 0.6,
    b"da": 0.9,
    b"aA": 0.9,
    b"Ad": 0.4,
    b"dp": 0.4,
    b"ssss": 0.5,
    b"pppppp": 1.7,
}
_SAMPLED_FROM_BYTES = 16384
_SAMPLES = 128
_SAMPLE_BYTES = 64


def estimate(text: bytes) -> int:
    """About how many tokens this UTF-8 text is."""
    if len(text) > _SAMPLED_FROM_BYTES:
        sample = _sample(text)
        return math.ceil(estimate(sample) * len(text) / len(sample))
    counts = map(text.translate(_KINDS).count, _WEIGHTS)
    unpronounceable = text.translate(_CONSONANTS).count(b"cccc")
    return math.ceil(sum(map(mul, counts, _WEIGHTS.values())) + 3 * unpronounceable)


def _sample(text: bytes) -> bytes:
    """A piece from each stretch of a long text, at places that its sender cannot foresee."""
    stretch = len(text) // _SAMPLES
    place = random.Random(hash(text)).random
    starts = (at * stretch + int(place() * (stretch - _SAMPLE_BYTES)) for at in range(_SAMPLES))
    return b"".join([text[start : start + _SAMPLE_BYTES] for start in starts])


def estimate_text(text: str) -> int:
    return estimate(text.encode(errors="replace"))


def at_least(delta: str) -> int:
    """A low count for one piece of a stream, so that a reply which obeys its cap is not cut."""
    return max(1, len(delta.split()), len(delta) // 8)
