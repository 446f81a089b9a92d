import re
import shutil

import pytest

from deploy import ROOT
from labhour_core.labs.catalog import BUILT_IN
from tests.gates.kit import LABS, write
from tests.laptop import commands_in


@pytest.fixture
def author(laptop):
    """In the folder of a new lab named mine."""
    author = laptop()
    author.env["LABHOUR_LABS"] = str(author.folder)
    author("labhour lab new mine")
    author("cd mine")
    return author


def mistakes(author, lab="mine"):
    return "\n".join(author("labhour lab test --json", lab, expect=1).json["mistakes"])


@pytest.mark.parametrize("lab", LABS)
def test_each_built_in_lab_proves_itself(laptop, lab):
    found = laptop()("labhour lab test --json", lab).json
    assert (found["ok"], found["reference"]["verdict"], found["starter"]["verdict"]) == (True, "pass", "fail")


def test_the_walk_in_the_docs_ends_in_a_witnessed_pass(own_course):
    page = (ROOT / "docs/lab-author.md").read_text()
    instructors, students = page.split("### As a student")
    for block in re.finditer(r"(?:Replace `(\S+)`:\n\n)?```(\w+)\n(.*?)```", instructors, re.DOTALL):
        path, language, text = block.groups()
        if language == "sh":
            for line in commands_in(block[0]):
                own_course.instructor(line)
        else:
            assert (own_course.stack.labs / path).is_file() and not path.endswith(".py")
            write(own_course.stack.labs, {path: text})

    student = own_course.student()
    printed = [student(line).out for line in commands_in(students)]
    assert '"rain_mm":4' in printed[2]
    assert printed[-1].startswith("PASS (witnessed)")
    assert not [name for name in student.files() if "private" in name]

    student("labhour logout")
    with student.second_terminal("weather"):
        assert '"rain_mm":4' in student("python agent.py call.json").out
    assert student("labhour check weather .").out == "PASS\n"


def test_a_new_lab_can_be_done_by_its_own_handout(author):
    author.start("mine")
    *runs, check, _ = commands_in(author.read("handout.md"))
    with author.second_terminal("mine"):
        found, refused = (author(line.partition(" -- ")[2]).json for line in runs)
    assert (found["shelf"], refused["error"]) == ("C4", "invalid_arguments")
    assert author(check).out == "PASS\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('title = "mine"', "title = mine", "mine/lab.toml is not valid TOML"),
        ("timetable", "time_table", "mine/lab.toml: time_table: unknown key"),
        ("minutes = 40", 'minutes = "40"', "mine/lab.toml: timetable[1].minutes"),
        ('"/labs/mine/find"', '"/mcp"', "mine/lab.toml: tools[0]"),
        ('type = "object"', 'type = "thing"', "mine/lab.toml: tools[0].parameters"),
        ("when = { book_id", "when = { book", "mine/lab.toml: tools[0].replies[0].when"),
        ('tool = "find_book"\n', 'tool = "find"\n', "mine/lab.toml: model.rules[0].tool"),
        ('gate = "schema"', 'gate = "scheme"', "mine/lab.toml: checks[0].gate"),
        ('{ document = "call.json" }', '{ document = "x.json" }', "mine/lab.toml: checks[0].files.document"),
        ('{ document = "call.json" }', '{ file = "call.json" }', "mine/lab.toml: checks[0].files.file"),
        ('{ tool = "find_book" }', '{ tool = "find" }', "mine/lab.toml: checks[0].options.tool"),
        ("count = 1", "count = 2", "mine/private/reference: laid over the starter, it does not pass"),
    ],
)
def test_a_mistake_is_named_by_file_and_key(author, old, new, said):
    author.edit("lab.toml", old, new)
    assert said in mistakes(author)


def test_a_starter_that_passes_untouched_is_a_mistake(author):
    shutil.copytree(author.folder / "private/reference", author.folder / "starter", dirs_exist_ok=True)
    assert "mine/starter: it passes untouched" in mistakes(author)


def test_the_references_patch_must_pass_the_hidden_cases(author):
    shutil.copytree(BUILT_IN / "tryout-plate", author.folder.with_name("patches"))
    author.edit("../patches/private/hidden_cases.json", '"returns": 7', '"returns": 8')
    assert "hidden_cases_failed" in mistakes(author, "patches")


def test_the_references_own_error_is_shown_to_its_author(author):
    shutil.copytree(BUILT_IN / "tryout-plate", author.folder.with_name("patches"))
    author.edit(
        "../patches/private/reference/run/diff.patch",
        "+    if limit < 0:",
        "+    from os import nothing\n+    if limit < 0:",
    )
    assert "ImportError: cannot import name 'nothing'" in mistakes(author, "patches")


@pytest.mark.parametrize(
    "edits",
    [
        {'{ tool = "find_book" }': '{ schema = { properties.book_id.type = "string" } }'},
        {'route = "/labs/mine/find"\n': "", 'tool = "find_book"\n': ""},
    ],
)
def test_a_lab_that_nobody_can_pass_under_a_required_witness_is_a_mistake(author, edits):
    for old, new in edits.items():
        author.edit("lab.toml", old, new)
    author("labhour lab test mine")
    author.edit("lab.toml", "timetable =", "policy.require_witness = true\ntimetable =")
    assert "policy.require_witness: nobody could pass" in mistakes(author)


@pytest.mark.parametrize(
    "line", ["import sys, labkit", "import sys; from labkit import chat", "\ufeffimport labkit"]
)
def test_a_starter_gets_labkit_however_it_imports_it(author, line):
    author.write({"starter/agent.py": line})
    author.start("mine")
    author("python agent.py")


def test_the_quiz_in_the_docs_gives_partial_credit_and_keeps_its_answers(own_course):
    page = (ROOT / "docs/points.md").read_text()
    write(own_course.stack.labs, dict(re.findall(r"`(quiz/\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL)))
    work = {
        "answers.json": {"turns": "14", "language": "c++", "city": "Oslo", "cost": 0.26},
        "note.txt": "password: swordfish",
    }
    write(
        own_course.stack.labs / "quiz",
        {"handout.md": "# Quiz"} | {f"private/reference/{name}": work[name] for name in work},
    )
    assert own_course.instructor("labhour lab test quiz --json").json["warnings"] == []

    student, exercise = own_course.at_work("quiz", "pass_mark=0.8")
    assert not [name for name, data in student.files().items() if b"Oslo" in data or b"swordfish" in data]
    student.write(work | {"answers.json": work["answers.json"] | {"language": "C#"}})
    assert "This is not your grade" in student("labhour check quiz .").out
    verdict = student.submit(exercise)
    assert (verdict["verdict"], verdict["score"], verdict["reasons"]) == (
        "pass",
        0.8,
        ["answer_wrong:language"],
    )
    for line in (f"set {exercise}", "open quiz --id strict"):
        refused = own_course.instructor(f"labhour exercise {line} require_witness=true", expect=1)
        assert "nobody could pass quiz" in refused.err


@pytest.mark.parametrize(
    ("name", "code"), [("mine", "lab_exists"), ("two-clock", "lab_exists"), ("../out", "invalid_lab_name")]
)
def test_a_new_lab_overwrites_nothing(author, name, code):
    assert author("labhour lab new --json", name, expect=1).json["errors"] == [code]


def test_a_new_lab_needs_a_folder(laptop):
    assert "Set LABHOUR_LABS" in laptop()("labhour lab new mine", expect=1).err


def test_students_cannot_fetch_a_lab_before_it_is_opened(own_course):
    own_course.instructor("labhour lab new unopened")
    refused = own_course.student()("labhour start unopened --json", expect=1)
    assert refused.json["errors"] == ["unknown_lab"]
    assert refused.out.count("unopened") == 1
