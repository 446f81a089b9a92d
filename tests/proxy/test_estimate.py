import pytest

from labhour_proxy.estimate import estimate_text
from tests.proxy.samples import SAMPLES

# What samples.py prints: the counts of SmolLM2's tokenizer and of GPT-2's.
REAL = {
    "English": (80, 80),
    "Python": (73, 89),
    "JSON schema": (83, 77),
    "numeric JSON": (1335, 864),
    "digits": (441, 193),
    "spaced digits": (881, 441),
    "UUIDs": (2015, 1483),
    "hashes": (3511, 2400),
    "base64": (2071, 1974),
    "random letters": (1130, 1125),
    "punctuation": (1566, 1606),
    "Chinese": (70, 79),
    "emoji": (180, 120),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_is_at_least_three_quarters_of_a_real_count_and_never_far_above(kind):
    assert 0.75 * max(REAL[kind]) <= estimate_text(SAMPLES[kind]) <= 1.25 * max(REAL[kind])
