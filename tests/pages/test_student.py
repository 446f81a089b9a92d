"""The student's whole path, in a browser and with nothing installed."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from labhour_core.limits import MIB, PACKET_BYTES
from tests.agents.test_keys import KEY
from tests.gates.kit import write
from tests.helpers import envelope
from tests.pages.browsing import fits_a_phone, follow, reference, saved, send, sign_in

AGENT = """
"$0" agent.py
for fault in off-plate secret no-call; do "$0" agent.py --model fixture:$fault --out broken/$fault; done
"""


@pytest.fixture
def key(operate):
    return operate("add_student", id="001", name="Ada Test")["key"]


def test_from_the_handout_to_a_pass(visit, operate, key, tmp_path):
    operate("open_exercise", lab="tryout-plate", id="ex", policy={"live": "all"})
    page = visit(key)
    follow(page, "Tryout plate")
    expect(page.locator("#handout").get_by_role("heading", name="Hand in")).to_be_visible()
    expect(page.locator("#left")).to_contain_text("60 turns")
    assert fits_a_phone(page)
    with zipfile.ZipFile(saved(page, "Save the starter files")) as starter:
        starter.extractall(tmp_path)
    ready = page.get_by_label("Envelope").input_value()
    assert json.loads(ready) == json.loads((tmp_path / "envelope.json").read_text())

    send(page, "Check it", {"Envelope, as JSON": "{'exercise_id': 'ex'}"})
    expect(page.get_by_role("alert").first).to_contain_text("not valid JSON at line 1, column 2")
    send(page, "Check it", {"Envelope, as JSON": json.dumps(envelope(max_in_flight=2))})
    expect(page.get_by_role("status")).to_contain_text("max_in_flight_must_be_one")
    assert operate("timeline", student="001")["other_events"] == []
    send(page, "Open a session")
    expect(page.get_by_role("alert").first).to_contain_text("max_in_flight is 2; it must be the integer 1")
    send(page, "Check it", {"Envelope, as JSON": ready})
    expect(page.get_by_role("status")).to_have_text("This envelope passes.")
    send(page, "Open a session")
    assert fits_a_phone(page)

    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy for bash").click()
    lines = page.evaluate("navigator.clipboard.readText()")
    expect(page.locator("#PowerShell")).to_contain_text("$env:OPENAI_API_KEY = 'lhs_")
    script = f"{lines}\nset -e\n{AGENT}"
    subprocess.run(["bash", "-c", script, sys.executable], cwd=tmp_path, env={"PATH": os.defpath}, check=True)
    [session] = operate("timeline", student="001")["sessions"]
    assert {event["outcome"] for event in session["events"]} == {"ok"}

    follow(page, "Back to ex")
    send(page, "Submit", {"Or your whole folder": tmp_path})
    expect(page.locator("#verdict h2")).to_have_text("Verdict pass")
    expect(page.locator("#verdict")).to_contain_text("witnessed")
    follow(page, "Back to ex")
    expect(page.locator("#verdicts li")).to_contain_text("pass")
    operate("top_up", exercise="ex", student="001", turns=940, reason="more")
    expect(page.locator("#left")).to_contain_text("1,000 turns")


def test_a_fail_has_its_hint_and_field_diff_and_a_partner_sees_it(visit, operate, key, tmp_path):
    operate("open_exercise", lab="tool-receipt", id="ex")
    partner = operate("add_student", id="002", name="Bo Test")["key"]
    operate("pair", exercise="ex", students=["001", "002"])
    folder = shutil.copytree(reference("tool-receipt"), tmp_path / "work")
    live = folder / "turns/live.json"
    live.write_text(live.read_text().replace("Pager duty runbook is stale", "Another title"))
    page = visit(key)
    page.goto("/work/ex")
    zipped = tmp_path / shutil.make_archive(tmp_path / "packet", "zip", tmp_path, "work")
    send(page, "Submit", {"A zip, or the files": zipped})
    finding = page.locator(".findings li").filter(has_text="value_differs:title")
    expect(finding.locator(".removed")).to_contain_text("Pager duty runbook is stale")
    expect(finding.locator(".added")).to_contain_text("Another title")
    expect(finding.locator(".hint")).to_be_visible()

    other = visit(partner)
    other.goto("/work/ex")
    expect(other.locator("#left")).to_contain_text("You work with Ada Test")
    other.locator("#verdicts li a").click()
    expect(other.locator("#verdict h2")).to_have_text("Verdict fail")


def test_a_folder_is_sent_without_its_clutter_and_a_wrong_choice_is_no_submission(
    visit, operate, key, tmp_path
):
    operate("open_exercise", lab="session-envelope", id="lab-hour-03")
    folder = shutil.copytree(reference("session-envelope"), tmp_path / "work")
    (folder / "model.bin").write_bytes(bytes(PACKET_BYTES + MIB))
    (folder / "essay.txt").write_text("Not asked for.")
    page = visit(key)
    follow(page, "Session envelope")
    expect(page.get_by_label("Envelope")).to_be_empty()  # writing it is this lab's lesson
    for file, why in [("essay.txt", "They are: pass_envelope.json"), ("model.bin", "The most is 72 MiB")]:
        send(page, "Submit", {"A zip, or the files": folder / file})
        expect(page.get_by_role("alert").first).to_contain_text(why)
    assert operate("student_submissions", exercise="lab-hour-03", student="001") == []
    send(page, "Submit", {"Or your whole folder": folder})
    expect(page.locator("#verdict h2")).to_have_text("Verdict pass")


def test_a_project_is_sent_without_what_it_ignores_and_never_with_a_key(visit, operate, key, tmp_path):
    operate("open_exercise", lab="tool-loop", id="ex")
    many = {f"data/{number:03}.md": "" for number in range(300)}
    work = {"agent.py": "", 'prompts/é "1".md': "Be brief.", "big.csv": "1\n" * MIB, **many}
    left_out = {"runs/model.bin": bytes(PACKET_BYTES), ".gitignore": "runs/", "py/pyvenv.cfg": ""}
    write(tmp_path / "work", work | left_out | {"key.txt": KEY})
    page = visit(key)
    page.goto("/work/ex")
    send(page, "Submit", {"Or your whole folder": tmp_path / "work"})
    expect(page.get_by_role("alert").first).to_contain_text("key.txt, line 1, holds")
    assert KEY[8:16] not in page.content()
    assert operate("student_submissions", exercise="ex", student="001") == []

    (tmp_path / "work/key.txt").unlink()
    page.get_by_label("Or your whole folder").set_input_files(tmp_path / "work")
    expect(page.locator("#preview")).to_contain_text("Sends 303 files (agent.py, big.csv, 300 in data/,")
    expect(page.locator("#preview")).to_contain_text("Left out, named in .gitignore: runs/")
    send(page, "Submit")
    expect(page.locator(".tree summary").first).to_have_text("data/ 300")
    page.get_by_role("link", name="big.csv").click()
    expect(page.locator("#packet")).to_contain_text("This is only its beginning.")
    with zipfile.ZipFile(saved(page, "Save the packet")) as packet:
        assert packet.namelist() == sorted(work)

    (tmp_path / "work/runs/model.bin").write_bytes(b"")
    page.goto("/work/ex")
    send(
        page,
        "Submit",
        {"A zip, or the files": Path(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "work"))},
    )
    expect(page.get_by_role("status").first).to_contain_text("Left out, named in .gitignore: runs/")
    with zipfile.ZipFile(saved(page, "Save the packet")) as packet:
        assert packet.namelist() == sorted(work)
    expect(page.locator("#verdict h2")).to_contain_text("fail", timeout=120_000)  # The agent is empty.


def test_loose_files_can_be_submitted_without_javascript(visit, operate, key):
    operate("open_exercise", lab="two-clock", id="ex")
    work = reference("two-clock")
    page = visit(key, java_script_enabled=False)
    page.goto("/work/ex")
    send(page, "Submit", {"A zip, or the files": [*work.iterdir(), work.parents[1] / "starter/card.json"]})
    assert sorted(page.locator(".tree a").all_text_contents()) == [
        "card.json",
        "matrix.json",
        "two_clock_ledger.jsonl",
    ]


def test_an_open_page_signs_out_when_its_key_is_replaced(visit, operate, key):
    operate("open_exercise", lab="two-clock", id="ex")
    page = visit(key)
    page.goto("/work/ex")
    assert page.evaluate("document.cookie") == ""
    [slip] = operate("reissue", students=["001"])
    expect(page.get_by_text("Your login has ended")).to_be_visible()
    send(page, "Sign in", {"Your key": key})
    expect(page.get_by_role("alert").first).to_contain_text("revoked or replaced")
    sign_in(page, slip["key"])
    send(page, "Sign out")
    page.goto("/work/ex")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
