"""Why staff did something is for staff alone."""

import io
import zipfile

from labhour_console.operations.people import personal, roster
from labhour_console.operations.room import rescue
from labhour_console.operations.work import exercises, marking, regrading
from tests.console.browser import Browser

WHY = "suspected of copying"


def test_no_page_route_or_export_shows_a_student_a_reason(course, cast, console, store):
    app, who = console(), {"exercise": "ex", "student": "student", "reason": WHY}
    cast.student("partner")
    [slip] = roster.reissue(course, students=["student"], reason=WHY)
    cast.keys["student"] = slip.key
    session = cast.session("student", "ex").session_id
    submission = store.attempts.submit("ex", "student", b"zip")
    cast.grade("student", "pass")
    marking.override(course, score=0.5, **who)
    rescue.top_up(course, turns=1, **who)
    rescue.free(course, student="student", reason=WHY)
    exercises.extend(course, minutes=5, **who)
    exercises.pair(course, exercise="ex", students=["student", "partner"], reason=WHY)
    exercises.set_exercise(course, exercise="ex", policy={"points": 5}, reason=WHY)
    regrading.regrade(course, **who)
    rescue.fixture_only(course, reason=WHY)
    rescue.pause(course, reason=WHY)

    browser, values = Browser(app, slip.key), {"exercise": "ex", "session": session, "submission": submission}
    addresses, read = app.url_map.bind(""), {}
    for rule in app.url_map.iter_rules():
        if "GET" in rule.methods:
            given = {name: values.get(name.removesuffix("_id"), "student") for name in rule.arguments}
            path = addresses.build(rule.endpoint, given | {"student": "student"}, "GET")
            with browser.get(path, headers={"Authorization": f"Bearer {slip.key}"}) as reply:
                if reply.status_code == 200:
                    read[path.partition("?")[0]] = reply.data
    with zipfile.ZipFile(io.BytesIO(b"".join(personal.export_student(course, student="student")))) as zipped:
        read |= {name: zipped.read(name) for name in zipped.namelist()}

    assert {"/work/ex", "/api/status", f"/api/sessions/{session}/events", "ex/standing.json"} <= read.keys()
    assert b'"action": "override"' in read["ledger.jsonl"]
    assert [name for name, data in read.items() if WHY.encode() in data] == []
