"""The official JSON Schema Test Suite. suite.LICENSE has its source."""

import json
import lzma
from pathlib import Path

import pytest

from labhour_core.errors import Unchecked
from labhour_core.inputs.schemas import Schema

SUITE = json.loads(lzma.decompress(Path(__file__).with_name("suite.json.xz").read_bytes()))
ANNOTATIONS = "draft7/optional/content.json"
"""Like `format`, the draft lets a validator leave `contentMediaType` unchecked."""


@pytest.mark.parametrize(
    ("draft", "address", "answered", "remote"),
    [
        ("draft3", "http://json-schema.org/draft-03/schema#", 449, 8),
        ("draft4", "http://json-schema.org/draft-04/schema#", 693, 17),
        ("draft6", "http://json-schema.org/draft-06/schema#", 912, 23),
        ("draft7", "http://json-schema.org/draft-07/schema#", 996, 25),
        ("draft2019-09", "https://json-schema.org/draft/2019-09/schema", 1342, 39),
        ("draft2020-12", "https://json-schema.org/draft/2020-12/schema", 1361, 54),
    ],
)
def test_no_answer_is_wrong_and_only_what_needs_another_document_is_refused(draft, address, answered, remote):
    right = refused = 0
    files = [name for name in SUITE if name.startswith(f"{draft}/") and name != ANNOTATIONS]
    for name, group in [(file, one) for file in files for one in SUITE[file]]:
        given = group["schema"]
        try:
            schema = Schema({"$schema": address} | given if isinstance(given, dict) else given, name)
        except Unchecked as cause:
            assert "none is fetched" in cause.message and "localhost:1234" in json.dumps(given)
            refused += len(group["tests"])
            continue
        for case in group["tests"]:
            assert (not schema.faults(case["data"])) == case["valid"], (name, group["description"], case)
            right += 1
    assert (right, refused) == (answered, remote)
