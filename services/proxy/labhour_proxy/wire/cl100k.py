"""Token numbers back into text.

LangChain sends OpenAI's token numbers in place of text, whatever the model. Any other model would read
them in its own vocabulary, and embed nonsense without an error.

cl100k_base.xz holds that vocabulary from OpenAI's tiktoken (MIT licence, in cl100k_base.LICENSE): each
token's length in one byte, in the order of their numbers, and then the tokens themselves.
"""

import lzma
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

TOKENS = 100_256
_WITH_SPECIAL_TOKENS = 100_277


@cache
def _vocabulary() -> tuple[bytes, Sequence[int]]:
    data = lzma.decompress(Path(__file__).with_name("cl100k_base.xz").read_bytes())
    return data, array("I", accumulate(data[:TOKENS], initial=TOKENS))


def token_bytes(numbers: Sequence[int]) -> bytes:
    data, starts = _vocabulary()
    return b"".join([data[starts[number] : starts[number + 1]] for number in numbers if number < TOKENS])


def decode(numbers: Sequence[int]) -> str:
    """Raises ValueError for what is no token's number."""
    if set(map(type, numbers)) != {int} or min(numbers) < 0 or max(numbers) >= _WITH_SPECIAL_TOKENS:
        raise ValueError("not a token")
    return token_bytes(numbers).decode(errors="replace") or " "
