"""Points on a packet lab's checks, private rules, and the answers gate."""

import json
import shutil

import pytest

import labhour
from labhour_core.labs.catalog import Lab
from labhour_grader.checking.grading import grade, lab_mistakes
from labhour_grader.formats.answers import same_words
from labhour_grader.witness import witness
from tests.gates.kit import as_bytes, write

HEAD = 'title = "Quiz"\nprompt = "Hello."\n[packet]\nfiles = ["answers.json", "note.txt", "call.json"]\n'
ANSWERS = '[[checks]]\ngate = "answers"\nfiles.answers = "answers.json"\nlab_files.key = "private/key.json"\n'
NOTE = '[[checks]]\ngate = "note"\nfiles.note = "note.txt"\noptions = "private/note.toml"\n'
KEY = {
    "sum": 14,
    "language": "C++",
    "city": ["Oslo", "Christiania"],
    "pi": {"value": 3.14, "tolerance": 0.01},
    "on": True,
}
RIGHT = {"sum": 14, "language": "c++", "city": "oslo", "pi": 3.15, "on": True}
PACKET = {"answers.json": RIGHT, "note.txt": "word: swordfish"}


@pytest.fixture
def quiz(tmp_path):
    def make(checks, key=KEY):
        private = {"private/key.json": key, "private/note.toml": 'lines.word.one_of = ["swordfish"]'}
        write(tmp_path / "quiz", {"lab.toml": HEAD + checks, **private})
        return Lab.load(tmp_path / "quiz")

    return make


def graded(lab, policy=(), **changes):
    files = {name: as_bytes(content) for name, content in (PACKET | changes).items()}
    return grade(lab, files, None, lab.spec.policy.overridden(dict(policy))).to_json()


ONE_WRONG = {"answers.json": RIGHT | {"sum": -14}}
BAD_NOTE = {"note.txt": "word: trout"}


@pytest.mark.parametrize(
    ("checks", "changes", "score"),
    [
        (ANSWERS + NOTE, {}, 1),
        (ANSWERS + NOTE, ONE_WRONG, 0),
        (ANSWERS + "points = 5\n", ONE_WRONG, 0.8),
        (ANSWERS + "points = 3\n" + NOTE, BAD_NOTE, 0.75),
        (ANSWERS + "points = 5\n" + NOTE + "points = 5\n", ONE_WRONG | BAD_NOTE, 0.4),
        (ANSWERS + "points = 5\n" + NOTE + "points = 0\n", BAD_NOTE, 0),
        (ANSWERS + "points = 1\n" + NOTE, {"answers.json": "{"}, 0.5),
    ],
)
def test_a_lab_is_all_or_nothing_until_a_check_has_points(quiz, checks, changes, score):
    verdict = graded(quiz(checks), **changes)
    assert (verdict["score"], verdict["verdict"]) == (score, "pass" if score == 1 else "fail")


def test_the_pass_mark_decides_and_each_check_has_a_name(quiz):
    lab = quiz(ANSWERS + "points = 5\n" + ANSWERS + "points = 0.5\n" + NOTE + 'name = "the word"')
    verdict = graded(lab, {"pass_mark": 0.8}, **ONE_WRONG)
    assert (verdict["verdict"], verdict["reasons"]) == ("pass", ["answer_wrong:sum"])
    assert [(check["name"], check["earned"]) for check in verdict["checks"]] == [
        ("answers", 4),
        ("answers 2", 0.4),
        ("the word", 1),
    ]


@pytest.mark.parametrize(
    ("wanted", "given", "code"),
    [
        *((14, given, None) for given in (14, 14.0, "14", " +14.00 ", "1.4e1")),
        (-14, "\u221214", None),
        (14, -14, "answer_wrong"),
        (14, "-14", "answer_wrong"),
        (14, "1.4", "answer_wrong"),
        (2**53 + 1, 2**53, "answer_wrong"),
        (1, True, "answer_not_a_number"),
        (1250, "1,250", "answer_not_a_number"),
        (14, "1e999999999", "answer_not_a_number"),
        (0, None, "answer_missing"),
        ({"value": 0.4, "tolerance": 0.1}, 0.3, None),
        ({"value": 0.4, "tolerance": 0.1}, 0.29, "answer_wrong"),
        ("C++", "C#", "answer_wrong"),
        ("3.10", "3.1", "answer_wrong"),
        ("New York", " new  york.", None),
        ("caf\u00e9", "CAFE\u0301", None),
        ("14", 14, None),
        (True, "true", None),
        (True, 1, "answer_wrong"),
        ({"value": [1, 2]}, [1.0, "2"], None),
        ({"value": [1, 2]}, [2, 1], "answer_wrong"),
    ],
)
def test_numbers_are_compared_as_numbers_and_text_as_text(quiz, wanted, given, code):
    verdict = graded(quiz(ANSWERS, {"q": wanted}), **{"answers.json": {"q": given}})
    assert verdict["reasons"] == ([f"{code}:q"] if code else [])


def test_the_matrix_forgives_punctuation_but_not_a_sign_or_a_symbol():
    for accepted, said in [
        ("14", "-14"),
        ("C++", "C#"),
        ("C++", "C"),
        ("1.5", "1 5"),
        ("a<b", "a>b"),
        ("+", "-"),
    ]:
        assert not same_words(said, accepted)
    for said in ("Tool server, valid!", "tool-server + valid", "`tool_server_valid`", "tool server/valid"):
        assert same_words(said, "tool_server_valid")
    assert same_words("status-404.", "status 404") and same_words("c++.", "C++")


def test_no_verdict_shows_a_private_rule_even_when_it_is_broken(quiz):
    lab = quiz(ANSWERS + NOTE)
    verdict = graded(lab, **BAD_NOTE, **{"answers.json": {"city": "Rome"}})
    assert {"note_line_wrong:word", "answer_wrong:city"} < set(verdict["reasons"])
    write(lab.folder, {"private/note.toml": "lines.word.swordfish = 1"})
    broken = graded(lab)
    assert (broken["verdict"], broken["reasons"]) == ("error", ["invalid_lab"])
    evidence = witness(lab, {"answers.json": as_bytes(RIGHT)}, [])
    assert not [word for word in ("swordfish", "Oslo") if word in json.dumps([verdict, broken, evidence])]
    assert lab_mistakes(lab) == ["quiz/lab.toml: checks[1].options.lines.word.swordfish: unknown key"]


def test_a_laptop_checks_what_it_can_and_the_server_needs_the_private_files(quiz, tmp_path, monkeypatch):
    lab = quiz(ANSWERS + "points = 5\n" + NOTE)
    shutil.rmtree(lab.folder / "private")
    assert graded(lab)["verdict"] == "error"
    assert "private/key.json does not exist" in lab_mistakes(lab)[0]

    monkeypatch.setenv("LABHOUR_LABS", str(tmp_path))
    write(tmp_path / "work", PACKET | BAD_NOTE)
    verdict = labhour.check("quiz", tmp_path / "work")
    assert (verdict.verdict, verdict.extra["score"]) == ("pass", None)
    assert verdict.warnings == ("checked_on_server:answers", "checked_on_server:note")
    write(tmp_path / "work", {"answers.json": "{"})
    assert labhour.check("quiz", tmp_path / "work").reasons == ["invalid_json"]


@pytest.mark.parametrize("answer", [None, " ", [], {"value": {"a": 1}}])
def test_a_key_that_nobody_could_answer_is_the_labs_mistake(quiz, answer):
    assert "private/key.json: answers.q" in lab_mistakes(quiz(ANSWERS, {"q": answer}))[0]


def test_a_student_cannot_be_asked_for_the_key(quiz):
    assert (
        "files.key: belongs in lab_files"
        in lab_mistakes(quiz(ANSWERS.replace('lab_files.key = "private/key', 'files.key = "call')))[0]
    )
