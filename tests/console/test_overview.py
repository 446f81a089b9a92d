"""An exercise's page, and its settings."""

import re

from labhour_console.operations.people import staff
from labhour_console.operations.room import board
from labhour_console.operations.work import exercises
from labhour_console.operations.work.overview import overview
from tests.console.marked import Project
from tests.helpers import verdict


def listed(course, exercise="ex", **view):
    return [one.student.id for one in overview(course, exercise=exercise, **view).hand_ins]


def test_the_page_opens_on_who_has_handed_in_their_grades_and_what_awaits_staff(
    course, cast, hand_in, instructor
):
    exercises.set_exercise(course, exercise="ex", policy={"points": 20})
    for one in ("third", "fourth"):
        cast.student(one)
    hand_in("error", student="fourth")
    hand_in("pass", student="other")
    best = hand_in(0.75, student="third")
    hand_in(0.25, student="third")

    seen = overview(course, exercise="ex")
    assert (seen.counts["handed_in"], seen.counts["all"], seen.mean, seen.scores) == (3, 4, 17.5, [0.75, 1])
    assert listed(course) == ["other", "third", "fourth", "student"]
    assert (listed(course, show="missing"), listed(course, show="erred")) == (["student"], ["fourth"])
    page = instructor.get("/exercises/ex").text
    assert all(part in page for part in (f"/submissions/{best}", "15 of 20", "partial", "has no result: 1"))
    assert "set_policy" not in page
    assert instructor.get("/exercises/ex?show=nonsense").status_code == 400


def test_only_what_was_handed_in_and_lacks_a_mark_is_to_mark(course, hand_in):
    project = Project(course)
    project.hand_in()
    assert listed(course, "pro", show="unmarked") == ["student"]
    project.mark_all()
    assert listed(course, "pro", show="unmarked") == []


def test_a_ta_sees_their_own_sections(course, cast, sections, signed_in):
    cast.exercise()
    ta = signed_in(staff.add_staff(course, id="tam", name="Tam Test", role="ta", sections=["Thu"]).key)
    assert listed(ta) == ["thu1", "both"] and overview(ta, exercise="ex").counts["all"] == 2


def test_the_settings_are_those_of_the_labs_kind_with_few_in_sight(course, instructor):
    def fields(lab):
        exercises.open_exercise(course, lab=lab, id=lab)
        page = instructor.get(f"/exercises/{lab}/settings").text
        assert page.count('type="datetime-local"') == 2
        few, _, more = page.partition('id="set_policy"')[2].partition("</details>")[0].partition("<details")
        return [set(re.findall(r'name="(.+?)"', part)) - {"csrf_token", "do"} for part in (few, more)]

    (few, more), (worlds_few, worlds_more) = fields("two-clock"), fields("tool-loop")
    assert (
        few
        == worlds_few - {"max_attempts"}
        == {"points", "late.days", "late.penalty_per_day", "live", "release"}
    )
    assert more - worlds_more == {"require_witness"}
    assert {"repeats", "graded_on", "require_server_run"} <= worlds_more - more


def test_the_room_names_the_check_that_a_packet_failed(course, store, hand_in):
    store.attempts.submit("ex", "student", b"zip")
    store.attempts.finish(store.grading.claim("student"), verdict("fail")._replace(failed_gates=("note",)))
    desk = board.watch(course).students[0]
    assert (desk.id, desk.stuck, desk.lapses, desk.score) == ("student", True, ["missed: note"], 0)
