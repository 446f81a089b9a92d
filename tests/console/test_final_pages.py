"""The final run on pages. tests/agents has it with real agents."""

import pytest

from labhour_console.operations.work import exercises
from labhour_core.labs.packets import pack
from labhour_store.keys import key
from tests.agents.kit import LAB, QUIZ
from tests.console.browser import KEY, Browser
from tests.helpers import run_agent
from tests.store.calls import refusal_of
from tests.worlds.kit import write_world


@pytest.fixture
def app(console, course, tmp_path):
    write_world(tmp_path, QUIZ, name="quiz", toml=LAB)
    exercises.open_exercise(course, lab="quiz", id="quiz", policy={"leaderboard": True})
    return console(labs=tmp_path)


def upload(store, student, score):
    submission = store.attempts.start(
        "quiz", student, "server", "", "scripted", packet=pack({"agent.py": b""})
    )
    run_agent(store, submission, score)
    return submission


def test_a_student_chooses_and_the_instructor_runs_and_releases(app, store, cast):
    staff, student = Browser(app, KEY), Browser(app, cast.student())
    first, second = upload(store, "student", 0.75), upload(store, "student", 0.25)
    assert "provisional 25%" in student.get("/work/quiz").text
    assert [
        "Make this upload count" in student.get(f"/submissions/{one}").text for one in (first, second)
    ] == [True, False]
    assert student.post(f"/submissions/{first}", do="choose").status_code == 303
    assert "A final run is due" not in staff.get("/exercises/quiz").text

    staff.post("/exercises/quiz/settings", do="close")
    assert "A final run is due" in staff.get("/exercises/quiz").text
    assert "Episodes: 2." in staff.get("/exercises/quiz/final").text
    for _ in range(2):
        staff.post("/exercises/quiz/final", do="start_final")
    assert "Running: <b>1</b>" in staff.get("/exercises/quiz/final/live").text
    run_agent(store, f"final-{first}", 0.375, hidden=True)
    assert all(text in staff.get("/gradebook?exercise=quiz").text for text in ("0.38", "public 75%"))
    assert student.get(f"/submissions/final-{first}").status_code == 404
    assert "37.5%" not in student.get("/work/quiz").text + student.get("/leaderboard/quiz").text

    staff.post("/exercises/quiz/final", do="release")
    assert "37.5%" in student.get("/work/quiz").text and "37.5%" in student.get("/leaderboard/quiz").text
    assert "Episodes: 10. Crashed: 0." in student.get(f"/submissions/final-{first}").text


def test_a_class_that_runs_no_agents_opens_hidden_tasks_only_without_a_final_run(course, tmp_path, store):
    write_world(tmp_path, QUIZ, name="quiz", toml=LAB)
    store.db.redis.set(key("sandbox"), "none")
    assert refusal_of(exercises.open_exercise, course, lab="quiz", id="quiz") == "invalid_policy"
    opened = exercises.open_exercise(course, lab="quiz", id="quiz", policy={"final": False})
    assert (opened.held, opened.policy.require_server_run) == (False, False)
    assert (
        refusal_of(exercises.set_exercise, course, exercise="quiz", policy={"final": True})
        == "invalid_policy"
    )
