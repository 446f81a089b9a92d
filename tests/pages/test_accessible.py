"""axe, on each page of a class at work. A phone's width makes the most scroll, and the targets closest."""

from contextlib import closing

from labhour.client import Client
from labhour_core.labs.catalog import Catalog
from labhour_core.labs.packets import pack, read_packet
from tests.pages.browsing import barriers, fits_a_phone, reference

ROSTER = "id,name,section\n001,Zoë Test,Mon\n002,Ada Test,Mon\n003,Cy Test,Thu\n"
PHONE = {"width": 360, "height": 740}


def test_no_page_has_a_barrier(served, visit, operate):
    with closing(Client(served.url, served.key)) as client:
        key = client.upload("roster", ROSTER.encode())[0]["key"]
    operate("open_exercise", lab="two-clock", id="ex", closes_at="2099-03-01 14:30", policy={"points": 20})
    operate("open_exercise", lab="refund-desk", id="desk", policy={"leaderboard": True})
    with closing(Client(served.url, key)) as client:
        submission = client.submit(
            "ex", pack(read_packet(Catalog().get("two-clock"), reference("two-clock")))
        )
        client.wait_for(submission)
        with client.episode("desk", "plain_refund"):
            pass
    [session] = operate("timeline", student="001", exercise="desk")["sessions"]
    tabs = ["", "/runs", "/checks", "/settings", "/copies"]
    staffs = [
        *("/exercises", "/exercises/ex", *(f"/exercises/desk{tab}" for tab in tabs)),
        *(
            "/roster",
            "/room",
            "/board",
            "/gradebook",
            "/spend",
            "/doctor",
            "/staff",
            "/lms",
            "/student?id=001",
        ),
    ]
    students = [
        "/work",
        "/work/ex",
        "/work/desk",
        "/leaderboard/desk",
        f"/submissions/{submission}",
        f"/sessions/{session['session']}",
    ]

    found = {}
    for own, paths in ((served.key, staffs), (key, students)):
        page = visit(own, viewport=PHONE)
        for path in paths:
            assert page.goto(path).ok and fits_a_phone(page), path
            found[path] = barriers(page)
    assert {path: each for path, each in found.items() if each} == {}

    page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert "label" in dict(barriers(page)), "axe sees a fault that is there"
