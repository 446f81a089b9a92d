import ast

import pytest

from labhour_core.labs.catalog import Catalog, Lab
from labhour_grader.copies import digests, reference_digests
from tests.agents.kit import LAB, LOOP
from tests.sandbox.patches import REFERENCE, diff_to
from tests.worlds.kit import SHOP, write_world


@pytest.fixture
def lab(tmp_path):
    return write_world(tmp_path, SHOP, toml=LAB)


def told(lab, source, name="agent.py"):
    return set(digests(lab, {name: source if isinstance(source, bytes) else source.encode()}).values())


@pytest.mark.parametrize(
    "copy",
    [
        LOOP.replace("post(", "send(").replace("listed", "model").replace("tools_url", "u"),
        '"""Mine."""\n' + LOOP.replace("):\n    headers", '):  # send\n    "Sends."\n\n\n    headers'),
        ast.unparse(ast.parse(LOOP)).replace("    ", "\t"),
        LOOP.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["names", "comments", "formatted", "saved on Windows"],
)
def test_names_comments_and_spacing_hide_no_copy(lab, copy):
    assert told(lab, copy, "other.py") == told(lab, LOOP) != set()


def test_names_inside_f_strings_are_names_and_other_code_is_no_copy(lab):
    assert told(lab, LOOP + 'print(f"a {tools}")') == told(lab, LOOP + 'print(f"a {listed}")')
    assert told(lab, LOOP.replace("while True", "for _ in range(5)")) != told(lab, LOOP)


@pytest.mark.parametrize("source", ["(" * 10**5, '"""' + "\n" * 10**5, "\0", "a" + ".b" * 10**4], ids=len)
def test_code_that_cannot_be_parsed_is_compared_as_it_is(lab, source):
    assert told(lab, LOOP + source) == told(lab, LOOP.replace("listed", "x") + source) != set()


def test_the_starter_and_a_small_change_to_it_are_left_out(lab):
    (lab.folder / "starter").mkdir()
    (lab.folder / "starter/agent.py").write_text(LOOP)
    lab = Lab.load(lab.folder)
    assert told(lab, LOOP) == told(lab, LOOP.replace("while True", "for _ in range(5)")) == set()


def test_of_the_built_in_labs_only_files_that_differ_between_honest_students_are_compared():
    catalog = Catalog()
    compared = {name: list(reference_digests(catalog.get(name))) for name in catalog.names()}
    assert {name: paths for name, paths in compared.items() if paths != ["agent.py"]} == {
        "dual-run": [],
        "session-envelope": ["note.txt"],
        "tool-receipt": [],
        "tryout-plate": [],
        "two-clock": ["two_clock_ledger.jsonl"],
    }


def test_a_patch_is_compared_unless_the_scripted_model_wrote_it():
    lab = Catalog().get("tryout-plate")
    own = "def clamp_span(a, b, c):\n    assert a <= b and c >= 0, (a, b, c)\n    return min(b - a, c)\n"
    copy = own.replace("a,", "lo,").replace("a <", "lo <").replace("- a", "-lo").replace(":\n", ":  # x\n")
    assert told(lab, diff_to(own), "run/diff.patch") == told(lab, diff_to(copy), "run/diff.patch") != set()
    assert told(lab, REFERENCE, "run/diff.patch") == set()


def test_a_lab_may_name_the_files_to_compare():
    lab = Catalog().get("dual-run")
    packet = lab.spec.packet.model_copy(update={"compared": ("run_a.json",)})
    named = Lab(lab.name, lab.folder, lab.spec.model_copy(update={"packet": packet}))
    assert list(reference_digests(named)) == ["traces/run_a.json"]


def test_a_project_is_told_by_its_code_however_much_else_it_has(lab):
    own = {"README.md": b"my own words " * 50, "data.txt": b"row 1\n" * 400_000}
    assert set(digests(lab, {"agent.py": LOOP.encode()} | own)) == {"agent.py"}
    vendored = {f"lib/{number}.py": LOOP.encode() for number in range(2000)}
    found = digests(lab, vendored | {"main.py": LOOP.encode()})
    assert "main.py" in found and len(found) == 100
