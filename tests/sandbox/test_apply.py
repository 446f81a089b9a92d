import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labhour_grader.code.apply import DoesNotApply, apply_patch
from tests.sandbox.patches import MAX_ZERO, STARTER, diff_to

FILES = {"clamp_span.py": STARTER.encode()}
DIFF = diff_to(MAX_ZERO)


def new_file(path, mode="100644"):
    header = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
    return f"{header}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    "diff",
    [
        pytest.param(DIFF, id="clean"),
        pytest.param(DIFF.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(DIFF.replace("-1,3 +1,3", "-1,9 +1,14"), id="counts too high"),
        pytest.param(DIFF.replace("-1,3 +1,3", "-1,1 +1,1"), id="counts too low"),
        pytest.param(DIFF.replace("-1,3 +1,3", "-40,3 +40,3"), id="wrong start"),
        pytest.param(DIFF.replace("@@ -1,3 +1,3 @@", "@@"), id="no numbers"),
        pytest.param(DIFF.replace("a/", "").replace("b/", ""), id="no prefixes"),
        pytest.param(DIFF.rstrip("\n"), id="no last newline"),
        pytest.param(DIFF + "\n\n", id="blank lines after"),
        pytest.param(DIFF.replace("-1,3 +1,3", "-1,4 +1,4") + " \n", id="blank context past the end"),
        pytest.param(DIFF.replace("limit):\n", "limit):  \n"), id="spaces after context"),
    ],
)
def test_a_diff_as_models_and_editors_write_it_gives_the_clean_result(diff):
    assert apply_patch(FILES, diff) == {"clamp_span.py": MAX_ZERO.encode()}


def test_a_starter_checked_out_with_crlf_takes_the_same_diff():
    starter = {"clamp_span.py": STARTER.replace("\n", "\r\n").encode()}
    assert apply_patch(starter, DIFF) == {"clamp_span.py": MAX_ZERO.encode()}


def test_an_editor_that_turned_every_line_to_crlf_does_no_harm():
    assert apply_patch(FILES, diff_to(MAX_ZERO.replace("\n", "\r\n"))) == {"clamp_span.py": MAX_ZERO.encode()}


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "    c\n", "é = 1\n"]), max_size=30).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(LINES, LINES)
def test_the_diff_between_two_texts_turns_one_into_the_other(old, new):
    if old != new:
        assert apply_patch({"f": old.encode()}, diff_to(new, old, "f")) == {"f": new.encode()}


def test_what_git_writes_for_new_deleted_renamed_and_copied_files_is_applied(tmp_path):
    def git(*args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    def put(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
        git("add", "-A")

    before = {"gone.py": b"gone\n", "old.py": b"one\ntwo\n", "kept.py": b"1\n2\n3\n"}
    after = {"new name.py": b"one\ntwo\n", "pkg/é.py": b"new\n", "empty.py": b"", "kept.py": b"1\n2\n3\n"}
    after["twin.py"] = after["kept.py"]
    git("init")
    put(before)
    git("commit", "-m", "before")
    git("rm", "gone.py", "old.py")
    put(after)
    assert apply_patch(before, git("diff", "--cached", "--find-copies-harder")) == after


@pytest.mark.parametrize(
    ("diff", "why"),
    [
        (DIFF.replace("-    return min", "-    return max"), "lines that hunk 1 expects"),
        (DIFF + DIFF, "lines that hunk 1 expects"),
        (DIFF.replace("clamp_span.py", "other.py"), "not among the starter's files"),
        (new_file("clamp_span.py"), "name is taken"),
        (new_file("clamp_span.py/inner.py"), "name is taken"),
        (new_file("../outside.py"), "not a plain path"),
        (new_file("pkg/../../outside.py"), "not a plain path"),
        ("diff --git a/x b/y\nrename from clamp_span.py\nrename to /absolute.py\n", "not a plain path"),
        (new_file("x" * 300), "path of over"),
        (new_file("link.py", "120000"), "symbolic link"),
        ("diff --git a/clamp_span.py b/clamp_span.py\nold mode 100644\nnew mode 120000\n", "symbolic link"),
        (
            "diff --git a/clamp_span.py b/clamp_span.py\n"
            "Binary files a/clamp_span.py and b/clamp_span.py differ\n",
            "binary",
        ),
        ("".join(new_file(f"{n}.py") for n in range(101)), "over 100 files"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_diff_that_does_not_fit_the_starter_is_refused_with_the_cause(diff, why):
    with pytest.raises(DoesNotApply, match=why):
        apply_patch(FILES, diff)


def test_copies_cannot_make_more_than_the_sandbox_takes():
    diff = "".join(f"diff --git a/big b/{n}\ncopy from big\ncopy to {n}\n" for n in range(20))
    with pytest.raises(DoesNotApply, match="over 4 MiB"):
        apply_patch({"big": bytes(1_000_000)}, diff)
