"""Items that staff mark by hand, beside the automatic score."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from labhour_console.lti.scores import owed
from labhour_console.operations.people import personal
from labhour_console.operations.work import agents, exercises, finals, marking, readiness, sheets
from labhour_console.operations.work import submissions as work
from labhour_console.wire import to_text
from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import read_spec
from labhour_core.labs.packets import pack
from labhour_store.keys import key
from labhour_store.records import backup, removal
from labhour_store.records.audit import audit
from tests.console.browser import KEY, Browser
from tests.console.clock import CLOSES, DAY_MINUTES
from tests.console.marked import BY_HAND, ITEMS, MIXED, Project
from tests.store.calls import refusal_of


def test_a_grade_is_blank_until_every_item_has_a_mark_and_the_best_automatic_score_counts(project, course):
    project.hand_in(score=0.5)
    latest = project.hand_in(score=0.25, minutes_late=-30)
    project.mark("ablation ", 15)
    assert (project.grade().points, project.grade().unmarked) == (None, 1)
    listed = sheets.teams_to_mark(course, exercise="pro")
    assert [(one.students, one.upload, one.unmarked) for one in listed] == [
        (["student"], latest, ["Limits"]),
        (["other"], None, ["Ablation", "Limits"]),
    ]
    grade = project.mark("Limits", 10).grade
    assert (grade.points, grade.score, grade.counting, grade.held) == (55, 0.55, latest, True)
    assert project.mark("Limits", None).grade.points is None


def test_a_mark_is_refused_if_the_sheet_changed_since_it_was_seen(project):
    project.hand_in()
    seen = project.sheet().items[0].version
    after = project.mark("Ablation", 15, version=seen).items[0].version
    assert refusal_of(project.mark, "Ablation", 25, version=seen) == "mark_changed"
    project.hand_in(minutes_late=-30)
    assert refusal_of(project.mark, "Ablation", 25, version=after) == "mark_changed"
    assert project.sheet().items[0].points == 15


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        (MIXED + 'criterion = "Names a failure."', "items[1]: criterion: no model marks items"),
        (MIXED.replace('"Limits"', '"ablation"'), "an earlier item is named ablation"),
        (MIXED.replace("points = 25", "points = 20"), "'with error bars' is worth more"),
        (MIXED.replace("automatic = 60", ""), "marking.automatic: say how many"),
        (BY_HAND.replace("[[marking", "[marking]\nautomatic = 5\n[[marking", 1), "it must be 0"),
        (BY_HAND.replace('["report.md"]', '["reprot.md"]'), "reprot.md is not among those handed in"),
        (BY_HAND.replace(ITEMS, ""), "checks: Field required"),
    ],
)
def test_a_mistake_in_the_rubric_is_named(toml, said):
    with pytest.raises(Refusal) as refusal:
        read_spec("project", toml.encode(), dict)
    assert said in refusal.value.message


def test_points_default_to_the_total_and_a_share_that_does_not_end_loses_nothing(course, cast):
    cast.student()
    project = Project(course, BY_HAND.replace("points = 15", "points = 5"))
    project.hand_in(score=None)
    project.mark("Ablation", 20)
    assert project.mark("Limits", 0).grade.points == 20
    assert project.store.exercises.get("pro").policy.points == 30
    exercises.set_exercise(course, exercise="pro", policy={"points": 3})
    assert project.grade().points == 2
    assert refusal_of(project.mark, "Limits", 5.5) == "invalid_request"
    assert refusal_of(project.mark, "Style", 1) == "unknown_item"


def test_an_error_in_the_automatic_part_is_no_grade_and_a_regrade_keeps_the_marks(project, course):
    submission = project.hand_in(score=None)
    project.mark_all()
    assert project.grade().points is None
    assert readiness.readiness(course, exercise="pro").erred == ["student"]
    project.regrade(submission)
    assert project.grade().points == 85


def test_of_markers_who_saw_the_same_sheet_exactly_one_is_saved(project, course):
    project.hand_in()
    seen = project.sheet().items[0].version

    def mark(points):
        marker = course.seen_by(Principal(f"ta{points}", "ta", every_section=True))
        try:
            return project.mark("Ablation", points, by=marker, version=seen).items[0].points
        except Refusal as refusal:
            return refusal.code

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(mark, range(12)))
    assert [one for one in answers if one != "mark_changed"] == [project.sheet().items[0].points]


def test_a_ta_marks_only_their_own_sections(project, course, sections):
    monday = course.seen_by(Principal("mo", "ta", sections=frozenset({"Mon"})))
    assert project.mark("Limits", 3, "mon1", by=monday).items[1].mark.marker == "mo"
    assert refusal_of(project.mark, "Limits", 3, "thu1", by=monday) == "other_section"
    assert refusal_of(marking.import_marks, monday, b"id,Limits\nthu1,3\n", exercise="pro") == "invalid_marks"
    project.mark("Limits", 9, "thu1")
    listed = sheets.teams_to_mark(monday, exercise="pro")
    assert [one.students for one in listed] == [["mon1"], ["mon2"], ["both"]]
    assert [one.highest for one in readiness.readiness(monday, exercise="pro").spread] == [3, 3]


def test_marks_for_files_that_changed_are_proposals_until_they_are_confirmed(project, signed_in):
    first = project.hand_in()
    project.mark("Ablation", 15, comment="One variable.")
    project.mark("Limits", 10)
    project.hand_in(minutes_late=-50)
    assert project.grade().points == 85
    project.hand_in(minutes_late=-40, code="print()")
    assert [(one.points, one.mark.points, one.doubt) for one in project.sheet().items] == [
        (None, 15, "files_changed"),
        (10, 10, None),
    ]
    assert project.grade().points is None
    assert project.mark("Ablation", 25).grade.items[0].comment == "One variable."
    assert project.grade().points == 95
    finals.choose(signed_in("student"), submission=first)
    assert project.grade().points == 85


def test_each_part_loses_what_its_own_lateness_costs(project, course, signed_in):
    on_time = project.hand_in(score=0.5)
    late = project.hand_in(minutes_late=1, report="Better.")
    assert project.sheet().upload == on_time
    assert finals.choose(signed_in("student"), submission=late).penalty == 0.1
    project.mark_all()
    assert (project.grade().points, project.grade().late) == (54 + 22.5, True)
    exercises.extend(course, exercise="pro", student="student", minutes=5)
    assert (project.grade().points, project.grade().late) == (85, False)


def test_work_that_is_too_late_earns_nothing_by_hand(course, cast):
    cast.student()
    project = Project(course, BY_HAND)
    project.mark_all()
    assert project.grade().points == 25
    project.hand_in(minutes_late=DAY_MINUTES)
    assert project.grade().points is None
    assert refusal_of(project.mark, "Limits", 10) == "invalid_request"
    exercises.extend(course, exercise="pro", student="student", minutes=DAY_MINUTES)
    assert [one.doubt for one in project.sheet().items] == ["files_changed"] * 2
    project.mark_all()
    assert project.grade().points == 25


def test_marks_are_the_teams_and_stay_with_the_work_when_it_parts(project, course, cast):
    cast.student("third")
    exercises.pair(course, exercise="pro", students=["student", "other"])
    project.hand_in("other")
    project.mark_all("student")
    assert [project.grade(one).points for one in ("student", "other", "third")] == [85, 85, None]
    exercises.pair(course, exercise="pro", students=["other", "third"])
    project.hand_in("other", minutes_late=-5, report="New.")
    project.mark("Ablation", 0, "third")
    project.mark("Limits", 0, "third")
    assert [project.grade(one).points for one in ("student", "other", "third")] == [85, 60, 60]
    marking.override(course, exercise="pro", student="third", score=0.5, reason="Did half.")
    assert [project.grade(one).points for one in ("other", "third")] == [60, 50]


@pytest.mark.parametrize("later_is_marked", [True, False])
def test_pairing_after_marking_takes_no_grade_away(project, course, later_is_marked):
    project.hand_in()
    project.mark_all()
    project.hand_in("other", minutes_late=-5, report="Worse.")
    for item in ("Ablation", "Limits") if later_is_marked else ():
        project.mark(item, 0, "other")
    exercises.pair(course, exercise="pro", students=["student", "other"])
    assert [project.grade(one).points for one in ("student", "other")] == [85, 85]


def test_erasing_a_student_takes_their_marks_and_leaves_a_partners_grade(project, course, store):
    exercises.pair(course, exercise="pro", students=["student", "other"])
    project.hand_in("other")
    project.mark("Limits", 10)
    assert refusal_of(personal.erase_student, course, student="other", confirm="erase") == "upload_counts"
    project.mark_all()
    personal.erase_student(course, student="other", confirm="erase")
    assert (project.grade().points, store.marks.given("pro")) == (85, {})
    assert audit(store.db, store.ledger).mismatches == []


def test_marks_are_in_the_ledger_audited_backed_up_and_removed(project, course, cast, store, tess):
    project.hand_in()
    project.mark("Ablation", 25)
    project.mark_all(by=tess)
    events = [one for one in cast.events("instructor") if one["action"] == "mark"]
    assert [(one["by"], one["points"]) for one in events] == [
        ("instructor", 25),
        ("tess", 15),
        ("tess", 10),
    ]
    saved = b"".join(backup.dump(store))
    removal.purge(store)
    backup.restore(store, io.BytesIO(saved))
    assert (project.grade().points, audit(store.db, store.ledger).mismatches) == (85, [])
    stored = store.db.redis.hget(key("marks", "pro"), "student")
    store.db.redis.hset(key("marks", "pro"), "student", stored.replace('"points": 10', '"points": 11'))
    assert ["mark for Limits" in one.counter for one in audit(store.db, store.ledger).mismatches] == [True]
    exercises.remove_exercise(course, exercise="pro", with_work=True)
    assert store.marks.given("pro") == {}


def test_marks_alone_are_work_that_removal_asks_about(project, course):
    project.mark("Limits", 1)
    assert refusal_of(exercises.remove_exercise, course, exercise="pro") == "exercise_has_work"


def test_nothing_reaches_a_student_or_the_lms_before_release(project, course, cast, console, store, tmp_path):
    submission, browser = project.hand_in(score=0.5), Browser(console(labs=tmp_path), cast.keys["student"])
    store.db.redis.hset(key("lms_students"), "student", "u1")
    project.mark("Ablation", 3, comment="A draft.")
    project.mark("Ablation", 17.25, comment="<b>Too few</b>\r\nseeds.", flagged=True)
    project.mark("Limits", 10)

    def seen():
        export = zipfile.ZipFile(io.BytesIO(b"".join(personal.export_student(course, student="student"))))
        pages = ("/work", "/work/pro", "/work/pro/live", "/work/pro/appeal", f"/submissions/{submission}")
        headers = {"Authorization": f"Bearer {cast.keys['student']}"}
        replies = [browser.get(one, headers=headers) for one in (*pages, "/api/status")]
        assert {one.status_code for one in replies} == {200}
        files = [export.read(one).decode() for one in export.namelist() if not one.endswith(".zip")]
        return [one.text for one in replies], "".join(files)

    pages, export = seen()
    assert [one for one in ("17.25", "57.25", "Too few", "A draft") if one in "".join(pages) + export] == []
    assert owed(store, store.exercises.get("pro")) == {}
    finals.release(course, exercise="pro")
    pages, export = seen()
    assert "17.25 of 25" in pages[3]
    assert "&lt;b&gt;Too few&lt;/b&gt;\nseeds." in pages[3]
    assert json.loads(pages[-1])["exercises"][0]["grade"]["points"] == 57.25
    assert "Too few" in export
    assert "A draft" not in "".join(pages) + export
    assert owed(store, store.exercises.get("pro"))["student"].points == 57.25
    last = store.lms.changed_since(None)[1]
    project.mark("Limits", 15)
    assert store.lms.changed_since(last)[0] == {"pro"}
    assert owed(store, store.exercises.get("pro"))["student"].points == 62.25


def test_a_released_student_does_not_see_a_proposal(project, course, signed_in):
    project.hand_in()
    project.mark("Limits", 7.75, comment="For the first.")
    project.hand_in(minutes_late=-5, report="Second.")
    finals.release(course, exercise="pro")
    status = to_text(work.status(signed_in("student"), "localhost"))
    assert ("7.75" in status, "For the first" in status) == (False, False)


def test_staff_see_what_is_outstanding_and_the_spread(project, course, cast, console, tess, tmp_path):
    for one in ("third", "fourth"):
        cast.student(one)
    for one in ("student", "other", "third"):
        project.hand_in(one, report=one)
    project.mark_all()
    project.mark("Ablation", 25, "other", by=tess, flagged=True)
    project.mark("Ablation", 20, "third", by=tess)
    state = readiness.readiness(course, exercise="pro")
    assert (state.graded, state.unmarked, state.flagged, state.absent) == (
        1,
        ["other", "third"],
        ["other"],
        ["fourth"],
    )
    assert [
        (one.item, one.marker, one.marks, one.lowest, one.mean, one.highest) for one in state.spread[:3]
    ] == [
        ("Ablation", None, 3, 15, 20, 25),
        ("Ablation", "instructor", 1, 15, 15, 15),
        ("Ablation", "tess", 2, 20, 22.5, 25),
    ]
    page = Browser(console(labs=tmp_path), KEY).get("/exercises/pro/final").text
    assert "Unmarked: <b>2</b>" in page
    assert "<td>22.5</td>" in page


def test_an_agent_beyond_the_last_attempt_is_kept_and_marked(project, course, store):
    exercises.set_exercise(course, exercise="pro", policy={"max_attempts": 1})

    def upload(report):
        return store.attempts.start(
            "pro", "student", "server", "", "scripted", packet=pack({"report.md": report})
        )

    first, second = upload(b"One."), upload(b"Two.")
    store.db.redis.hset(key("submission", first), "summary", json.dumps({"verdict": "fail", "score": 0.5}))
    assert store.submissions.get(second).purpose == "kept"
    project.mark_all()
    grade = project.grade()
    assert (grade.counting, grade.submission, grade.points, grade.unresolved) == (second, first, 55, False)


def test_the_automatic_part_is_the_final_run_where_there_is_one(project, store):
    store.exercises.note_hidden("pro", True)
    upload = store.attempts.start(
        "pro", "student", "server", "", "scripted", packet=pack({"report.md": b"."})
    )
    store.db.redis.hset(key("submission", upload), "summary", json.dumps({"verdict": "pass", "score": 1}))
    project.mark_all()
    assert (project.grade().points, project.grade().awaits_final) == (None, True)
    store.attempts.start_final(store.submissions.get(upload), "", "scripted")
    store.db.redis.hset(
        key("submission", f"final-{upload}"), "summary", json.dumps({"verdict": "fail", "score": 0.25})
    )
    assert project.grade().points == 40


def test_a_class_with_no_sandbox_keeps_an_agents_upload_for_marking(project, store, signed_in, monkeypatch):
    monkeypatch.setattr(type(store.grading), "sandbox", lambda _: "none")
    student, files = signed_in("student"), {"agent.py": b"", "report.md": b"."}
    world = student.catalog.get("refund-desk")
    upload = agents.start_attempt(student, store.exercises.get("pro"), world, files)
    assert project.sheet().upload == upload
    assert work.submission(student, upload).notes == [
        "This server runs no agents, so this upload is stored and not run.",
        "This is not your grade. Staff give 40 of its 100 points by hand.",
        "This upload counts for marking, as it is the latest.",
    ]


def test_the_rubric_is_unseen_until_the_exercise_opens(project, store, signed_in):
    assert "Ablation" in to_text(work.status(signed_in("student"), "localhost"))
    store.db.redis.hset(key("exercise", "pro"), "opens_at", CLOSES - 1)
    assert "Ablation" not in to_text(work.status(signed_in("student"), "localhost"))
