"""What Room, the list of runs and the student's page say of real episodes."""

import re

import pytest

from labhour_console.app import create_app
from labhour_console.operations.records.runs import find_runs
from labhour_console.operations.room import board, rescue
from labhour_core.settings import Settings
from tests.console.browser import KEY, Browser
from tests.episodes.kit import DESK
from tests.store.calls import ask, refusal_of

NEVER = """
@world.task
def hush(t):
    t.db = {}
    t.prompt = "Say nothing rude."

    @t.solution
    def solve():
        return "Good day."
        yield

    t.never("was rude", lambda e: e.answer == "rude")
"""


@pytest.fixture
def read(room):
    """The words of a page."""
    app = create_app(
        Settings(key=KEY, redis_url=room.store.db.url, labs=room.folder, repository="https://git.test/lh")
    )

    def read(key, path):
        reply = Browser(app, key).get(path)
        assert reply.status_code == 200
        return " ".join(re.sub("<.*?>", " ", reply.text, flags=re.DOTALL).split())

    yield read
    app.extensions["labhour"].store.close()


def desks(room):
    return {one.id: one for one in board.watch(room.course()).students}


def test_who_fails_every_practice_task_is_stuck_and_the_room_says_on_what(room, read):
    room.write(*DESK, NEVER)
    idle, some, lost = map(room.student, ("idle", "some", "lost"))
    some.practise("damaged").end()
    (run := some.practise("greet")).end(run.solve())
    lost.practise("greet").end()
    lost.practise("hush").end("rude")
    rescue.top_up(room.course(), exercise="ex", student=idle.id, turns=1, reason="not their doing")

    seen = desks(room)
    assert (next(iter(seen)), seen["lost"].stuck) == ("lost", True)
    assert board.watch(room.course()).stuck == 1
    assert seen["lost"].lapses == ["not allowed: was rude", "missed: said it"]
    assert [seen[one].practice_score for one in ("idle", "some", "lost")] == [None, 0.5, 0]
    assert [seen[one].idle_seconds is None for one in ("idle", "some")] == [True, False]
    assert "stuck not allowed: was rude missed: said it 0%" in read(KEY, "/room").replace(
        "not connected ", ""
    )
    assert "not allowed: was rude hush" in read(KEY, "/board")

    (run := lost.practise("greet")).end(run.solve())
    assert not desks(room)["lost"].stuck


def test_a_failed_hand_in_has_its_checks_name_and_its_score(room):
    student = room.student()
    attempt = student.hand_in()
    for run in student.episodes(attempt):
        run.end(run.solve(look=False))
    student.end(attempt)
    score = room.verdict()["score"]
    desk = desks(room)["student"]
    assert (desk.stuck, desk.lapses, desk.score) == (True, ["missed: refunded"], score) and 0 < score < 1


def test_staff_filter_runs_by_task_check_and_mark(room, read):
    ada, bo = room.student("ada"), room.student("bo")
    (solved := ada.practise("greet")).end(solved.solve())
    (first := bo.practise("greet")).end()
    (silent := bo.practise("greet")).end()
    (own := bo.practise("damaged")).end(own.solve())

    def found(**view):
        return [run.session for run in find_runs(room.course(), exercise="ex", **view).runs]

    assert found() == [solved.id, own.id, silent.id]
    assert found(task="greet") == [solved.id, silent.id]
    assert found(check="said it") == [silent.id]
    assert found(student="bo", check="said it") == [silent.id, first.id]
    assert found(mark="refused") == []
    stopped = ada.practise("damaged")
    assert refusal_of(room.store.calls.admit, ask(stopped, "live")) == "live_not_allowed"
    assert found(student="ada", mark="refused") == [stopped.id]
    assert "greet 0% fail missed: said it" in read(KEY, "/exercises/ex/runs?check=said+it")


def test_the_students_page_leads_with_what_they_need_and_names_no_task_of_a_running_episode(room, read):
    room.open(max_attempts=2)
    student = room.student()
    page = read(student.key, "/work/ex")
    assert "Your grade nothing submitted Deadline none Attempts left 2 Next Get the command" in page
    assert "uv tool install git+https://git.test/lh labhour login http" in page

    next(student.episodes(student.hand_in()))
    page = read(student.key, "/work/ex/live")
    assert "not scored yet" in page and "damaged" not in page and "greet" not in page

    other = room.student("other")
    other.practise("greet").end()
    page = read(other.key, "/work/ex")
    assert "Next See why greet scored 0%" in page and "greet 0% fail 0 calls" in page
