"""Users' text stays text. The `visit` fixture fails a test in which a script ran, or tried to."""

import csv
import json

from playwright.sync_api import expect

from tests.deploy.classes import open_session
from tests.helpers import envelope
from tests.pages.browsing import follow, saved, send, slip_keys

MARKUP = "\"'></textarea></title><script>alert(1)</script><img class=planted src=x onerror=alert(2)>{{7*7}}"
FORMULA = "=SUM(A1)"
ODD_ID = "../a/b?c=d&e#f %41<i>"


def shows_as_text(page):
    assert page.locator(".planted, script:not([src])").count() == 0
    return "<script>alert(1)</script>" in page.locator("main").text_content()


def test_names_ids_reasons_replies_and_packets_are_inert(served, visit, operate, upstream, tmp_path):
    operate("open_exercise", lab="session-envelope", id="ex", policy={"live": "all"})
    roster = tmp_path / "roster.csv"
    with roster.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "name"), (ODD_ID, MARKUP), ("2", FORMULA), ("3", "Flip \u202eTest")]
        )
    page = visit(served.key)
    follow(page, "Roster")
    send(page, "Import", {"Roster file": roster})
    assert shows_as_text(page)
    assert "\u202e" not in page.content()
    assert f"2,'{FORMULA}," in saved(page, "Save CSV for mail merge").read_text()
    key = slip_keys(page)[0]
    operate("pair", exercise="ex", students=[ODD_ID, "2"])

    student = visit(key)
    assert shows_as_text(student)
    student.goto("/work/ex")
    typed = json.dumps(envelope(MARKUP, max_turns="<script>alert(1)</script>"))
    send(student, "Open a session", {"Envelope, as JSON": typed})
    assert shows_as_text(student)
    expect(student.get_by_label("Envelope")).to_have_value(typed)
    (tmp_path / "note.txt").write_text(MARKUP)
    (tmp_path / "pass_envelope.json").write_text(typed)
    send(student, "Submit", {"A zip, or the files": [tmp_path / "note.txt", tmp_path / "pass_envelope.json"]})
    expect(student.locator("#verdict")).to_contain_text("<script>alert(1)</script>")
    assert shows_as_text(student)
    upstream.script = lambda exchange: exchange.answer([MARKUP], [(MARKUP, {MARKUP: MARKUP})])
    assert open_session(served, key, "ex").call("live").ok

    for path in (
        "/roster",
        "/exercises/ex",
        "/exercises/ex/settings",
        "/exercises/ex/runs",
        "/gradebook",
        student.url,
        "/room",
    ):
        page.goto(path)
        assert shows_as_text(page), path
    operate("pause", reason="to have the room drawn again")
    expect(page.get_by_text("The room is paused.")).to_be_visible()
    assert shows_as_text(page)
    follow(page, MARKUP)
    expect(page.get_by_role("heading", level=1)).to_contain_text(ODD_ID)
    send(page, "Override", {"Score": MARKUP, "Reason": MARKUP})
    send(page, "Override", {"Score": "1"})
    expect(page.locator("#grade")).to_contain_text(MARKUP)
    expect(page.locator("#timeline .call")).to_contain_text(MARKUP)
    assert shows_as_text(page)

    follow(page, "Gradebook")
    for link in ("Export CSV", "Export for Canvas", "Export for Moodle"):
        cells = [cell for row in csv.reader(saved(page, link).read_text().splitlines()) for cell in row]
        assert f"'{FORMULA}" in cells and FORMULA not in cells
    page.goto("/board")
    assert not shows_as_text(page)
    assert "\u202e" not in served.labhour("grades", "list").stdout
