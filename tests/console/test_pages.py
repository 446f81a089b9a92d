"""What the pages do with bad input and hard times. tests/pages has the paths that people take."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import pytest

from labhour_console.pages import charts
from labhour_console.pages.shells import shell_lines
from labhour_core.labs.catalog import BUILT_IN
from labhour_core.labs.lab import Block
from labhour_core.limits import ROSTER_BYTES
from labhour_store.people.students import Student
from tests.console.browser import KEY, Browser
from tests.helpers import free_ports

FORMS = {
    "/roster": "import_roster add_student",
    "/exercises": "open_exercise set_timezone",
    "/exercises/ex/settings": "set_policy set_closing set_section_times extend pair",
    "/room": "pause fixture_only",
    "/student?id=student": "top_up volunteer override comment",
    "/gradebook": "preview_regrade undo_regrade import_marks",
    "/staff": "add_staff set_staff revoke_staff",
}
FIELDS = "id name email lab closes_at live class_tokens student minutes first on turns score exercise reason"


def test_the_cookie_is_kept_from_scripts_and_other_sites_and_from_plain_http_under_tls(console):
    plain, under_tls = (
        Browser(console(public_console_url=url), KEY).signing_in.headers["Set-Cookie"]
        for url in (None, "https://lab.example.edu")
    )
    assert "HttpOnly" in plain and "SameSite=Lax" in plain and "Secure" not in plain
    assert "Secure" in under_tls


@pytest.mark.parametrize("path", ["/sign-in", "/roster", "/board/live", "/no-such-page"])
def test_every_page_has_a_strict_policy_and_is_not_cached(instructor, path):
    reply = instructor.get(path)
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert (reply.mimetype, reply.headers["Cache-Control"]) == ("text/html", "no-store")


def test_a_kept_rehearsal_stays_out_of_the_classs_figures(instructor, cast):
    cast.student("simulated.1")
    cast.exercise("simulated.ex")
    assert "1 enrolled, 0 connected, and 1 simulated" in instructor.get("/roster").text
    cells = re.findall(
        r'class="cell" href="/student\?id=(.+?)&amp;exercise=(.+?)"', instructor.get("/gradebook").text
    )
    assert cells == [("student", "ex"), ("simulated.1", "simulated.ex")]


def test_a_login_outlives_a_restart_but_not_the_instructors_key(console, instructor):
    cookie = instructor.client.get_cookie("labhour_8000")
    for key, status in [(KEY, 200), (KEY + "-changed", 303)]:
        client = console(key=key).test_client()
        client.set_cookie(cookie.key, cookie.value)
        assert client.get("/roster").status_code == status


def test_a_form_without_this_browsers_token_changes_nothing(console, instructor, store):
    page = Browser(console(), KEY).get("/room").text
    for token in ("", re.search(r'name="csrf_token" value="(.+?)"', page)[1]):
        reply = instructor.post("/room", do="pause", on="true", reason="my reason", csrf_token=token)
        assert reply.status_code == 400 and "stale_form" in reply.text and 'value="my reason"' in reply.text
    assert not store.room.switches().paused


@pytest.mark.parametrize("text", ["", "\x00<b>", "9" * 5000, "-1", "nan"])
def test_nonsense_in_any_form_is_refused_and_changes_nothing(instructor, store, text):
    before = list(store.ledger.events())
    for path, actions in FORMS.items():
        for action in actions.split():
            if (action, text) in [("set_timezone", ""), ("set_closing", "")]:
                continue  # where empty has a meaning
            sent = dict.fromkeys(FIELDS.split(), text) | {"email": "\x00"}
            reply = instructor.post(path, do=action, **sent)
            assert reply.status_code in (400, 404, 413), action
            assert reply.text.count('role="alert" tabindex') == 1, action
    assert list(store.ledger.events()) == before


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/student", 404),
        ("/student?id=student&exercise=gone", 404),
        ("/exercises/gone", 404),
        ("/board?exercise=gone", 404),
        ("/submissions/%00", 404),
        ("/gradebook/export?format=pdf", 400),
        ("/room?page=x", 200),
        ("/room?page=" + "9" * 30, 200),
    ],
)
def test_a_mistyped_address_gets_a_page(instructor, path, status):
    reply = instructor.get(path)
    assert (reply.status_code, reply.mimetype) == (status, "text/html")


def test_an_upload_that_is_too_large_or_damaged_is_refused(console, instructor, cast):
    reply = instructor.client.post("/roster", data=bytes(2 * ROSTER_BYTES))
    assert reply.status_code == 413 and "The most is 2 MiB" in reply.text
    student = Browser(console(), cast.student())
    for name in ("packet.zip", "../card.json"):
        reply = student.post("/work/ex", do="submit", files=(io.BytesIO(b"PK"), name))
        assert reply.status_code == 400 and "invalid_packet" in reply.text
    for text in ("NaN", '"\\ud800"', "[" * 5000, "1" * 20_000, "[]"):
        reply = student.post("/work/ex", do="envelope", open="", envelope=text)
        assert reply.status_code in (400, 413, 422) and text in unescape(reply.text)
    assert cast.events("submission") == cast.events("session") == []


def test_every_page_shows_for_an_empty_class_and_for_a_lab_that_is_gone(console, instructor, store, cast):
    submission = store.attempts.submit("ex", "student", b"zip")
    store.exercises.save(replace(store.exercises.get("ex"), lab="gone"), "set")
    everywhere = ["/exercises", "/roster", "/room", "/board", "/gradebook", "/gradebook/export"]
    for path in [*everywhere, "/exercises/ex", "/student?id=student", f"/submissions/{submission}"]:
        assert instructor.get(path).status_code == 200, path
    assert "No lab is named" in Browser(console(), cast.student()).get("/work/ex").text
    store.db.redis.flushall()
    instructor = Browser(console(), KEY)
    assert [instructor.get(path).status_code for path in everywhere] == [200] * len(everywhere)
    cast.student("alone")
    assert "No exercise has been opened" in instructor.get("/student?id=alone").text


def test_without_redis_pages_say_so_and_the_doctor_still_works(console, tmp_path):
    proxy_port, tools_port = free_ports(2)
    app = console(redis_url=f"unix://{tmp_path}/none", proxy_port=proxy_port, tools_port=tools_port)
    browser = Browser(app, KEY)
    reply = browser.get("/room")
    assert reply.status_code == 503 and "store_unavailable" in reply.text
    assert "A check failed" in browser.get("/doctor").text
    reply = browser.post("/sign-in", do="sign_in", key="lh_a-students-key")
    assert reply.status_code == 503 and "store_unavailable" in reply.text


def test_a_handouts_html_and_script_links_stay_text(console, cast, tmp_path):
    lab = shutil.copytree(BUILT_IN / "two-clock", tmp_path / "two-clock")
    (lab / "handout.md").write_text("# Mine\n<script>alert(1)</script>\n\n[link](javascript:alert(2))")
    page = Browser(console(labs=tmp_path), cast.student()).get("/work/ex").text
    assert "<h2>Mine</h2>" in page and "&lt;script&gt;" in page and 'href="javascript' not in page


def test_the_board_reads_no_more_from_a_large_class_with_a_long_ledger(instructor, store, cast):
    def reading(path):
        """How many commands Redis ran, and how many bytes it sent."""
        instructor.get(path)
        store.db.redis.config_resetstat()
        assert instructor.get(path).status_code == 200
        stats = store.db.redis.info("stats")
        return stats["total_commands_processed"], stats["total_net_output_bytes"]

    def grow(students, events):
        store.students.enrol(lambda _: [Student(f"s{number}", "Test") for number in range(students)])
        session = cast.session().session_id
        for _ in range(events):
            store.sessions.record_tool_call(session, "lookup", {}, 200, 1)
        return reading("/board/live"), reading("/room/live")

    (board, room), (later_board, later_room) = grow(60, 10), grow(600, 1000)
    assert (later_board[0], later_room[0]) == (board[0], room[0])
    assert later_board[1] < board[1] + 20


@pytest.mark.parametrize(
    ("minutes", "current", "left_ms"), [(0, ["a"], 600_000), (10, ["b"], 300_000), (14.5, ["b"], 30_000)]
)
def test_the_current_block_follows_the_time(minutes, current, left_ms):
    lesson = [Block(title="a", minutes=10), Block(title="b", minutes=5)]
    now = [block for block in charts.timetable(lesson, minutes * 60_000) if block.current]
    assert ([block.title for block in now], now[0].left_ms) == (current, left_ms)
    assert not any(block.current for block in charts.timetable(lesson, 15 * 60_000))


def test_every_point_of_the_scatter_is_inside_it_and_on_its_clocks_side():
    (fast_x, fast_y, _), (x, y, model_slower) = charts.scatter([(0, 0), (120_000, 3)]).points
    assert 0 < fast_x == fast_y < y < x < 100 and model_slower


def test_lines_to_paste_carry_any_value_as_text():
    value = "it's $(echo no) `echo no` \u2019;"
    lines = shell_lines({"NAME": value})
    assert subprocess.check_output(["bash", "-c", lines["bash"] + '\nprintf %s "$NAME"'], text=True) == value
    assert lines["PowerShell"] == "$env:NAME = 'it''s $(echo no) `echo no` \u2019\u2019;'"
