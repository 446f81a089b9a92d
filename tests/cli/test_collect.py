"""A coding agent's working tree becomes a run."""

import subprocess

import pytest

from tests.gates.kit import CATALOG, reference

FIXED = CATALOG.get("tryout-plate").spec.model.rules[0].args["content"]
COLLECT = "labhour collect work --json --stop-reason tests_green"


@pytest.fixture
def student(laptop):
    student = laptop()
    student.start("tryout-plate")
    student("labhour start tryout-plate work")
    return student


@pytest.mark.parametrize("saved", [FIXED, FIXED.replace("\n", "\r\n"), FIXED.rstrip(), "\ufeff" + FIXED])
def test_a_tree_with_an_agents_litter_passes_on_the_server(course, student, saved):
    litter = {"work/.git/HEAD": "ref", "work/.aider.chat.history.md": "said", "work/__pycache__/a.pyc": b"\0"}
    resaved = student.read("work/test_clamp.py").replace("\n", "\r\n")
    student.write({"work/clamp_span.py": saved, "work/test_clamp.py": resaved, **litter})
    report = {
        "tests_ran": True,
        "tests_exit": 0,
        "stop_reason": "tests_green",
        "files_touched": ["clamp_span.py"],
    }
    assert student(COLLECT).json == student.load("run/report.json") == report
    student.write(
        {name: data for name, data in reference("tryout-plate").items() if name.startswith("broken/")}
    )
    course.enrol(student)
    verdict = student.submit(course.open("tryout-plate"))
    assert (verdict["verdict"], verdict["evidence"]) == ("pass", "witnessed")


def test_every_other_change_is_named_and_git_reads_the_diff(student):
    added = {
        "work/.env": "A=1\n",
        "work/my notes \u00e9.md": "x",
        "work/pkg/__init__.py": "",
        "work/a.bin": b"\0\1\2",
    }
    student.write({**added, "work/scratch/mine.txt": "mine"})
    (student.folder / "work/test_clamp.py").unlink()
    report = student(f"{COLLECT} --ignore scratch").json
    touched = [".env", "a.bin", "my notes \u00e9.md", "pkg/__init__.py", "test_clamp.py"]
    assert (report["files_touched"], report["tests_exit"]) == (touched, 1)
    student.write({"run/report.json": report | {"files_touched": []}})
    assert student("labhour gate plate", expect=1).json["reasons"] == [
        "tests_failed",
        f"off_plate:{','.join(touched)}",
    ]
    listed = subprocess.check_output(
        ["git", "apply", "--numstat", "-z", "run/diff.patch"], cwd=student.folder, text=True
    )
    assert [row.split("\t")[2] for row in listed.split("\0")[:-1]] == touched


def test_a_run_is_replaced_only_when_asked(student):
    assert student(COLLECT).json["tests_exit"] == 1
    assert student(COLLECT, expect=1).json["errors"] == ["file_exists"]
    assert student(f"{COLLECT} --force --tests 'python -c exit(7)'").json["tests_exit"] == 7
    student.write({"empty/x.txt": ""})
    assert (
        "none of the starter's files"
        in student("labhour collect empty --stop-reason x --out y", expect=1).err
    )
