"""The instructor's commands do all that the pages do. They run in this process, on a real class."""

import csv
import io
import json
import re
import tomllib
import zipfile
from contextlib import closing

import pytest
import requests

from labhour.client import Client
from labhour.main import main
from labhour_core.labs.packets import pack
from tests.console.marked import BY_HAND
from tests.deploy.classes import Served, open_session


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    labs = tmp_path_factory.mktemp("labs")
    with Served(tmp_path_factory.mktemp("commands"), LABHOUR_LABS=str(labs)) as served:
        served.labs = labs
        yield served


@pytest.fixture
def labhour(running, monkeypatch, capsys, tmp_path):
    """Runs a command on an emptied class, and gives its stdout, or its stderr where it should fail."""
    monkeypatch.setenv("LABHOUR_URL", running.url)
    monkeypatch.setenv("LABHOUR_KEY", running.key)
    monkeypatch.chdir(tmp_path)
    with closing(Client(running.url, running.key)) as client:
        client.operate("purge", confirm="purge")

    def labhour(words, *more, expect=0):
        code, said = main([*words.split(), *more]), capsys.readouterr()
        assert code == expect, said
        return said.err if expect else said.out

    return labhour


@pytest.fixture
def keys(labhour, tmp_path):
    (tmp_path / "roster.csv").write_text("id,name\n1,Ada Test\n2,Bo Test\n3,Cy \x1b[2JTest\n")
    labhour("exercise open two-clock --id ex live=volunteers")
    return {row["id"]: row["key"] for row in json.loads(labhour("roster import roster.csv --json"))}


def test_roster(labhour, running, keys):
    assert "New keys: 0" in labhour("roster import roster.csv")
    slip = labhour("roster add 4 Di --slips --url http://lab.example.edu:8000")
    assert "labhour login http://lab.example.edu:8000 lh_" in slip
    assert "duplicate_id" in labhour("roster add 4 Again", expect=1)
    open_session(running, keys["1"], "ex")
    labhour("roster revoke 2 --reason dropped")
    merge = list(csv.DictReader(labhour("roster reissue --unconnected --csv").splitlines()))
    assert [(row["id"], row["url"]) for row in merge] == [("3", running.url), ("4", running.url)]
    listed = json.loads(labhour("roster list --json"))
    assert [(row["connected"], row["revoked"]) for row in listed[:2]] == [(True, False), (False, True)]
    open_session(running, json.loads(labhour("roster reissue 2 --json"))[0]["key"], "ex")
    assert "\x1b" not in labhour("roster list") + labhour("room show") + labhour("grades list")


def test_exercise(labhour, keys):
    labhour("room timezone Asia/Tokyo")
    labhour(
        "exercise set ex allowance.turns=7 bands.max_turns=[1,9] --restart-timer --closes-at 2099-03-01T14:30"
    )
    assert "15:00:00+09:00" in labhour("exercise extend ex 2 --minutes 30")
    assert labhour("exercise pair ex 1 3") == labhour("exercise pair ex --rest") == "1 + 3\n"
    _, policy, rest = labhour("exercise show ex").split("\n\n")
    assert tomllib.loads(policy) == json.loads(labhour("exercise list --json"))[0]["policy"]
    assert "allowance.turns = 7" in policy and "bands.max_turns = [1, 9]" in policy
    assert rest.splitlines() == ["Extension: 2, 30 minutes", "Pair: 1 + 3"]
    assert "invalid_policy" in labhour("exercise set ex live=sometimes", expect=1)
    assert "is closed" in labhour("exercise close ex")
    assert "is open" in labhour("exercise open two-clock --id ex")


def test_room(labhour, running, keys):
    session = open_session(running, keys["1"], "ex")
    assert session.call().ok
    with pytest.raises(requests.HTTPError):
        open_session(running, keys["2"], "last-week")
    assert "65 turns" in labhour("room top-up ex 1 --turns 5 --reason more")
    labhour("room volunteer ex 1 --reason demo")
    assert "ended: 0" in labhour("room free 1 --reason hung")
    labhour("room pause --reason listen")
    labhour("room fixture-only --reason outage")
    assert session.call().json()["error"]["code"] == "class_paused"
    shown = labhour("room show")
    assert "paused" in shown and "fixture model" in shown and "Stuck: 2. Not connected: 1." in shown
    labhour("room pause --off --reason done")
    assert session.call().ok
    timeline = labhour("room timeline 1")
    assert timeline.count("fixture ok") == 2 and "class_paused x1" in timeline and "top_up: more" in timeline
    assert "exercise_id_mismatch" in labhour("room timeline 2 --exercise ex")


def test_grades(labhour, running, keys):
    with closing(Client(running.url, keys["1"])) as client:
        submission = client.submit("ex", pack({"card.json": b"{}"}))
        client.wait_for(submission)
    listed = labhour("grades list")
    assert "fail, self_reported" in listed and "card 1" in listed and "packet 1" in listed
    assert submission in labhour("grades submissions ex 1")
    assert "file_missing" in labhour(f"grades show {submission} --packet packet.zip")
    with zipfile.ZipFile("packet.zip") as packet:
        assert packet.read("card.json") == b"{}"
    labhour("grades override ex 2 0.5 --reason oral")
    rows = csv.DictReader(labhour("grades export").splitlines())
    assert [(row["ex"], row["ex late"]) for row in rows] == [("0", "no"), ("0.5", ""), ("", "")]
    assert "Points Possible" in labhour("grades export --format canvas")
    assert labhour("grades export --format moodle").startswith("First name,Last name,ID number")
    assert "Regraded: 1. Verdicts changed: 0." in labhour("regrade ex")


def test_staff_sections_and_marks(labhour, keys, tmp_path, monkeypatch):
    (tmp_path / "roster.csv").write_text("id,name,section\n1,Ada Test,Mon\n2,Bo Test,Thu\n")
    labhour("roster import roster.csv")
    labhour("room timezone Asia/Kolkata")
    assert "until you set late.days" in labhour("exercise set ex points=20 late.penalty_per_day=0.1")
    timed = labhour("exercise set ex --section mon --closes-at", "2099-03-02 11:20")
    assert "Mon: opens as the class, closes 2099-03-02T11:20:00+05:30" in timed
    labhour("exercise set ex late.days=2")
    added = json.loads(labhour("staff add tam Tam --role ta --section Mon --json"))
    assert list(added) == ["id", "name", "role", "key"] and "Mon" in labhour("staff list")

    with monkeypatch.context() as signed_in:
        signed_in.setenv("LABHOUR_KEY", added["key"])
        assert "as Tam (tam), a TA." in labhour("status")
        for refused in ("purge --yes", "backup x", "exercise set ex live=all", "staff list"):
            assert "instructor_only" in labhour(refused, expect=1)
        (tmp_path / "marks.csv").write_text("id,points\n1,16\n")
        assert "Nothing was saved" in labhour("grades import marks.csv --exercise ex --reason oral --dry-run")
        assert "by override" not in labhour("grades list")
        labhour("grades import marks.csv --exercise ex --reason oral")
        labhour("grades comment ex 1", "Well done.")
        assert "+05:30  instructor  comment (by tam)" in labhour("room timeline 1")
        assert labhour("grades export --format moodle --percent").endswith(",80\n")
        assert labhour("grades export --format moodle").endswith(",80\n")
        assert labhour("grades export --format moodle --points").endswith(",16\n")
        labhour("grades export --excel grades.xlsx")
        assert zipfile.is_zipfile("grades.xlsx")
        signed_in.setenv("LABHOUR_KEY", keys["1"])
        status = labhour("status")
    assert "16 of 20 by override" in status and "Comment on ex: Well done." in status
    assert "late work until 2099-03-04T11:20:00+05:30, less 10% a day" in status
    assert "Bo Test" not in labhour("room show --section Mon")


def test_a_moodle_export_names_whom_it_leaves_out(labhour, capsys, tmp_path):
    (tmp_path / "class.csv").write_text("id,name,email\n1,Al Roy,al@example.edu\n2,Bo Li,\n")
    labhour("roster import class.csv")
    main(["grades", "export", "--format", "moodle"])
    printed = capsys.readouterr()
    assert "Bo Li (2)" in printed.err and "Bo" not in printed.out and "al@example.edu" in printed.out


def test_doctor_straight_after_a_purge(labhour):
    labhour("purge --yes")
    checks = {check["name"]: check["status"] for check in json.loads(labhour("doctor --json"))["checks"]}
    assert {name for name, status in checks.items() if status != "ok"} == {"sandbox", "upstream"}
    assert "No upstream is set" in labhour("doctor")


def test_remove_asks_first_only_if_there_is_work(labhour, running, keys, monkeypatch):
    assert "Graded on the scripted model." in labhour("exercise open tool-loop --id slip")
    assert "max_attempts = 0  # by default" in labhour("exercise show slip")
    assert labhour("exercise remove slip") == "slip is removed.\n"
    open_session(running, keys["1"], "ex").call()
    monkeypatch.setattr("sys.stdin", io.StringIO("no\nremove\n"))
    assert "ex has the work of 1 student." in labhour("exercise remove ex", expect=1)
    assert "two-clock" in labhour("exercise list")
    labhour("exercise remove ex")
    assert labhour("grades export").splitlines()[0].count("ex") == 0
    labhour("exercise open tool-receipt --id ex")
    open_session(running, keys["1"], "ex").call()
    labhour("exercise remove ex --yes")
    labhour("audit")


def test_a_report_from_upload_to_appeal(labhour, running, keys, monkeypatch, tmp_path):
    def ada(*words, **more):
        with monkeypatch.context() as own:
            own.setenv("LABHOUR_KEY", keys["1"])
            return labhour(*words, **more)

    (lab := running.labs / "report").mkdir(parents=True)
    (lab / "lab.toml").write_text(BY_HAND)
    (lab / "handout.md").write_text("Write a report.")
    monkeypatch.setenv("LABHOUR_LABS", str(running.labs))
    assert "staff mark all of it by hand" in labhour("lab test report")
    labhour("exercise open report --id rep")
    ada("start report work")
    (tmp_path / "work/agent.py").write_text("pass")
    ada("submit rep work", expect=1)
    (tmp_path / "work/report.md").write_text("Two\nlines.")
    assert "Staff mark these by hand: Ablation, Limits." in ada("check report work")
    ada("submit rep work")
    assert "There is no grade yet." in labhour("grades mark rep 1 ablation 12,5 --comment", "Few\nseeds.")
    assert "Unmarked: 1 (1)" in labhour("grades release rep --dry-run")
    (tmp_path / "marks.csv").write_text("id,Limits\n1,10\n")
    assert "Marks: 1." in labhour("grades import marks.csv --exercise rep")
    assert "22.5 of 40, not released" in labhour("grades list")
    assert "12.5" not in (status := ada("status"))
    assert "handed in, not released" in status
    assert "not_released" in ada("appeal rep Why?", expect=1)
    (lab / "lab.toml").write_text(BY_HAND.replace("Limits", "Flaws"))
    assert "Limits is gone" in labhour("grades rubric rep")
    assert "Limits is gone" in labhour("doctor")
    labhour("grades rubric rep --apply --rename Limits Flaws")
    assert "Grade: 22.5." in labhour("grades sheet rep 1")
    labhour("grades release rep")
    assert "  Ablation: 12.5 of 25\n    Few\n    seeds.\n  Flaws: 10 of 15" in ada("status")
    ada("appeal rep", "See page 2.")
    assert "  See page 2." in labhour("grades appeals")
    assert "This replaces 10 of 15, which instructor gave" in labhour("grades mark rep 1 Flaws 15")
    labhour("grades answer rep 1 Agreed.")
    assert re.search(r"(?s)27.5 of 40.*appeal in rep is answered: Agreed.", ada("status"))
    labhour("audit")
