"""The lab's gates as tests. They need pytest and labhour in one environment: see the handout."""

import json
import shutil
from pathlib import Path

from labhour import fingerprint, gate_stable

HERE = Path(__file__).parent


def run(name):
    return json.loads((HERE / "traces" / name).read_bytes())


def copy_of_my_work(tmp_path):
    for folder in ("fixtures", "schemas", "traces"):
        shutil.copytree(HERE / folder, tmp_path / folder)
    return tmp_path


def test_both_runs_make_the_same_calls():
    assert fingerprint(run("run_a.json")) == fingerprint(run("run_b.json"))


def test_the_pair_is_stable():
    assert gate_stable(HERE).reasons == []


def test_the_broken_run_fails_the_gate(tmp_path):
    folder = copy_of_my_work(tmp_path)
    shutil.copy(HERE / "traces" / "broken.json", folder / "traces" / "run_b.json")
    assert gate_stable(folder).verdict == "fail"


def test_one_run_alone_is_never_a_pass(tmp_path):
    folder = copy_of_my_work(tmp_path)
    (folder / "traces" / "run_b.json").unlink()
    assert gate_stable(folder).reasons == ["run_missing"]
