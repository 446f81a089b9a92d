"""Question sets: their files, their tasks, `e.answered` and `lab new --questions`."""

import io
import json
from datetime import datetime
from decimal import Decimal

import pytest
from openpyxl import Workbook

from labhour_core.errors import Refusal
from labhour_core.inputs.questions import read_questions
from labhour_core.labs.catalog import Lab
from labhour_core.limits import QUESTION_ROWS
from labhour_core.models.conversation import Conversation, Message
from labhour_core.results.grades import Grade
from labhour_episodes.authoring.answers import is_answer
from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Deeds, Seeded, WorldFault
from labhour_episodes.proof import plain_loop_score, try_world, world_mistakes
from tests.laptop import laptop  # noqa: F401
from tests.worlds.kit import write_world

ROWS = [
    {"question": 'Who wrote "Emma", and when?\n  Be brief.', "answer": "Austen; 1815"},
    {"question": "Größe in m?", "answer": "1,000"},
]
CSV = 'question,answer\n"Who wrote ""Emma"", and when?\n  Be brief.",Austen; 1815\nGröße in m?,"1,000"\n'
SEMI = 'question;answer\n"Who wrote ""Emma"", and when?\n  Be brief.";"Austen; 1815"\nGröße in m?;1,000\n'
WORLD = """
from labhour import World

world = World()

@world.tasks("dev.csv")
@world.tasks("sets/test.jsonl", hidden=True)
def question(t, row):
    t.prompt = row.pop("Question", None) or row["question"]
    t.check("right", lambda e: e.answered(row["answer"]))
"""
DEV = "Quiz\n\nQuestion,Answer\nOne?,1\n,\nTwo?,2\n"


def workbook(*sheets, formats=()):
    book, written = Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell, number_format in formats:
            sheet[cell].number_format = number_format
    book.save(written)
    return written.getvalue()


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def numbered(count):
    return [{"id": f"q{n}", "question": f"What is {n}?", "answer": n} for n in range(count)]


def saved(folder, name, data):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def quiz(root, world=WORLD, dev=DEV, test=None):
    lab = write_world(root, world, toml='title = "Quiz"\n[agent]\n')
    saved(lab.folder / "private", "dev.csv", dev)
    saved(lab.folder / "private", "sets/test.jsonl", lines(test or numbered(2)))
    return lab


@pytest.fixture(scope="module")
def worlds():
    with Worlds(seconds=60) as worlds:
        yield worlds


TABLE = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FORMS = {
    "plain.csv": CSV,
    "windows.csv": SEMI.replace("\n", "\r\n").encode("cp1252"),
    "tabs.txt": SEMI.replace("question;", "question\t")
    .replace('";"', '"\t"')
    .replace("?;", "?\t")
    .encode("utf-16"),
    "titled.csv": "Week 3, with answers\nCourse:;CS 101\n;\n" + SEMI.replace("\nGr", "\n;\n\nGr") + ";\n",
    "joined.csv": "\ufeff" + CSV.replace("\nGr", "\nquestion,answer\nGr"),
    "book.xlsx": workbook([["Notes", "on it"], ["a", "b"]], [["Quiz"], [], *([None, *row] for row in TABLE)]),
    "list.json": json.dumps(ROWS, indent=2),
    "keyed.json": json.dumps({"title": "Quiz", "tags": ["a"], "questions": ROWS}),
    "lines.json": lines(ROWS),
    "lines.jsonl": "\ufeff" + lines(ROWS).replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, name):
    found = read_questions(saved(tmp_path, name, FORMS[name]), name)
    assert [(each.id, each.cells) for each in found] == [("1", ROWS[0]), ("2", ROWS[1])]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (
            "Questions\nFrage;Antwort\nRot, grün?;ja\nA, b, c?;nein\n",
            {"Frage": "A, b, c?", "Antwort": "nein"},
        ),
        ("question\nRed, or green?\nWhy?\nA, b, c?\n", {"question": "A, b, c?"}),
        (",text,label\n0,Good,1\n1,Bad,0\n", {"text": "Bad", "label": "0"}),
    ],
    ids=["other headers", "one column", "pandas's index"],
)
def test_a_header_needs_none_of_the_usual_names(tmp_path, text, cells):
    assert read_questions(saved(tmp_path, "a.csv", text), "a.csv")[-1].cells == cells


def test_a_workbooks_cells_are_as_it_shows_them(tmp_path):
    answers = [0.07, 0.1 + 0.2, datetime(1815, 12, 23), 42.0, "a_x000D_\nb"]
    book = workbook([TABLE[0], *(["?", each] for each in answers)], formats=[("B2", "0%")])
    found = read_questions(saved(tmp_path, "a.xlsx", book), "a.xlsx")
    assert [each.cells["answer"] for each in found] == ["7%", "0.3", "1815-12-23", "42", "a\nb"]


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("a.csv", "", "a.csv: It has no questions"),
        ("a.csv", "Quiz\nquestion,answer\n,\n", "a.csv: It has no questions"),
        ("a.jsonl", "\n", "a.jsonl: It has no questions"),
        ("a.json", '{"questions": []}', "a.json: It has no questions"),
        ("a.csv", "Quiz\n\nID,question\n7,a\n8,b\n7,c\n", "a.csv, row 6: It repeats the id '7' of row 4"),
        ("a.jsonl", '{"id": 7}\n\n{"id": "7"}\n', "a.jsonl, line 3: It repeats the id '7' of line 1"),
        ("a.csv", "id,question\n7,a\n,b\n", "a.csv, row 3: It has no id"),
        ("a.csv", "question,answer\nRed, or green?,red\n", "a.csv, row 2: It has more cells"),
        ("a.csv", 'question,answer\na,b\n"Emma" is by?,Austen\n', "Row 3 has a stray"),
        ("a.csv", "question,answer,Answer\na,b,c\n", "row 1: Two columns are headed 'answer'"),
        ("a.jsonl", '{"a": 1}\n{"a": 1,}\n', "line 2"),
        ("a.json", '[{"a": 1}, 2]', "a.json, item 2: A question is an object"),
        ("a.json", json.dumps({"dev": ROWS, "test": ROWS}), "several lists: dev, test"),
        ("a.xlsx", workbook(TABLE, TABLE), "Several of its sheets"),
        ("a.xlsx", b"PK\x03\x04 cut short", "not a readable workbook"),
        ("a.csv", "question,answer\n" + "a,b\n" * (QUESTION_ROWS + 1), "more than 10,000"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_row(tmp_path, name, data, said):
    with pytest.raises(Refusal) as refused:
        read_questions(saved(tmp_path, name, data), name)
    assert said in refused.value.message


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (
            "New York",
            [" new\n york. ", '"New York."', "\u201cNEW YORK\u201d."],
            ["NewYork", "New York, or Rome", ""],
        ),
        (
            1000.0,
            ["1,000", "1000", "'1000.00'", "1e3", "+1000."],
            ["1.000", "10,00", "1 or 1000", "1, 000", "-1000"],
        ),
        ("1,000", ["1000.0"], ["1", "1.000"]),
        (["Rome", "", None, 4], ["rome", "4.0"], ["Rome, 4", "None", "", '["Rome", 4]']),
        ("3,5", ["3.5", "3, 5"], ["35"]),
        ("007", ["007"], ["7"]),
        (Decimal("-0.5"), ["\u2212.5", "-0.50"], ["0.5", "nan"]),
        (0, ["0", "0.0"], ["", ".", "-"]),
        (True, ["TRUE"], ["1"]),
        ("U.S.", ["u.s", "U. S."], ["US"]),
        ("O\u2019Neill", ["o'neill"], ["ONeill"]),
        (".", [".", '"."'], ["", "a."]),
        (12345678901234567891, ["12,345,678,901,234,567,891"], ["12345678901234567890"]),
    ],
)
def test_an_answer_is_compared_whole(expected, right, wrong):
    assert [each for each in right + wrong if is_answer(each, expected)] == right


@pytest.mark.parametrize("expected", ["", " ", None, [], [""], {"text": "a"}])
def test_to_expect_nothing_is_a_mistake_and_no_point_for_an_idle_agent(expected):
    with pytest.raises(Mistake):
        is_answer("", expected)


def test_each_row_is_a_task_with_a_copy_of_its_row(worlds, tmp_path):
    score = '@world.score\ndef overall(episodes):\n    return int(episodes[0].row["answer"]) / 8\n'
    lab = quiz(tmp_path, WORLD + score)
    outline, second = worlds.outline(lab), Seeded(lab, "dev-2", 0)
    assert (outline.tasks, outline.hidden) == (("dev-1", "dev-2"), ("test-q0", "test-q1"))
    assert {worlds.prompt(second._replace(seed=seed)) for seed in range(4)} == {"Two?"}
    assert [Grade.of(worlds.score(second, Deeds(answer=said)).checks).score for said in "12"] == [0, 1]
    assert worlds.overall(lab, [Grade("pass", 1, task="dev-2")]) == 0.25
    assert "does not know" in worlds.answer(second, Conversation((Message("user", "Two?"),), ())).text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("dev.csv", "../starter/dev.csv", "Keep ../starter/dev.csv in the lab's private/"),
        ("dev.csv", "gone.csv", "no file private/gone.csv"),
        ("sets/test.jsonl", "dev.csv", "Two tasks are named 'dev-1'"),
        ('("dev.csv")', "", "Name the file of questions"),
    ],
)
def test_a_set_is_a_private_file_that_is_used_once(worlds, tmp_path, old, new, said):
    lab = quiz(tmp_path, WORLD.replace(old, new))
    saved(lab.folder, "starter/dev.csv", DEV)
    with pytest.raises(WorldFault) as raised:
        worlds.outline(lab)
    assert said in raised.value.detail


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"id": "x", "question": "?", "anwser": 1}, "no column 'answer'. It has: id, question, anwser"),
        ({"id": "x", "question": "?", "answer": ""}, "expects is empty"),
        ({"id": "x", "question": " ", "answer": 1}, "must set t.prompt"),
        ({"id": "x", "question": "é" * 2**16, "answer": 1}, "t.prompt is over 127 KiB"),
    ],
)
def test_the_short_proof_names_one_bad_row_among_thousands(tmp_path, row, said):
    [mistake] = world_mistakes(quiz(tmp_path, test=[*numbered(1998), row]))
    assert "sets/test.jsonl, line 1999" in mistake and said in mistake


def test_a_set_is_tried_as_one_on_a_sample_of_its_rows(tmp_path):
    # The solutions are for the hidden rows alone, and so is most of the plain loop's score.
    lab = quiz(
        tmp_path, WORLD + '    if "id" in row: t.solution(lambda: row["answer"])\n', test=numbered(198)
    )
    found = [
        (t.task, t.rows, t.hidden, t.solution, t.idle, t.mistakes, t.warnings) for t in try_world(lab, 3)
    ]
    assert found == [("dev.csv", 2, False, None, 0, (), ()), ("sets/test.jsonl", 198, True, 1, 0, (), ())]
    assert plain_loop_score(lab) == 0.99


def test_rows_that_use_up_a_global_are_no_mistake(tmp_path):
    assert world_mistakes(quiz(tmp_path, WORLD + "    KEYS.pop()\nKEYS = [1]\n")) == []


def test_a_wrong_solution_is_named_by_its_row(tmp_path):
    [mistake] = world_mistakes(quiz(tmp_path, WORLD + '    t.solution(lambda: "1")\n'))
    assert "task dev-2: the solution scores under 1" in mistake


SHEET = [["Week 3"], [], ["Topic", "Question", "Correct answer"]]
SHEET += [["sums", f"=1+{n} gives?", n + 1] for n in range(10)]


@pytest.mark.parametrize("name", ["quiz.csv", "quiz.xlsx", "quiz.json"])
def test_a_teachers_file_becomes_a_lab(laptop, worlds, tmp_path, name):  # noqa: F811
    rows = [[str(cell).replace("=", " =") for cell in row] for row in SHEET]
    data = {
        "quiz.csv": "\n".join(map(";".join, rows)),
        "quiz.xlsx": workbook(rows),
        "quiz.json": json.dumps([dict(zip(SHEET[2], row, strict=True)) for row in SHEET[3:]]),
    }
    teacher = laptop(LABHOUR_LABS=str(tmp_path / "labs"))
    told = teacher("labhour lab new quiz --questions", saved(tmp_path, name, data[name])).out
    assert "practise on 2 of the 10" in told and "not shown these columns: Topic" in told
    lab = Lab.load(tmp_path / "labs/quiz")
    outline, task = worlds.outline(lab), Seeded(lab, "test-10", 0)
    assert (outline.tasks, len(outline.hidden), lab.spec.policy.live) == (("dev-1", "dev-6"), 8, "all")
    assert worlds.prompt(task) == "=1+9 gives?"
    assert Grade.of(worlds.score(task, Deeds(answer="10.")).checks).score == 1
    assert not any(b"gives?" in data for data in lab.public_files().values())
    if name == "quiz.csv":
        assert "only a live model can do these" in teacher("labhour lab test quiz --seeds 2").out


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("question,key\na,b\nc,d\n", "no column headed answer. Rename one. It has: question, key."),
        ("question,answer\na,b\n\nc,\n", "quiz.csv, row 4: It has no text or number under 'answer'"),
        ("question,answer\na,b\na,b\n", "needs two questions"),
    ],
)
def test_a_file_that_cannot_become_a_lab_leaves_nothing(laptop, tmp_path, text, said):  # noqa: F811
    teacher = laptop(LABHOUR_LABS=str(tmp_path / "labs"))
    ran = teacher("labhour lab new quiz --questions", saved(tmp_path, "quiz.csv", text), expect=1)
    assert said in ran.err and not (tmp_path / "labs/quiz").exists()
