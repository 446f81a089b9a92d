"""`labhour lab new --world` and `lab test`, and the guide that uses them."""

import re

import pytest

from deploy import ROOT
from tests.deploy.classes import Served
from tests.laptop import Course, commands_in, laptop  # noqa: F401
from tests.worlds.kit import SHOP, write_world

GUIDE = re.split("## Try it as a student|## Hide some", (ROOT / "docs/writing-a-world.md").read_text())


@pytest.fixture
def author(laptop):  # noqa: F811
    author = laptop()
    author.env["LABHOUR_LABS"] = str(author.folder)
    return author


def tried(author, *parts, expect):
    write_world(author.folder, *parts)
    return author("labhour lab test desk --json --seeds 4", expect=expect).json


def test_the_guide_goes_from_nothing_to_a_graded_world(tmp_path, laptop):  # noqa: F811
    labs = tmp_path / "labs"
    labs.mkdir()
    instructors, students, _ = GUIDE
    with Served(tmp_path, "--trust-patches", LABHOUR_LABS=str(labs)) as served:
        course = Course(served, laptop, LABHOUR_LABS=str(labs))
        for block in re.finditer(r"```(\w+)\n(.*?)```", instructors, re.DOTALL):
            language, text = block.groups()
            if language == "python":
                (labs / "hotel/private/world.py").write_text(text)
            elif language == "sh":
                printed = [course.instructor(line).out for line in commands_in(block[0])]
            else:
                assert text.strip() == printed[-1].strip()
        student = course.student()
        *setting_up, practise, submit = commands_in(students)
        for line in setting_up:
            student(line)
        assert "score 0%" in student(practise, expect=1).out
        [execute] = re.findall(r"```python\n(.*?)```", students, re.DOTALL)
        student.edit("agent.py", 'return {"error": "not written yet"}', execute.strip())
        assert "PASS" in student(submit).out
        assert f"{student.id},,1,pass" in course.instructor("labhour grades export").out


def test_the_guides_spreadsheet_becomes_the_world_that_it_shows(author):
    author.write({"quiz.csv": "question,answer\nOne?,1\nTwo?,2\n"})
    *_, made = [author(line).out for line in commands_in(GUIDE[2])]
    [shown] = re.findall(r"```python\n(.*?)```", GUIDE[2], re.DOTALL)
    author.write({"quiz/private/world.py": shown})
    assert "test.csv (1 row, hidden)" in made and author("labhour lab test quiz").out == made


def test_the_scaffold_passes_its_own_test(author):
    author("labhour lab new mine --world")
    found = author("labhour lab test mine --json").json
    assert (found["ok"], found["seeds"], found["warnings"]) == (True, 50, [])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            '"cents": found["cents"]}',
            '"cents": 1}',
            r"under 100% on 4 of 4 seeds. On one it lost: refunded\n",
        ),
        ('"cents": found["cents"]}', '"cents": "all"}', r"call:   refund .* -> 400 .*invalid_arguments"),
        ("t.rng.randrange(500, 9000)", "__import__('os').getpid()", "does not give the same tool results"),
        ('db["refunds"][order_id] = cents', 'db["x"][0]', r'world.py", line 16, in refund\n.*\n.*\nKeyError'),
        (
            ".get(order) == cents",
            "[order] == cents",
            r"KeyError: .*\nThat was for an agent that makes no call",
        ),
        ("world = World()", "world = World(", r'desk/private/world.py", line 4\n(.*\n)*SyntaxError'),
        (
            "def solve():",
            "def solve(runs=[]):\n        runs.append(1)\n        yield 'get_order', {'order_id': str(runs)}",
            "other steps",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(author, old, new, said):
    assert old in SHOP
    [mistake] = tried(author, SHOP.replace(old, new), expect=1)["mistakes"]
    assert mistake.startswith("desk/private/world.py")
    assert re.search(said, mistake), mistake


def test_a_task_that_can_be_passed_without_solving_it_is_warned_of(author):
    leaky = """
    def leaky(name, test):
        @world.task(name=name)
        def task(t):
            t.prompt, t.db = "Go.", {"orders": {"A": {}}}
            t.check("ok", test)

            @t.solution
            def solve():
                yield "get_order", {"order_id": "A"}

    leaky("does no harm", lambda e: e.db == e.start)
    leaky("says anything", lambda e: e.answer)
    leaky("is always the same", lambda e: e.called("get_order"))
    """
    found = tried(author, SHOP, leaky, expect=0)
    columns = ("solution", "idle", "only_answers", "other_seed")
    assert {task["task"]: [task[key] for key in columns] for task in found["tasks"]} == {
        "damaged": [1, 0, 0, 0],
        "does no harm": [1, 1, 1, 1],
        "says anything": [1, 0, 1, 1],
        "is always the same": [1, 0, 0, 1],
    }
    warned = "\n".join(found["warnings"])
    assert "task damaged" not in warned
    assert "task does no harm: an idle agent" in warned
    assert 'task says anything: an agent that only says "Done."' in warned
    assert "task is always the same: an agent that repeats another seed's" in warned


def test_a_lab_with_neither_checks_nor_a_world_is_told_so(author):
    author.write({"bare/lab.toml": 'title = "Bare"'})
    assert "either private/world.py, or [packet]" in author("labhour lab test bare", expect=1).out
