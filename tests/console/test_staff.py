"""Staff, their roles and their logins. tests/access has every route against every role."""

import io
import re

import pytest

from labhour_console.auth import principal_of_staff, principal_of_student
from labhour_console.operations.people import roster, staff
from labhour_console.operations.records import ledger as records
from labhour_console.operations.records.timeline import timeline
from labhour_console.operations.room import board, rescue
from labhour_console.operations.work import exercises, grades, marking
from labhour_console.operations.work import submissions as work
from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_core.inputs.redaction import without_keys
from labhour_store.keys import digest, key
from labhour_store.records import backup
from labhour_store.scripts import CONSTANTS
from tests.console.browser import KEY, Browser
from tests.store.calls import refusal_of


@pytest.fixture
def ta(course, cast, sections, signed_in):
    cast.exercise(live="volunteers")
    return signed_in(staff.add_staff(course, id="tam", name="Tam Test", role="ta", sections=["mon"]).key)


HELP = [
    (rescue.top_up, {"exercise": "ex", "turns": 1, "reason": "why"}),
    (rescue.free, {"reason": "why"}),
    (rescue.volunteer, {"exercise": "ex", "reason": "why"}),
    (exercises.extend, {"exercise": "ex", "minutes": 5}),
    (marking.override, {"exercise": "ex", "score": 0.5, "reason": "why"}),
    (marking.comment, {"exercise": "ex", "text": "Well done."}),
]
LOOKS = [(timeline, {}), (board.student, {}), (grades.student_submissions, {"exercise": "ex"})]


def test_a_ta_helps_their_own_sections_under_their_own_id_and_no_one_else(ta, cast):
    before = cast.events("instructor")
    for operation, arguments in HELP + LOOKS:
        for student in ("thu1", "none", "nobody"):
            assert refusal_of(operation, ta, student=student, **arguments) == "other_section"
    assert refusal_of(records.ledger_lines, ta, "thu1", None) == "other_section"
    assert refusal_of(records.ledger_lines, ta, None, "ex") == "instructor_only"
    assert cast.events("instructor") == before
    for operation, arguments in HELP + LOOKS:
        operation(ta, student="both", **arguments)
    assert [event["by"] for event in cast.events("instructor")[len(before) :]] == ["tam"] * len(HELP)
    assert "Well done." in "".join(records.ledger_lines(ta, "both", None))


def test_what_no_argument_names_is_held_to_a_tas_sections_too(course, ta):
    exercises.extend(course, exercise="ex", student="thu1", minutes=5)
    exercises.pair(course, exercise="ex", students=["thu1", "none"])
    own = ["mon1", "mon2", "both"]
    assert [one.id for one in roster.list_students(ta)] == own
    assert [one.id for one in board.watch(ta).students] == own
    assert [one.id for one in grades.grades(ta).students] == own
    assert re.findall(r"(?m)^\w+", grades.export_grades(ta).csv) == ["id", *own]
    shown = exercises.show_exercise(ta, exercise="ex")
    assert (shown.extensions, shown.teams, ta.sections()) == ([], [], ["Mon"])
    assert refusal_of(board.watch, ta, section="Thu") == "unknown_section"
    assert refusal_of(marking.import_marks, ta, b"id,comment\nthu1,Hello", exercise="ex") == "invalid_marks"


def test_a_ta_reads_the_work_that_counts_for_their_students(course, ta):
    submission = course.store.attempts.submit("ex", "thu1", b"zip")
    assert refusal_of(work.packet, ta, submission) == "unknown_submission"
    exercises.pair(course, exercise="ex", students=["thu1", "mon1"])
    assert work.packet(ta, submission) == b"zip"
    assert exercises.list_teams(ta, exercise="ex") == [["thu1", "mon1"]]


def test_a_student_who_shares_an_id_with_staff_gains_nothing(course, sections, signed_in):
    staff.add_staff(course, id="mon1", name="Also Staff", role="instructor")
    student = signed_in("mon1")
    assert refusal_of(staff.list_staff, student) == "instructor_only"
    assert work.status(student, "localhost").staff is None
    assert not student.may_read(["mon2"]) and student.students() == []


def test_a_principal_of_no_known_role_and_no_principal_get_nothing(course, sections):
    assert refusal_of(roster.list_students, course.seen_by(None)) == "invalid_key"
    odd = course.seen_by(Principal("mon1", "observer", every_section=True))
    assert refusal_of(work.status, odd, "localhost") == "instructor_only"
    assert not odd.may_read(["mon1"])


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"id": "tam"}, "duplicate_id"),
        ({"id": "Instructor"}, "duplicate_id"),
        ({"id": "labhour"}, "duplicate_id"),
        ({"role": "student"}, "invalid_request"),
        ({"name": " "}, "invalid_request"),
        ({"sections": ["Fri"]}, "unknown_section"),
        ({"role": "instructor", "sections": ["Mon"]}, "invalid_request"),
    ],
)
def test_a_bad_addition_changes_nothing(course, ta, given, code):
    before = staff.list_staff(course)
    assert refusal_of(staff.add_staff, course, **{"id": "new", "name": "New", "role": "ta"} | given) == code
    assert staff.list_staff(course) == before


def test_the_staff_has_a_limit_that_spares_those_who_come_back(course, ta, monkeypatch):
    monkeypatch.setattr("labhour_store.people.staff.STAFF_MEMBERS", 1)
    staff.revoke_staff(course, id="tam")
    assert refusal_of(staff.add_staff, course, id="new", name="New", role="ta") == "too_many_staff"
    staff.add_staff(course, id="tam", name="Tam Test", role="ta")


def test_a_change_applies_at_once_and_a_revoked_key_never_comes_back(course, console, sections, cast):
    old = staff.add_staff(course, id="tam", name="Tam Test", role="instructor").key
    browser = Browser(console(), old)
    assert browser.get("/staff").status_code == 200
    staff.set_staff(course, id="tam", role="ta", sections=["Thu"], reason="moved")
    assert [browser.get(path).status_code for path in ("/staff", "/student?id=thu1")] == [403, 200]
    staff.revoke_staff(course, id="tam")
    staff.set_staff(course, id="tam", role="ta")
    assert refusal_of(principal_of_staff, course, "tam") == "invalid_key"
    new = staff.add_staff(course, id="tam", name="Tam Test", role="ta").key
    assert browser.get("/room").status_code == 303
    assert Browser(console(), old).signing_in.status_code == 401
    assert principal_of_staff(course, "tam") == Principal("tam", "ta", digest(new), every_section=True)
    assert refusal_of(staff.revoke_staff, course, id="nobody") == "unknown_staff"
    assert [
        (one["action"], one["staff"], one["role"], one["sections"], one["reason"])
        for one in cast.events("instructor")
        if "staff" in one
    ][:3] == [
        ("staff_add", "tam", "instructor", [], ""),
        ("staff_set", "tam", "ta", ["Thu"], "moved"),
        ("staff_revoke", "tam", "ta", ["Thu"], ""),
    ]


def test_a_student_can_be_vouched_for_only_while_they_have_a_key(course, cast):
    student_key = cast.student()
    assert principal_of_student(course, "student") == Principal("student", "student", digest(student_key))
    roster.revoke(course, student="student")
    assert refusal_of(principal_of_student, course, "student") == "invalid_key"


def test_staff_and_marks_survive_a_backup_which_holds_no_key_and_no_login(course, console, signed_in):
    added = staff.add_staff(course, id="tam", name="Tam Test", role="ta")
    browser = Browser(console(), added.key)
    marking.comment(course, exercise="ex", student="student", text=f"Not {added.key}")
    assert without_keys(added.key) == "[key]"
    file = b"".join(backup.dump(course.store))
    records.purge(course, confirm="purge")
    with pytest.raises(Refusal):
        signed_in(added.key)
    backup.restore(course.store, io.BytesIO(file))
    assert grades.grades(signed_in(added.key)).students[0].cells["ex"].comment == "Not [key]"
    assert browser.get("/room").status_code == 303
    assert records.audit(course).ok


@pytest.mark.parametrize(
    ("family", "field", "old", "new"),
    [
        (("staff",), "tam", '"ta"', '"instructor"'),
        (("overrides", "ex"), "mon1", "0.5", "0.9"),
        (("comments", "ex"), "mon1", "Poor", "Fine"),
    ],
)
def test_the_audit_finds_a_mark_or_a_role_that_the_ledger_does_not_have(course, ta, family, field, old, new):
    marking.import_marks(ta, b"id,score,comment\nmon1,0.5,Poor\nmon2,none,none", exercise="ex", reason="why")
    staff.add_staff(course, id="gone", name="Gone Test", role="ta")
    staff.revoke_staff(course, id="gone")
    assert records.audit(course).ok
    redis = course.store.db.redis
    redis.hset(key(*family), field, redis.hget(key(*family), field).replace(old, new))
    assert len(records.audit(course).mismatches) == 1


def copy_of(browser, app):
    cookie, client = browser.client.get_cookie("labhour_8000"), app.test_client()
    client.set_cookie(cookie.key, cookie.value)
    return client


@pytest.mark.parametrize("who", ["owner", "ta", "student"])
@pytest.mark.parametrize("then", ["sign_out", "sign_in"])
def test_leaving_ends_that_browsers_login_on_the_server_and_no_other(course, console, cast, who, then):
    added = staff.add_staff(course, id="tam", name="Tam Test", role="ta")
    own, page = {"owner": (KEY, "/room"), "ta": (added.key, "/room"), "student": (cast.student(), "/work")}[
        who
    ]
    app = console()
    browser, phone = Browser(app, own), Browser(app, own)
    copy = copy_of(browser, app)
    assert copy.get(page).status_code == 200
    browser.post("/sign-in", do=then, key=cast.student("next"))
    assert [copy.get(path).headers.get("Location") for path in (page, "/doctor")] == ["/sign-in"] * 2
    assert phone.get(page).status_code == 200


def test_a_key_keeps_its_newest_logins_for_a_while(store, monkeypatch):
    first = store.logins.begin("digest")
    store.db.redis.zincrby(key("logins", "digest"), -1000, digest(first))
    rest = [store.logins.begin("digest") for _ in range(CONSTANTS["LOGINS_PER_KEY"] - 1)]
    assert store.logins.holds("digest", first) and not store.logins.holds("another", first)
    rest.append(store.logins.begin("digest"))
    assert not store.logins.holds("digest", first) and all(store.logins.holds("digest", one) for one in rest)
    later = store.db.now() + CONSTANTS["LOGIN_SECONDS"] * 1000
    for shift, holds in [(-3_600_000, True), (0, False)]:
        monkeypatch.setattr(store.db, "now", lambda: later + shift)  # noqa: B023
        assert store.logins.holds("digest", rest[-1]) == holds


def test_signing_in_and_out_works_when_redis_is_full(console, store, cast):
    app, student_key = console(), cast.student()
    store.db.redis.config_set("maxmemory", 1)
    browser = Browser(app, student_key)
    copy = copy_of(browser, app)
    assert copy.get("/work").status_code == 200
    browser.post("/sign-in", do="sign_out")
    assert copy.get("/work").status_code == 303


def test_a_login_made_without_the_store_is_worth_nothing_once_it_is_back(console, tmp_path, cast):
    away = console(redis_url=f"unix://{tmp_path}/none")
    assert copy_of(Browser(away, KEY), console()).get("/doctor").status_code == 303
    assert copy_of(Browser(console(), cast.student()), away).get("/doctor").status_code == 503


def test_the_staff_are_listed_by_id(course):
    for one in ("zed", "abe", "moe"):
        staff.add_staff(course, id=one, name="Tam Test", role="ta")
    assert [one.id for one in staff.list_staff(course)] == ["abe", "moe", "zed"]


@pytest.mark.parametrize(
    ("role", "audience", "code", "words"),
    [
        ("instructor", "student", "student_only", "signed in with the instructor's"),
        ("ta", "student", "student_only", "signed in with a TA's"),
        ("student", "staff", "instructor_only", "signed in with a student's"),
        ("ta", "instructor", "instructor_only", "signed in as a TA"),
        ("ta", "staff of every section", "instructor_only", "a TA for only some"),
    ],
)
def test_a_refusal_for_the_wrong_role_is_a_403_that_names_the_cause(role, audience, code, words):
    with pytest.raises(Refusal, match=words) as caught:
        Principal("someone", role).require(audience)
    assert (caught.value.code, caught.value.status) == (code, 403)


def test_the_api_asks_for_an_operations_role_before_it_reads_the_body(console, cast):
    def status(api_key):
        headers = {"Authorization": f"Bearer {api_key}"}
        return client.post("/api/instructor/add_staff", data="not JSON", headers=headers).status_code

    client = console().test_client()
    assert (status(cast.student()), status(KEY)) == (403, 400)
