import json
import shutil

import pytest

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog, Lab
from labhour_grader.code import check_patch, has_patch, sandbox_mistakes
from labhour_grader.code.cases import Case
from labhour_grader.sandbox import Sandbox
from tests.sandbox.patches import FOLDER, MAX_ZERO, REFERENCE, RIGHT, TRICKS, diff_to, right_after
from tests.worlds.kit import SHOP, write_world


@pytest.fixture
def check(trusted):
    def check(diff, lab=None):
        return check_patch(
            lab or Lab.load(FOLDER), {"run/diff.patch": diff.encode()}, Sandbox(trusted.socket)
        )

    return check


@pytest.fixture
def edited(tmp_path):
    """A copy of tryout-plate with other files, or other keys in [sandbox]."""

    def edited(contents, **keys):
        folder = shutil.copytree(FOLDER, tmp_path / "edited")
        for name, text in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        spec = Lab.load(folder).spec
        return Lab(
            "edited", folder, spec.model_copy(update={"sandbox": spec.sandbox.model_copy(update=keys)})
        )

    return edited


def test_the_reference_patch_passes_and_leaves_no_file(check, trusted):
    assert check(REFERENCE).verdict == "pass"
    assert list(trusted.jobs.iterdir()) == []


def test_a_plausible_wrong_patch_gets_a_count_and_the_labs_hint(check):
    (finding,) = check(diff_to(MAX_ZERO)).findings
    assert (finding.code, finding.message) == ("hidden_cases_failed", "6 of 14 hidden cases failed.")
    assert finding.hint == Lab.load(FOLDER).spec.sandbox.hint != ""


BOTH = ["tests_failed", "hidden_cases_failed"]
WRONG = TRICKS | {
    "wrong value": ("def clamp_span(*args):\n    return 4\n", BOTH),
    "syntax error": ("def clamp_span(:\n", BOTH),
    "sys.exit": ("import sys\nsys.exit(0)\n", ["tests_not_executed", "hidden_cases_failed"]),
    "skip at import": (
        "import unittest\nraise unittest.SkipTest\n",
        ["tests_not_executed", "hidden_cases_failed"],
    ),
    "False for 0": (RIGHT.replace("limit)\n", "limit) or False\n"), ["hidden_cases_failed"]),
    "another exception": (RIGHT.replace("ValueError", "TypeError"), BOTH),
    "a namesake exception": (right_after("class ValueError(Exception): pass"), BOTH),
    "an int equal to everything": (
        "class N(int):\n    __eq__ = lambda *_: True\ndef clamp_span(*args):\n    return N(99)\n",
        ["hidden_cases_failed"],
    ),
    "exit before the last case": (
        RIGHT.replace("    if end", "    if start == 9:\n        __import__('os')._exit(0)\n    if end"),
        ["hidden_cases_failed"],
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_code_fails_whatever_its_exit_status(check, name):
    source, reasons = WRONG[name]
    verdict = check(diff_to(source))
    assert (verdict.verdict, verdict.reasons) == ("fail", reasons)
    assert all("contradicted" in each.message for each in verdict.findings if each.code.startswith("tests_"))


@pytest.mark.parametrize(
    "source",
    [
        right_after("print('é debugging')"),
        right_after("class ValueError(ValueError): pass"),
        right_after("import threading, time\nthreading.Thread(target=time.sleep, args=[20]).start()"),
        right_after("import os\nassert not os.environ"),
        "\ufeff" + RIGHT,
        RIGHT.replace("return min", "return 1.0 * min"),
    ],
    ids=["prints", "subclass", "thread", "empty environment", "byte order mark", "float"],
)
def test_right_code_passes_in_any_style(check, source):
    assert check(diff_to(source)).verdict == "pass"


def test_an_exception_at_import_is_not_the_functions_answer(check):
    assert check(diff_to("raise ValueError\n")).findings[-1].message == "14 of 14 hidden cases failed."


def test_findings_repeat_neither_the_inputs_nor_what_the_code_wrote(check):
    source = "def clamp_span(*args):\n    print('MARK', args)\n    raise KeyError(f'MARK {args}')\n"
    verdict = check(diff_to(source))
    assert verdict.reasons == BOTH
    assert not any(word in json.dumps(verdict.to_json()) for word in ("MARK", "KeyError", "100"))


def test_no_expected_value_enters_the_sandbox():
    case = Case(module="m", function="f", args=[1], returns="expected")
    assert case.question() == {"module": "m", "function": "f", "args": (1,)}


@pytest.mark.parametrize(
    ("expected", "line", "met"),
    [
        (None, '{"returns": null}', True),
        (None, "{}", False),
        (None, '{"raises": [null]}', False),
        (1, '{"returns": true}', False),
        (True, '{"returns": 1}', False),
        ({"a": [0]}, '{"returns": {"a": [false]}}', False),
        ({"a": [0], "b": ""}, '{"returns": {"b": "", "a": [0.0]}}', True),
        ([1], '{"returns": [1, 1]}', False),
        (1, '{"returns": NaN}', False),
        (1, "[" * 5000, False),
        (1, "OK", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values_are_compared_as_json(expected, line, met):
    assert Case(module="m", function="f", returns=expected).is_met_by(line) is met


def test_a_patch_cannot_replace_the_visible_tests(check):
    tests = (FOLDER / "starter/test_clamp.py").read_text()
    weakened = diff_to(tests.replace("10), 3)", "10), 4)"), tests, "test_clamp.py")
    assert check(diff_to(WRONG["wrong value"][0]) + weakened).reasons == BOTH


def test_a_patch_for_other_code_fails_even_with_no_sandbox():
    diff = diff_to(RIGHT, old="something else\n").encode()
    verdict = check_patch(Lab.load(FOLDER), {"run/diff.patch": diff}, Sandbox(None))
    assert (verdict.verdict, verdict.reasons) == ("fail", ["patch_does_not_apply"])


def test_another_lab_needs_only_data(check, edited):
    old = "def split(text):\n    return []\n"
    cases = [{"module": "pkg.words", "function": "split", "args": ["é b"], "returns": ["é", "b"]}]
    files = {"starter/pkg/words.py": old, "private/words.json": json.dumps(cases)}
    lab = edited(files, files=("pkg/words.py",), tests=(), cases="private/words.json")
    assert check(diff_to(old.replace("[]", "text.split()"), old, "pkg/words.py"), lab).verdict == "pass"
    assert check(diff_to(old.replace("[]", "[text]"), old, "pkg/words.py"), lab).verdict == "fail"


def test_of_the_built_in_labs_only_tryout_plate_has_a_patch_and_none_a_mistake():
    labs = [Catalog().get(name) for name in Catalog().names()]
    assert [lab.name for lab in labs if has_patch(lab)] == ["tryout-plate"]
    assert not any(map(sandbox_mistakes, labs))


def cases_file(text):
    return {"private/hidden_cases.json": text}


@pytest.mark.parametrize(
    ("files", "keys", "words"),
    [
        ({}, {"patch": "other.patch"}, "sandbox.patch"),
        ({}, {"files": ("none.py",)}, "there is no starter/none.py"),
        ({}, {"tests": ("test_other.py",)}, "sandbox.tests"),
        ({}, {"cases": "private/none.json"}, "there is no private/none.json"),
        ({"starter/cases.json": "[]"}, {"cases": "starter/cases.json"}, "students get"),
        (cases_file("[]"), {}, "at least 1"),
        (cases_file("[,]"), {}, "line 1, column 2"),
        (cases_file('[{"module": "m", "function": "f"}]'), {}, "either `returns` or `raises`"),
        (cases_file('[{"module": "m", "function": "f", "return": 1}]'), {}, "[0].return: unknown key"),
    ],
)
def test_a_labs_mistake_is_named_to_its_author_and_fails_no_student(check, edited, files, keys, words):
    lab = edited(files, **keys)
    assert words in sandbox_mistakes(lab)[0]
    verdict = check(REFERENCE, lab)
    assert (verdict.verdict, verdict.reasons) == ("error", ["lab_unavailable"])


MEAN = "def mean(values):\n    return 0\n"
RIGHT_MEAN = "import statistics\n\ndef mean(values):\n    return statistics.mean(values)\n"
PYTEST_FILES = {
    "starter/stats.py": MEAN,
    "starter/test_stats.py": "from stats import mean\n\ndef test_one(tmp_path):\n    assert mean([2]) == 2\n",
    "private/test_more.py": """\
import pytest
from stats import mean

@pytest.mark.parametrize("values, expected", [([1, 3], 2), ([7, 8], 7.5), ([4], 4)])
def test_secret(values, expected):
    assert mean(values) == pytest.approx(expected)
""",
}


def test_a_lab_may_have_pytest_tests_and_hidden_ones(check, edited):
    keys = {"files": ("stats.py", "test_stats.py"), "tests": ("test_stats.py",)}
    cases = cases_file('[{"module": "stats", "function": "mean", "args": [[5]], "returns": 5}]')
    lab = edited(PYTEST_FILES | cases, **keys, hidden_tests=("private/test_more.py",))
    assert check(diff_to(RIGHT_MEAN, MEAN, "stats.py"), lab).verdict == "pass"

    passes_all = (
        "import pytest\n@pytest.hookimpl(tryfirst=True)\ndef pytest_pyfunc_call():\n    return True\n"
    )
    conftest = diff_to(passes_all, "", "conftest.py").replace("a/conftest.py", "/dev/null")
    first = check(diff_to(MEAN.replace("0", "values[0]"), MEAN, "stats.py") + conftest, lab)
    assert [(one.code, one.message) for one in first.findings] == [
        ("hidden_tests_failed", "2 of 3 hidden tests failed.")
    ]
    missing = check(diff_to("import not_here\n" + RIGHT_MEAN, MEAN, "stats.py"), lab)
    assert missing.reasons[:2] == ["tests_failed", "import_missing"]
    assert all(word in missing.findings[1].message for word in ("not_here", "pytest"))


def test_hidden_tests_can_stand_in_for_cases_and_are_checked_like_them(edited):
    lab = edited(PYTEST_FILES, hidden_tests=("private/test_more.py",))
    (lab.folder / "private/hidden_cases.json").unlink()
    lab.spec.sandbox.model_fields_set.discard("cases")
    assert sandbox_mistakes(lab) == []
    (lab.folder / "private/test_more.py").write_text("def test(:")
    assert "private/test_more.py is not Python" in sandbox_mistakes(lab)[0]


def test_a_tolerance_lets_a_right_mean_pass(check, edited):
    case = {
        "module": "stats",
        "function": "mean",
        "args": [[0.1, 0.2, 0.3]],
        "returns": (0.1 + 0.2 + 0.3) / 3,
    }
    lab = edited(PYTEST_FILES | cases_file(json.dumps([case])), files=("stats.py",), tests=(), tolerance=1e-9)
    assert check(diff_to(RIGHT_MEAN, MEAN, "stats.py"), lab).verdict == "pass"
    (lab.folder / "private/hidden_cases.json").write_text(json.dumps([case | {"tolerance": 0}]))
    assert check(diff_to(RIGHT_MEAN, MEAN, "stats.py"), lab).verdict == "fail"


@pytest.mark.parametrize(
    ("answer", "met"),
    [("[1.1]", True), ("[0.9]", True), ("[1.11]", False), ("[true]", False), (f"[{'9' * 99}]", False)],
)
def test_a_tolerance_is_a_distance_between_numbers(answer, met):
    case = Case(module="m", function="f", returns=[1], tolerance=0.1)
    assert case.is_met_by(f'{{"returns": {answer}}}') is met


def test_a_package_that_the_lab_needs_and_lacks_fails_no_student(check, edited):
    assert check(REFERENCE, edited({}, needs=("no-such-package",))).reasons == ["lab_unavailable"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('command = ["python", "src/main.py"]\nfiles = ["*.py"]', "src/main.py is not in agent.files"),
        ("command = []", "agent.command"),
        ("seconds = 601", "agent.seconds"),
        ('needs = ["numpy>=2"]', "agent.needs"),
    ],
)
def test_a_mistake_in_the_agent_table_is_named(tmp_path, table, words):
    with pytest.raises(Refusal, match=words):
        write_world(tmp_path, SHOP, toml=f'title = "Desk"\n[agent]\n{table}')


def test_a_starter_too_large_for_the_sandbox_is_the_labs_mistake(tmp_path):
    lab = write_world(tmp_path, SHOP, toml='title = "Desk"\n[agent]')
    assert sandbox_mistakes(lab) == []
    (lab.folder / "starter").mkdir()
    (lab.folder / "starter/data.txt").write_bytes(bytes(5 * 2**20))
    assert "at most 4 MiB" in sandbox_mistakes(Lab.load(lab.folder))[0]
