"""Backup, restore and purge, as the instructor runs them.

Each format-N.backup was written by the release that began format N, and format-N.json is what that class
held. Its students and keys are invented. Every later release must open it whole, so it is never changed.
"""

import csv
import hashlib
import io
import json
import stat
from contextlib import closing
from pathlib import Path

import pytest

from labhour.client import Client
from tests.deploy.classes import Served, Session

BACKUP = Path(__file__).with_name("format-1.backup")
HELD = json.loads(BACKUP.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("records")) as stack:
        yield stack


@pytest.fixture
def restored(served):
    served.labhour("purge", "--yes")
    served.labhour("restore", BACKUP)
    return served


def export(stack, layout="csv"):
    text = stack.labhour("grades", "export", "--points", "--format", layout).stdout
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def assert_kept(found, held):
    """A later release may add fields."""
    assert len(found) == len(held)
    for now, then in zip(found, held, strict=True):
        assert {field: now.get(field, "gone") for field in then} == then


def assert_holds(stack, held):
    assert_kept(stack.ledger(), held["ledger"])
    for layout, rows in held["exports"].items():
        assert_kept(export(stack, layout), rows)
    with closing(Client(stack.url, stack.key)) as client:
        for submission, verdict in held["verdicts"].items():
            assert_kept([client.submission(submission)["verdict"]], [verdict])
            if verdict.get("ran_on") != "laptop":
                packet = b"".join(client.download("submissions", submission, "packet"))
                assert hashlib.sha256(packet).hexdigest() == verdict["packet_sha256"]
    for key in held["keys"].values():
        stack.labhour("status", key=key)
    stack.labhour("status", key=held["revoked_key"], expect=1)
    stack.labhour("audit")


def test_a_format_1_backup_opens_whole_and_its_class_goes_on(restored):
    assert_holds(restored, HELD)
    session = Session(f"{restored.proxy_url}/v1", {"Authorization": f"Bearer {HELD['session']['key']}"})
    assert_kept([session.status()], [HELD["session"]["status"]])
    assert [session.call().status_code for _ in range(2)] == [200, 400]


def test_a_format_2_backup_opens_whole_and_its_world_runs_without_the_labs_folder(served):
    backup = BACKUP.with_stem("format-2")
    held = json.loads(backup.with_suffix(".json").read_bytes())
    served.labhour("purge", "--yes")
    served.labhour("restore", backup)

    def printed(*command):
        return json.loads(served.labhour(*command).stdout)

    # An attempt's evidence now says where it ran, and was `witnessed` for both.
    attempts = [one for one in held["verdicts"].values() if "ran_on" in one]
    for verdict in attempts:
        verdict["evidence"] = verdict["ran_on"]
    counting = {row["id"]: row["desk evidence"] for row in export(served)}
    for row in held["exports"]["csv"]:
        if row["desk evidence"] == "witnessed":
            assert counting[row["id"]] in ("server", "laptop")
            row["desk evidence"] = counting[row["id"]]
    for cell in (cell for row in held["grades"]["students"] for cell in row["cells"].values()):
        cell["evidence"] = held["verdicts"].get(cell["submission"], cell)["evidence"]
    assert_holds(served, held)
    session = Session(f"{served.proxy_url}/v1", {"Authorization": f"Bearer {held['session']['key']}"})
    assert_kept([session.status()], [held["session"]["status"]])
    assert_kept(printed("staff", "list", "--json"), held["staff"])
    assert_kept(list(csv.DictReader(io.StringIO(served.labhour("spend", "export").stdout))), held["spend"])
    for now, then in zip(
        printed("grades", "list", "--json")["students"], held["grades"]["students"], strict=True
    ):
        assert_kept(now["cells"].values(), then["cells"].values())
    for session_id, messages in held["transcripts"].items():
        assert_kept(printed("transcript", session_id, "--format", "messages"), messages)
    with (
        closing(Client(served.url, held["keys"]["s4"])) as client,
        client.episode("desk", "damaged") as episode,
    ):
        assert episode.finish()["verdict"] == "fail"


@pytest.mark.containers
def test_a_class_moves_into_containers_and_back(restored, containers, tmp_path):
    others, moved = tmp_path / "others.backup", tmp_path / "moved.backup"
    containers.labhour("backup", others)
    restored.labhour("backup", moved)
    try:
        containers.labhour("purge", "--yes")
        containers.labhour("restore", moved)
        assert_holds(containers, HELD)
        containers.labhour("backup", moved)
    finally:
        containers.labhour("purge", "--yes")
        containers.labhour("restore", others)
    restored.labhour("purge", "--yes")
    restored.labhour("restore", moved)
    assert_kept(restored.ledger(), HELD["ledger"])
    assert_kept(export(restored), HELD["exports"]["csv"])


def test_a_backup_is_private_and_a_failed_one_leaves_the_last(restored, tmp_path):
    file = tmp_path / "class.backup"
    restored.labhour("backup", file)
    saved = file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restored.labhour("backup", file, key=HELD["keys"]["s1"], expect=1)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (saved, [file])


def test_a_class_is_neither_restored_over_nor_purged_without_the_word(restored):
    assert "labhour purge" in restored.labhour("restore", BACKUP, expect=1).stderr
    for answer in ("", "y\n"):
        restored.labhour("purge", stdin=answer, expect=1)
    assert_kept(restored.ledger(), HELD["ledger"])


def test_purge_leaves_nothing_of_the_class_on_disk(restored):
    def on_disk():
        files = [file for file in (restored.data / "redis").rglob("*") if file.is_file()]
        return any(b"s1@example.edu" in file.read_bytes() for file in files)

    assert on_disk()
    restored.labhour("purge", stdin="purge\n")
    assert restored.ledger() == []
    restored.labhour("status", key=HELD["keys"]["s1"], expect=1)
    assert not on_disk()
