"""The diff reader against the real git."""

import os
import random
import subprocess

import pytest

from labhour_core.inputs.text import decode
from labhour_grader.formats.diffs import MalformedPatch, read_diff

NAMES = ["a.py", "dir/b c.py", "naïve 日本.py", 'q"uote.py', "tab\t.py", "back\\slash", "x b/y", "b/a"]
LINES = [
    "x = 1",
    "",
    "-- a/f",
    "++ b/f",
    "@@ -1 +1 @@",
    "diff --git a/q b/q",
    "lone\rreturn",
    "crlf\r",
    "é\x0c\u2028",
    "- ",
    "\\ x",
]
ONE = "--- a/f\n+++ b/f\n"


def git(folder, *words, given=None):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(
        ["git", *words], cwd=folder, env=env, input=given, capture_output=True, check=True
    ).stdout


def by_git(folder, patch):
    rows = git(folder, "apply", "--numstat", "-z", given=patch).decode().split("\0")[:-1]
    return [tuple(row.split("\t", 2)) for row in rows]


def by_us(patch):
    return [
        (
            *(("-", "-") if change.binary else (str(change.added), str(change.removed))),
            change.new or change.old,
        )
        for change in read_diff(decode(patch, "patch"))
    ]


def scribble(rng, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if rng.random() < 0.15:
        path.write_bytes(b"\0" + rng.randbytes(30))
    else:
        kept = path.read_bytes().split(b"\n") if path.exists() and b"\0" not in path.read_bytes() else []
        for _ in range(rng.choice([0, 1, 3, 20])):
            at = rng.randint(0, len(kept))
            kept[at : at + rng.randint(0, 1)] = [rng.choice(LINES).encode()]
        path.write_bytes(b"\n".join(kept))


@pytest.mark.parametrize("seed", range(12))
def test_what_git_wrote_is_read_as_git_reads_it(tmp_path, seed):
    rng = random.Random(seed)
    git(tmp_path, "init", "-q")
    for name in NAMES[seed % 2 :: 2] + NAMES[:2]:
        scribble(rng, tmp_path / name)
    git(tmp_path, "add", "-A")
    tree = git(tmp_path, "write-tree").decode().strip()
    for path in (tmp_path / name for name in NAMES):
        action = rng.choice(["edit", "edit", "move", "mode", "delete"]) if path.exists() else "edit"
        if action == "move":
            path.rename(path.with_name(f"moved {path.name}"))
        elif action == "mode":
            path.chmod(0o755)
        elif action == "delete":
            path.unlink()
        else:
            scribble(rng, path)
    git(tmp_path, "add", "-A")
    for flags in (["-M"], ["--binary", "-U0"], ["-C", "--find-copies-harder"]):
        patch = git(tmp_path, "-c", f"core.quotePath={seed % 3 > 0}", "diff", "--cached", *flags, tree)
        assert by_us(patch) == by_git(tmp_path, patch)


@pytest.mark.parametrize(
    "patch",
    [
        "--- f.py.orig\t2031-01-01 10:00:00.000000000 +0000\n"
        "+++ f.py\t2031-01-01 10:01:00.000000000 +0000\n@@ -1 +1 @@\n-a\n+b\n",
        "--- f.py\n+++ f.py.new\n@@ -1 +1 @@\n-a\n+b\n",
        "--- a/f 2031-01-01 10:00:00 +0000\n+++ b/f 2031-01-01 10:00:00 +0000\n@@ -1 +1 @@\n-a\n+b\n",
        "--- f\n+++ f\n@@ -1 +1 @@\n-a\n+b\n--- tests/f\n+++ tests/f\n@@ -1 +1 @@\n-a\n+b\n",
        "--- /dev/null\n+++ b/d//f\n@@ -0,0 +1 @@\n+b\n\\ No newline at end of file\n",
        f"From 0 Mon\nSubject: Fix\n\n- one\n+ two\n---\n f | 2 +-\n\n"
        f"{ONE}@@ -1 +1 @@\n-a\n+b\n-- \n2.47.0\n\n",
        f"Here:\n```diff\n{ONE}@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n```\n- I changed b.\n",
        f"{ONE}@@ -1,2 +1,2 @@\n--- a/g\n+++ b/g\n x\n",
        f"{ONE}@@ -1 +1 @@\n-a\r+b\r-c\n+d\n",
        f"{ONE}@@ -1 +1 @@\n-a\n+b\n".replace("\n", "\r\n"),
    ],
)
def test_what_other_tools_wrote_is_read_as_git_reads_it(tmp_path, patch):
    assert by_us(patch.encode()) == by_git(tmp_path, patch.encode()) != []


@pytest.mark.parametrize(
    "header", ["@@ -1 +1 @@", "@@ -1,3 +1,2 @@", "@@ -1,90 +1,90 @@", "@@ -1,0 +1,0 @@", "@@ ... @@", "@@"]
)
def test_wrong_counts_hide_neither_lines_nor_files(header):
    body = f"{header}\n-a\n+b\n\n c\n+d\n-e\n"
    patch = f"{ONE}{body}--- a/g\n+++ b/g\n{body}\n```\n"
    assert by_us(patch.encode()) == [("2", "2", "f"), ("2", "2", "g")]


def test_a_rename_names_both_paths_and_a_copy_only_the_new():
    header = 'diff --git a/f "b/\\303\\251"\n{0} from f\n{0} to "\\303\\251"\n'
    assert read_diff(header.format("rename"))[0].paths == ["f", "é"]
    assert read_diff(header.format("copy"))[0].paths == ["é"]


@pytest.mark.parametrize(
    "patch",
    [
        "I fixed it.",
        "@@ -1 +1 @@\n-a\n+b\n",
        "--- /dev/null\n+++ /dev/null\n@@ -1 +1 @@\n-a\n+b\n",
        f"{ONE}@@ -1,3 +1,3 @@\n-a\nlost its space\n+b\n",
        f"diff --git a/f b/g\nrename from f\nrename to g\n{ONE}@@ -1 +1 @@\n-a\n+b\n",
    ],
)
def test_what_cannot_be_read_for_certain_is_malformed(patch):
    with pytest.raises(MalformedPatch):
        read_diff(patch)
