"""The instructor's whole path, in a browser."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect

from labhour.client import Client
from labhour_core.labs.catalog import Catalog
from labhour_core.labs.packets import pack, read_packet
from tests.deploy.classes import open_session
from tests.helpers import eventually
from tests.pages.browsing import fits_a_phone, follow, reference, row, saved, send, slip_keys
from tests.proxy.rig import Hold

ROSTER = "Fall roster;;\nID;Name;Email\n001;Ada Test;ada@example.edu\n002;Zoë Test;zoe@example.edu\n"
NAMES = {"001": "Ada Test", "002": "Bo Test", "003": "Cy Test", "004": "Di Test"}


@pytest.fixture
def keys(operate):
    return {id: operate("add_student", id=id, name=name)["key"] for id, name in NAMES.items()}


def works(served, key):
    headers = {"Authorization": f"Bearer {key}", "User-Agent": "a test"}
    return requests.get(f"{served.url}/api/status", headers=headers).ok


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_from_a_roster_to_slips_and_a_mail_merge(served, visit, tmp_path):
    page, file = visit(served.key), tmp_path / "roster.csv"
    follow(page, "Import the roster")
    file.write_text(ROSTER + "001;Ada Again;\n")
    send(page, "Import", {"Roster file": file})
    expect(page.get_by_role("alert").first).to_contain_text("Row 5 repeats the id 001 of row 3")
    follow(page, "Choose another file")
    expect(page.get_by_text("No one is enrolled yet")).to_be_visible()

    file.write_text(ROSTER)
    send(page, "Import", {"Roster file": file})
    ada, zoe = slip_keys(page)
    merge = [(one["name"], one["key"], one["url"]) for one in rows_of(saved(page, "Save CSV for mail merge"))]
    assert merge == [("Ada Test", ada, served.url), ("Zoë Test", zoe, served.url)]
    expect(page.get_by_text("works only on this machine")).to_be_visible()
    assert fits_a_phone(page)
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.get_by_text(ada)).to_be_visible()
    page.emulate_media(media="screen")

    follow(page, "Roster")
    send(page, "Import", {"Roster file": file})
    expect(page.get_by_role("status")).to_contain_text("All 2 keep their keys")
    send(page, "Add student", {"Name": "Late Test", "Id": "001"})
    send(page, "Add student", {"Id": "003"})  # the name was kept
    expect(page.locator(".slips")).to_contain_text("Late Test")

    assert works(served, ada)
    follow(page, "Roster")
    send(page, "Reissue for all who haven't connected")
    new_zoe, _ = slip_keys(page)
    page.reload()  # which must not reissue once more
    expect(row(page, "Zoë Test")).to_contain_text("not connected")
    assert [works(served, key) for key in (ada, zoe, new_zoe)] == [True, False, True]

    follow(page, "Ada Test")
    send(page, "Revoke the key")
    assert not works(served, ada)
    send(page, "Reissue the key")
    assert works(served, *slip_keys(page))


def test_opening_an_exercise_and_changing_it(served, visit, operate, keys):
    page = visit(served.key)
    send(page, "Set time zone", {"Time zone": "asia/tokyo"})
    send(
        page,
        "Open",
        {"Lab": "dual-run", "Exercise id": "lab-1", "Closing time (optional)": "0027-03-01T14:30"},
    )
    expect(page.get_by_role("alert").first).to_contain_text("is not a time")
    send(page, "Open", {"Closing time (optional)": "2099-03-01T14:30"})
    before = operate("show_exercise", exercise="lab-1")
    assert (before["lab"], before["closes_at"]) == ("dual-run", "2099-03-01T14:30:00+09:00")

    page.get_by_text("More settings").click()
    send(
        page, "Save policy", {"Live model": "all", "Class tokens": "1,000,000", "Allowance of turns": "lots"}
    )
    expect(page.get_by_role("alert").first).to_contain_text("allowance.turns")
    page.get_by_role("group", name="max_turns").get_by_label("Greatest").fill("9")
    send(page, "Save policy", {"Allowance of turns": "5"})
    send(page, "Extend", {"Student": "002", "Minutes past the closing time": "45"})
    expect(page.locator("#extensions")).to_contain_text("Bo Test +45 min, until Sun 01 Mar, 15:15")
    send(page, "Form pair", {"Student": "001", "Partner": "004"})
    send(page, "Pair all who are alone")
    expect(page.locator("#pairs li")).to_have_text(["Ada Test + Di Test", "Bo Test + Cy Test"])
    send(page, "Save the times", {"Closing time": ""})
    send(page, "Restart the timer")
    assert fits_a_phone(page)
    send(page, "Close the exercise")
    after = operate("show_exercise", exercise="lab-1")
    assert (after["open"], after["closes_at"]) == (False, None)
    assert after["policy"] == before["policy"] | {
        "live": "all",
        "class_tokens": 1_000_000,
        "allowance": before["policy"]["allowance"] | {"turns": 5},
        "bands": before["policy"]["bands"] | {"max_turns": [1, 9]},
    }
    send(page, "Open it again")
    assert operate("show_exercise", exercise="lab-1")["open"]

    follow(page, "Doctor")
    expect(page.get_by_text("The class is ready.")).to_be_visible()
    expect(row(page, "upstream")).to_contain_text("ok")


def test_the_board_and_the_room_follow_the_class_without_a_reload(served, visit, operate, keys, upstream):
    operate("open_exercise", lab="two-clock", id="ex", policy={"live": "all"})
    room = visit(served.key)
    follow(room, "Room")
    room.get_by_role("link", name="Di Test").focus()
    board = room.context.new_page()
    board.goto("/board")
    expect(board.locator("[aria-current=step]")).to_contain_text("Framing")
    expect(board.locator("#join")).to_contain_text(served.url)
    started = board.get_by_role("timer").inner_text()

    upstream.script = hold = Hold()
    ada, bo = (open_session(served, keys[id], "ex") for id in ("001", "002"))
    with pytest.raises(requests.HTTPError):
        open_session(served, keys["003"], "ex", max_turns=999)
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(ada.call, "live")
            expect(row(room, "Ada Test")).to_contain_text("in flight")
            pool.submit(bo.call, "live")
            expect(row(room, "Bo Test")).to_contain_text("waiting")
            expect(board.locator("#slots")).to_contain_text("1 of 1")
            expect(board.locator("#queue dd")).to_have_text("1")
        finally:
            hold.release()
    expect(row(room, "Cy Test")).to_contain_text("max_turns_outside_class_band")
    expect(row(room, "Di Test")).to_contain_text("not connected")
    expect(room.locator("#spend dd")).to_contain_text(re.compile("^36 "))
    expect(row(room, "Ada Test").get_by_role("cell").nth(5)).to_have_text("59")
    expect(room.get_by_role("link", name="Di Test")).to_be_focused()

    session_id = next(event["session"] for event in operate("timeline", student="001")["sessions"])
    lookup = {"sku": "WID-2044", "warehouse": "east"}
    requests.post(f"{served.tools_url}/s/{session_id}/inventory/lookup", json=lookup).raise_for_status()
    expect(board.locator("#clocks circle")).to_have_count(1)
    expect(board.locator("#codes li")).to_have_text(["max_turns_outside_class_band 1"])
    expect(board.locator("#connected")).to_contain_text("3 of 4")
    expect(board.get_by_role("timer")).not_to_have_text(started)
    assert "Test" not in board.content()
    assert board.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert fits_a_phone(board) and fits_a_phone(room)
    room.set_viewport_size({"width": 360, "height": 740})
    code = room.evaluate("document.querySelector('#seats code').getBoundingClientRect().toJSON()")
    assert code["right"] <= 360 and code["height"] < 30, "on a phone, a code is in sight and on one line"

    follow(room, "Ada Test")
    expect(room.locator("#timeline details li")).to_have_text(
        [re.compile("mock upstream"), re.compile("WID-2044")]
    )
    assert fits_a_phone(room)

    board.context.set_offline(True)
    expect(board.get_by_text("this page is out of date")).to_be_visible()
    board.context.set_offline(False)
    expect(board.get_by_text("this page is out of date")).to_be_hidden()


def test_each_rescue_takes_effect_and_is_logged_with_its_reason(served, visit, operate, keys, upstream):
    operate(
        "open_exercise", lab="two-clock", id="ex", policy={"live": "volunteers", "allowance": {"turns": 0}}
    )
    page, ada = visit(served.key), open_session(served, keys["001"], "ex")

    def refusal():
        return ada.call("live").json()["error"]["code"]

    page.goto("/student?id=001")
    assert refusal() == "live_not_allowed"
    send(page, "Name as volunteer", {"Reason": "demo"})
    assert refusal() == "allowance_exhausted"
    send(page, "Top up", {"More turns": "3", "Reason": "ran out"})
    upstream.script = hold = Hold()
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(ada.call, "live")
            follow(page, "Room")
            expect(row(page, "Ada Test")).to_contain_text("in flight")
            follow(page, "Ada Test")
            send(page, "Free the slot", {"Reason": "hung"})
            expect(page.get_by_role("status")).to_have_text("Calls ended: 1.")
        finally:
            hold.release()

    follow(page, "Room")
    send(page, "Pause the room", {"Reason": "eyes up"})
    assert refusal() == "class_paused"
    send(page, "Resume the room", {"Reason": "go on"})
    send(page, "Switch everyone to the fixture", {"Reason": "outage"})
    assert "scripted fixture model" in ada.call("live").text
    logged = [(event["action"], event["reason"]) for event in served.ledger() if event.get("reason")]
    assert logged == [
        ("volunteer", "demo"),
        ("top_up", "ran out"),
        ("free", "hung"),
        ("paused", "eyes up"),
        ("paused", "go on"),
        ("fixture_only", "outage"),
    ]


def test_reading_overriding_and_exporting_real_verdicts(served, visit, operate, keys):
    operate("open_exercise", lab="tryout-plate", id="ex")
    good = read_packet(Catalog().get("tryout-plate"), reference("tryout-plate"))

    def hand_in(student, files):
        client = Client(served.url, keys[student])
        client.wait_for(client.submit("ex", pack(files)))
        client.close()

    hand_in("001", good)
    hand_in("002", good | {"run/diff.patch": good["broken/secret/diff.patch"]})
    hand_in("002", good | {"run/diff.patch": good["run/diff.patch"].replace(b"end < start", b"end <= start")})
    hand_in("003", good)
    hand_in("003", {name: data for name, data in good.items() if name != "run/report.json"})
    page = visit(served.key)
    follow(page, "Gradebook")
    expect(row(page, "Ada Test").get_by_role("cell")).to_have_text(re.compile(r"1\s*pass\s*witnessed"))
    failures = page.locator("#failures p").all_inner_texts()
    assert sorted(failures) == ["packet 1", "plate 1", "sandbox 1"]
    assert fits_a_phone(page)

    row(page, "Bo Test").locator(".cell").click()
    send(page, "Override", {"Score": "5", "Reason": "half of it works"})
    expect(page.get_by_role("alert").first).to_contain_text("score")
    send(page, "Override", {"Score": "0,5"})
    expect(page.locator("#grade")).to_contain_text("Overridden because: half of it works")
    page.locator("#grade li a").first.click()
    expect(page.locator("#verdict")).to_contain_text("hidden_cases_failed")
    page.get_by_role("link", name="diff.patch").last.click()
    expect(page.locator("#packet .t-gi").filter(has_text="end <= start")).to_be_visible()
    assert fits_a_phone(page)

    operate("set_exercise", exercise="ex", closes_at="2020-01-01 12:00")
    follow(page, "Gradebook")
    expect(row(page, "Cy Test")).to_contain_text("late")
    late = rows_of(saved(page, "Export CSV"))
    assert [(one["ex"], one["ex late"]) for one in late] == [
        ("", "yes"),
        ("0.5", "yes"),
        ("", "yes"),
        ("", ""),
    ]
    operate("set_exercise", exercise="ex", closes_at="never")
    for link, layout in [
        ("Export CSV", "csv"),
        ("Export for Canvas", "canvas"),
        ("Export points for Moodle", "moodle"),
    ]:
        file = saved(page, link)
        assert [one["ex"] for one in rows_of(file)][-4:] == ["1", "0.5", "1", ""]
        assert file.read_text() == operate("export_grades", format=layout, percent=False)["csv"]
    assert [one["ex"] for one in rows_of(saved(page, "Export for Moodle"))] == ["100", "50", "100", ""]

    send(page, "Show what would change")
    expect(page.locator("#preview")).to_contain_text("Tried: 5. Verdicts that would change:")
    send(page, "Grade every submission again")
    assert [event["submissions"] for event in served.ledger() if event.get("action") == "regrade"] == [5]
    eventually(lambda: operate("regrade_report", exercise="ex", since=2**50)["regraded"] == 5)
