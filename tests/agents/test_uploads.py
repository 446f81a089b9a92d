"""What is taken from a student's folder: the same from the folder, a zip of it and a browser."""

import os
import random
import subprocess

import pytest

from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs import choosing
from labhour_core.labs.packets import laid_over, pack, pick, read_packet, read_zip
from labhour_core.limits import MIB, PACKET_FILE_BYTES, PACKET_FILES
from tests.agents.kit import LAB
from tests.gates.kit import select, write
from tests.worlds.kit import SHOP, write_world

WORK = ["agent.py", "system.md", "config.json", "helpers/__init__.py", "helpers/deep/agent.py", "env/grid.py"]
CLUTTER = {
    ".env": "hidden",
    ".git/config": "hidden",
    "helpers/._a.py": "hidden",
    "helpers/__pycache__/a.pyc": "a cache",
    "venv/lib/a.py": "installed packages",
    "py312/pyvenv.cfg": "installed packages",
    "py312/bin/activate": "installed packages",
    "conda/conda-meta/history": "installed packages",
    "ui/node_modules/a/index.js": "installed packages",
    "runs/1.log": "named in .gitignore",
    "helpers/notes.tmp": "named in .gitignore",
}


def lab_with(tmp_path, table=""):
    return write_world(tmp_path, SHOP, toml=LAB + table)


def named(*names):
    return {name: name.encode() for name in names}


def taken(lab, tmp_path, files):
    """Each way in gives the same, and the server takes from the command's zip all that it sent."""
    write(tmp_path / "work", files)
    found = read_packet(lab, tmp_path / "work")
    for wrapping in ("", "my work/", "a/b/"):
        wrapped = {wrapping + name: data for name, data in files.items()}
        assert read_zip(lab, pack(wrapped)) == select(lab, wrapped) == found
    assert read_zip(lab, pack(found)) == found
    return sorted(found)


def test_a_whole_project_is_taken_and_the_rest_is_named_with_its_reason(tmp_path):
    lab = lab_with(tmp_path)
    files = named(*WORK, *CLUTTER) | {".gitignore": b"runs/\n", "helpers/.gitignore": b"*.tmp\n"}
    assert taken(lab, tmp_path, files) == sorted(WORK)
    left_out = pick(lab, tmp_path / "work").choice.left_out
    for path, why in CLUTTER.items():
        assert [reason for place, reason in left_out.items() if path.startswith(place)] == [why]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('files = ["*.py"]', ["agent.py"]),
        ('files = ["**/*.py"]', ["agent.py", "src/a.py", "src/b/c.py"]),
        ('files = ["*.py", "src/**"]', ["agent.py", "src/a.py", "src/b/c.py", "src/b/d.md"]),
        ('files = ["*.py", "src/**/*.md", "*/a.py"]', ["agent.py", "out/a.py", "src/a.py", "src/b/d.md"]),
        ('files = ["**/*.py", ".rc", "out/*.md"]', [".rc", "agent.py", "out/e.md", "src/a.py", "src/b/c.py"]),
    ],
)
def test_what_a_lab_names_without_two_stars_is_taken_even_if_ignored(tmp_path, table, expected):
    files = named("agent.py", ".rc", "src/a.py", "src/b/c.py", "src/b/d.md", "out/a.py", "out/e.md")
    assert taken(lab_with(tmp_path, table), tmp_path, files | {".gitignore": b"out\nagent.py"}) == expected


@pytest.mark.parametrize(
    "command", ['["python", "-m", "pkg"]', '["python", "pkg/a.py"]', '["sh", "pkg/run"]']
)
def test_a_folder_that_the_command_runs_is_not_taken_for_a_wrapping(tmp_path, command):
    files = named("pkg/__main__.py", "pkg/a.py", "pkg/run")
    assert taken(lab_with(tmp_path, f"command = {command}"), tmp_path, files) == sorted(files)


@pytest.mark.parametrize("path", ["a**", "**/a/**", "../**"])
def test_two_stars_stand_once_and_alone(tmp_path, path):
    with pytest.raises(Refusal, match=r"agent\.files"):
        lab_with(tmp_path, f'files = ["*.py", "{path}"]')


def test_what_is_ignored_is_what_git_ignores(tmp_path):
    lab, rng, top = lab_with(tmp_path), random.Random(1), tmp_path / "work"
    steps = ["a", "b", "data"]
    folders = ["", *(f"{one}/" for one in steps), *(f"{one}/{two}/" for one in steps for two in steps)]
    write(top, named(*(folder + name for folder in folders for name in ("x.py", "y.log", "é z"))))
    rules = ["*", "*/", "**", "/*", "a", "a/", "/a", "a/*", "a/**", "a/*/", "a/**/x.py", "**/b", "b/x.py"]
    rules += ["*.log", "*.p[xy]", "data/", "x.py", "?.log", "é*", "#", "["]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "XDG_CONFIG_HOME": str(tmp_path)}
    subprocess.run(["git", "init", "-q", top], check=True, env=env)
    for _ in range(150):
        lines = {
            f"{folder}.gitignore": "\n".join(rng.choice(["", "", "!"]) + one for one in rng.sample(rules, 4))
            for folder in ("", "a/")
        }
        write(top, lines)
        listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], cwd=top, env=env)
        by_git = set(listed.decode().split("\0")) - {"", *lines}
        assert set(read_packet(lab, top)) == by_git, lines


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_gitignore_is_read_as_windows_saves_it_and_a_bad_line_is_skipped(tmp_path, encoding):
    ignore = "données/ \r\n[z-a]\r\n!\r\n*.log\r\n".encode(encoding)
    files = named("agent.py", "données/a", "b.log") | {".gitignore": ignore}
    assert taken(lab_with(tmp_path), tmp_path, files) == ["agent.py"]


def test_rules_that_would_hold_up_the_console_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing.Listing, "seconds", 0.2)
    files = named(*(f"{n}{'a' * 200}" for n in range(2000))) | {".gitignore": b"*a*a*a*a*a[!a]\n" * 500}
    with pytest.raises(Unchecked, match="too long"):
        select(lab_with(tmp_path), files)


def test_a_link_is_followed_but_not_in_a_circle(tmp_path):
    write(tmp_path, named("work/agent.py", "common/tools.py"))
    (tmp_path / "work/lib").symlink_to("../common")
    (tmp_path / "common/back").symlink_to("../work")
    (tmp_path / "work/up").symlink_to("..")
    assert sorted(read_packet(lab_with(tmp_path), tmp_path / "work")) == ["agent.py", "lib/tools.py"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (lambda: {"data/model.bin": bytes(PACKET_FILE_BYTES + 1)}, "data/model.bin is larger than 24 MiB"),
        (lambda: {f"data/{n}": bytes(22 * MIB) for n in range(3)}, "over 64 MiB. The largest part is data/"),
        (lambda: named(*(f"runs/{n}" for n in range(PACKET_FILES))), "files. The largest part is runs/"),
        (lambda: named(*(f"{n}/{'a/' * 100}b" for n in range(30))), "over 2,500 folders"),
        (lambda: named("a", "a/b"), "a is in the packet twice"),
    ],
)
def test_what_the_sandbox_could_not_hold_is_refused_and_named(tmp_path, files, said):
    with pytest.raises(Refusal, match=said):
        select(lab_with(tmp_path), named("agent.py") | files())


def test_a_students_folder_takes_the_place_of_a_starters_file_and_the_reverse():
    starter, own = named("tools", "data/a", "data/b/c", "kept/a"), named("tools/a.py", "data", "kept/b")
    assert laid_over(starter, own) == own | named("kept/a")
