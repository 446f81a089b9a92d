import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labhour import fingerprint
from labhour_core.errors import Unchecked
from labhour_core.inputs.schemas import Schema
from labhour_grader.formats.diffs import MalformedPatch, read_diff
from labhour_grader.formats.runs import VOLATILE_KEYS
from tests.gates.kit import LABS, graded, reference, seeded

keys = st.text(max_size=4).filter(lambda key: key != "ts")
leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=6)
)


def nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=8,
    )


values = nested(leaves, keys)
arguments = st.dictionaries(keys, values, max_size=4)


def run_of(*calls):
    return {"tool_calls": [{"name": "t", "args": args} for args in calls]}


def disturbed(value, rng):
    """With keys in another order, and volatile keys added at every depth."""
    if isinstance(value, list):
        return [disturbed(item, rng) for item in value]
    if not isinstance(value, dict):
        return value
    pairs = [(key, disturbed(item, rng)) for key, item in value.items()]
    pairs.append((rng.choice(sorted(VOLATILE_KEYS)), rng.random()))
    return dict(rng.sample(pairs, len(pairs)))


@seeded
@given(arguments, values, st.randoms(use_true_random=False))
def test_key_order_and_volatile_values_never_change_a_fingerprint(args, volatile, rng):
    assert fingerprint(run_of(args)) == fingerprint(run_of(disturbed(args, rng) | {"volatile": volatile}))


@seeded
@given(arguments, arguments)
def test_any_other_change_does_change_it(one, other):
    same = json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    assert (fingerprint(run_of(one, other)) == fingerprint(run_of(other, one))) == same


def spots(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from spots(value[step], (*path, step))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def json_files(name):
    """Each file's values: one for JSON, one a line for JSON Lines."""
    return {
        path: [json.loads(text) for text in (data.splitlines() if path.endswith("l") else [data])]
        for path, data in reference(name).items()
        if ".json" in path
    }


@pytest.mark.parametrize("name", LABS)
@seeded
@given(data=st.data())
def test_no_json_anywhere_in_a_packet_crashes_a_gate(name, data):
    path, lines = data.draw(st.sampled_from(sorted(json_files(name).items())))
    lines = replaced(lines, data.draw(st.sampled_from(list(spots(lines))[1:])), data.draw(values))
    verdict = graded(name, {path: "\n".join(map(json.dumps, lines))})
    assert verdict.verdict in ("pass", "fail")
    assert json.dumps(verdict.to_json(), allow_nan=False, ensure_ascii=False).encode()


KEYWORDS = """type properties items prefixItems allOf anyOf not if $ref $defs $id $anchor required enum const
pattern patternProperties additionalProperties unevaluatedProperties unevaluatedItems multipleOf contains
dependentSchemas"""


@seeded
@given(
    nested(
        leaves | st.sampled_from(["object", "#", "#/allOf/0", "#/$defs", "a+"]),
        st.sampled_from(KEYWORDS.split()),
    ),
    values,
)
def test_any_schema_is_used_or_called_unusable(schema, value):
    try:
        checked = Schema(schema, "s.json")
        assert all(fault.code.startswith("schema_") for fault in checked.faults(value))
        assert all(isinstance(path, str) for path in checked.open_objects())
    except Unchecked as cause:
        assert cause.code in ("schema_unusable", "pattern_unusable")


PIECES = [
    "diff --git ",
    "--- ",
    "+++ ",
    "a/f",
    " b/f",
    '"',
    "\\",
    "\\377",
    "/dev/null",
    "@@ -1,2 +1 @@",
    "\n",
    "\n",
    "\n",
    "\r",
    "+",
    "-",
    " ",
    "rename to ",
    "new file mode 1",
    "é",
]


@seeded
@given(
    st.lists(st.sampled_from(PIECES), max_size=40),
    st.sampled_from(["", "--- a/f\n+++ b/f\n", "diff --git a/f b/f\n"]),
)
def test_any_text_is_read_as_a_diff_or_called_malformed(pieces, start):
    try:
        changes = read_diff(start + "".join(pieces))
    except MalformedPatch:
        return
    assert all(change.paths and all(change.paths) for change in changes)
    assert all(line[0] in " +-" for change in changes for hunk in change.hunks for line in hunk.lines)
