"""What staff change before or after a final run loses no work, and changes no grade that it should not."""

import pytest

from labhour_console.gradebook import final_grade
from labhour_console.operations.people import personal
from labhour_console.operations.work import exercises, finals, marking, regrading
from labhour_core.errors import Refusal
from labhour_core.labs.packets import pack
from labhour_core.results.grades import Grade
from labhour_core.results.verdict import Finding
from labhour_episodes.attempt import Allowed, Began, Drawn, Ended, Scored
from labhour_episodes.host.pool import Worlds
from labhour_grader.episodes.referee import Referee
from labhour_store.keys import key
from labhour_store.work.submissions import final_id
from tests.agents.kit import LAB, QUIZ
from tests.helpers import run_agent
from tests.worlds.kit import write_world

FILES = pack({"agent.py": b""})


@pytest.fixture
def opened(course, cast, tmp_path):
    def opened(source=QUIZ):
        write_world(tmp_path, source, name="quiz", toml=LAB)
        exercises.open_exercise(course, lab="quiz", id="ex")
        for student in "abc":
            cast.student(student)

    return opened


@pytest.fixture
def upload(store):
    def upload(student, graded_on="scripted"):
        submission = store.attempts.start("ex", student, "server", "", graded_on, packet=FILES)
        run_agent(store, submission, 1)
        return submission

    return upload


def run_final(course, scores):
    exercises.close_exercise(course, exercise="ex")
    finals.start_final(course, exercise="ex")
    for submission, score in scores.items():
        run_agent(course.store, final_id(submission), score, hidden=True)


def scores(store):
    return [final_grade(store, store.exercises.get("ex"), student).score for student in "abc"]


def erase(course, student):
    return personal.erase_student(course, student=student, confirm="erase")


@pytest.mark.parametrize("way_out", ["final", "upload", "override"])
def test_nobody_is_erased_while_a_partners_grade_awaits_their_upload(course, store, opened, upload, way_out):
    opened()
    exercises.pair(course, exercise="ex", students=["a", "b"])
    theirs = upload("a")
    with pytest.raises(Refusal, match=r"b .* ex") as refused:
        erase(course, "a")
    assert (refused.value.code, store.exercises.team("ex", "b")) == ("upload_counts", ["a", "b"])
    if way_out == "override":
        marking.override(course, exercise="ex", student="b", score=0.5, reason="Seen.")
    else:
        run_final(course, {upload("b") if way_out == "upload" else theirs: 0.5})
    erase(course, "a")
    assert scores(store)[1] == 0.5


@pytest.mark.parametrize("rest", [False, True])
def test_pairing_after_the_final_run_lowers_no_score(course, store, opened, upload, rest):
    opened()
    run_final(course, {upload("a"): 1, upload("b"): 0.25})
    if rest:
        exercises.pair_the_rest(course, exercise="ex")
    else:
        exercises.pair(course, exercise="ex", students=["a", "b", "c"])
    assert scores(store) == [1, 1, 1]


def test_a_teams_choice_stays_with_one_who_joined_later_and_is_left(course, store, opened, upload):
    opened()
    chosen, _ = upload("a"), upload("a")
    store.results.choose("ex", "a", chosen)
    exercises.pair(course, exercise="ex", students=["a", "b"])
    run_final(course, {chosen: 0.5})
    exercises.pair(course, exercise="ex", students=["a", "c"])
    assert scores(store) == [0.5, 0.5, 0.5]


def test_provisional_scores_cannot_take_the_place_of_final_ones(course, store, opened, upload):
    opened()
    run_final(course, {upload("a"): 0.25})
    with pytest.raises(Refusal, match="has had a final run"):
        exercises.set_exercise(course, exercise="ex", policy={"final": False})
    assert scores(store)[0] == 0.25


def test_a_labs_new_hidden_tasks_blank_no_grade_until_work_comes_in(course, store, opened, upload, tmp_path):
    opened(QUIZ.replace("hidden=True", "hidden=False"))
    upload("a")
    exercises.close_exercise(course, exercise="ex")
    write_world(tmp_path, QUIZ, name="quiz", toml=LAB)
    exercises.set_exercise(course, exercise="ex", policy={"points": 10})
    assert scores(store)[0] == 1
    with Worlds() as worlds:
        referee, exercise = Referee(store, course.catalog, worlds), store.exercises.get("ex")
        assert referee.outline(exercise, course.catalog.get("quiz")).hidden  # as a regrade's dry run asks
        assert scores(store)[0] == 1
        referee.draw(exercise, course.catalog.get("quiz"), "grade", "server")
    assert store.exercises.get("ex").has_final


@pytest.mark.parametrize("again", ["final", "rerun"])
def test_work_for_a_live_model_waits_when_the_class_has_lost_its_key(course, store, opened, upload, again):
    opened()
    exercises.set_exercise(course, exercise="ex", policy={"live": "all"})
    submission = upload("a", "live")
    store.db.redis.hset(key("alive"), "has_live", "0")
    if again == "final":
        run_final(course, {})
        submission = final_id(submission)
        assert "none is switched on" in finals.final_run(course, exercise="ex").waits
    else:
        regrading.regrade(course, exercise="ex", rerun=True)
    attempt = store.attempts.get(submission)
    assert (attempt.phase, attempt.graded_on) == ("running", "live")


def test_an_attempt_that_erred_before_its_probe_is_still_given_back(store, cast):
    exercise, attempts = cast.exercise(max_attempts=1), store.attempts
    cast.student("a")
    submission = attempts.start("ex", "a", "server", "", "scripted", packet=FILES, probing=True)
    attempts.advance(submission, Ended())
    attempts.finish(store.grading.claim("a"), Grade.erred(Finding("episode_interrupted", "", "")))
    attempts.advance(submission, Allowed(""))
    probe = attempts.advance(submission, Drawn((("easy", 1),), probe=("easy", 2))).next_due()
    attempts.advance(submission, Began(probe, "session"))
    assert attempts.advance(submission, Scored("session", None, crashed=True)).is_returned
    assert store.accounts.attempts_left(exercise, "a") == 1
