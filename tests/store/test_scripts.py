import re

import pytest

from labhour_store import StoreError, as_refusal
from labhour_store.keys import key
from labhour_store.scripts import FILES, SCRIPTS, link
from tests.store.calls import call

MODULES = {path.stem for name, path in FILES.items() if name not in SCRIPTS} | {"const"}


def code_of(path):
    return re.sub(r"--.*", "", path.read_text())


@pytest.mark.parametrize("path", sorted(FILES.values()), ids=lambda path: path.stem)
def test_a_lua_file_names_all_that_it_uses(path):
    code = code_of(path)
    required = set(re.findall(r"local (\w+) = require", code))
    used = set(re.findall(r"(?<![\w.'])(\w+)\.[a-zA-Z]", code)) & MODULES
    assert used - set(re.findall(r"local (\w+) = (?!require)", code)) == required
    declared = re.search(r"store\.inputs\(\s*'(.*?)\)\n", code, re.DOTALL)
    if declared or path.parent.name == "lua":
        assert set(re.findall(r"given\.(\w+)", code)) <= set(
            re.findall(r"\w+", declared[1] if declared else "")
        )


def test_redis_compiles_every_script(store):
    for name in SCRIPTS:
        assert store.db.redis.script_load(link(name).source)


def test_an_error_in_a_script_is_ours_and_is_logged_with_its_file_and_line(store, cast, caplog):
    cast.exercise()
    session = cast.session()
    store.db.redis.lpush(key("rate", "calls", "student"), "of the wrong type")
    with pytest.raises(StoreError) as caught:
        call(store, session)
    refusal = as_refusal(caught.value)
    assert (refusal.code, refusal.status) == ("internal_error", 500)
    fields = caplog.records[-1].fields
    file, line = re.fullmatch(r"(lib/rate\.lua):(\d+), run by admit\.lua", fields["place"]).groups()
    assert "WRONGTYPE" in fields["cause"]
    assert "redis.call" in FILES[file.removesuffix(".lua")].read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize(
    ("given", "cause"), [({}, "student is missing"), ({"student": "s", "more": 1}, "more is not declared")]
)
def test_a_script_takes_only_the_inputs_that_it_declares(store, given, cause):
    with pytest.raises(StoreError, match=cause):
        store.db.run("free", given)
