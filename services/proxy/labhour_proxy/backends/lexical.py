"""The lexical fixture: embeddings from shared words alone. It knows no meanings, and needs no model."""

import hashlib
import math
import re
import struct
import time
import unicodedata
from collections import Counter

from labhour_proxy.backends import Frames
from labhour_proxy.wire import Embeddings

NAME = "fixture-lexical"
DIMENSIONS = 1536
"""As OpenAI's usual models have, so that an index made for those fits."""

_READ_CHARS = 40_000
_WORK_SECONDS = 0.002
# Chinese and Japanese have no spaces, so each character stands for a word.
_WORDS = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_COMMON = re.compile(
    "an?|the|and|or|but|if|of|to|in|on|at|by|for|with|from|as|is|are|was|were|be|been|do|does|did|has|have|had"
    "|it|its|this|that|these|those|i|you|we|they|my|your|our|their|what|which|who|when|where|why|how|can|will|s"
)
_ENDINGS = re.compile(r"(?<=\w{3})(ies|ing|ed|es|(?<!s)s|e|y)$")


def embed(text: str, dimensions: int = DIMENSIONS) -> list[float]:
    """A unit vector. Each word adds to four places, so that a chance meeting of two words weighs little."""
    words = Counter(_WORDS.findall(unicodedata.normalize("NFKC", text[:_READ_CHARS]).casefold()))
    stems: Counter[str] = Counter()
    for word, count in words.items():
        if not _COMMON.fullmatch(word):
            stems[_ENDINGS.sub("", word)] += count
    places: dict[int, float] = {}
    for stem, count in (stems or words or {text[:100]: 1}).items():
        weight = 1 + math.log(count)
        for number in struct.unpack("<4I", hashlib.blake2s(stem.encode(), digest_size=16).digest()):
            place = (number >> 1) % dimensions
            places[place] = places.get(place, 0) + (weight if number & 1 else -weight)
    length = math.hypot(*places.values())
    vector = [0.0] * dimensions
    for place, value in places.items() if length else [(0, 1.0)]:
        vector[place] = round(value / (length or 1), 7)
    return vector


def frames(wire: Embeddings) -> Frames:
    vectors, rest_at = [], time.monotonic() + _WORK_SECONDS
    for text in wire.texts:
        vectors.append(wire.written(embed(text, wire.dimensions or DIMENSIONS)))
        if time.monotonic() > rest_at:
            time.sleep(_WORK_SECONDS)  # The rest of the class shares this core.
            rest_at = time.monotonic() + _WORK_SECONDS
    yield wire.reply_of(NAME, vectors)
