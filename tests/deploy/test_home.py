"""Finding a class again, and moving one out of the checkout. test_make.py does both with a real class."""

import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from deploy import config, home
from labhour_core.errors import Refusal
from tests.deploy.classes import checkout_in


def kept_class(checkout, name, of):
    folder = checkout.data_home / "labhour" / name
    folder.mkdir(parents=True)
    values = config.completed({"LABHOUR_CLASS": name, "LABHOUR_MODE": "local"})
    config.write(values | {"LABHOUR_HOME": str(of), "LABHOUR_DATA": str(folder)}, folder / "env")
    return folder


def test_no_class_is_guessed_at_taken_from_another_checkout_or_replaced_by_an_empty_one(tmp_path):
    with checkout_in(tmp_path / "clone") as checkout:
        autumn, spring = (kept_class(checkout, name, tmp_path / "gone") for name in ("autumn", "spring"))
        said = checkout.refusal("up")
        assert "autumn (from" in said and "spring (from" in said and "LABHOUR_CLASS=NAME" in said

        checkout.env_file.write_text("LABHOUR_GRADERS=2\nLABHOUR_CLASS=spring\n")
        checkout.make("down")
        assert checkout.values == config.read(spring / "env") | {"LABHOUR_GRADERS": "2"}

        shutil.rmtree(spring)
        assert f"{spring}, is gone" in checkout.refusal("up")

        (tmp_path / "gone").mkdir()
        shutil.copy(autumn / "env", tmp_path / "gone/.env")
        checkout.env_file.write_text("LABHOUR_CLASS=autumn\n")
        assert "is a copy of" in checkout.make("up", expect=2).stderr


class Killed(BaseException):
    pass


@pytest.mark.parametrize("other_disk", [False, True])
def test_a_move_that_is_stopped_at_any_step_is_finished_by_the_next(tmp_path, monkeypatch, other_disk):
    files = {"redis/log": b"grades", "blobs/ab/abc": b"a packet", "instructor.key": b"invented"}
    rename = Path.rename

    def across(path, to):
        if other_disk and path.parent != to.parent:
            raise OSError(errno.EXDEV, "another disk")
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", across)
    monkeypatch.setattr(os, "sync", lambda: None)
    for last in itertools.count():
        old, new = (tmp_path / str(last) / place / "class" for place in ("checkout", "home"))
        new.parent.mkdir(parents=True)
        for name, data in files.items():
            (old / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).write_bytes(data)
        steps = itertools.count()

        def die(_frame, event, called, last=last, steps=steps):
            changes = event == "c_call" and called.__name__ in ("rename", "open", "mkdir", "unlink", "rmdir")
            if changes and next(steps) == last:
                raise Killed

        sys.setprofile(die)
        try:
            home.move(old, new)
            break
        except Killed:
            pass
        finally:
            sys.setprofile(None)
        home.move(old, new)
        held = {str(path.relative_to(new)): path.read_bytes() for path in new.rglob("*") if path.is_file()}
        assert (held, list(old.parent.iterdir()), list(new.parent.iterdir())) == (files, [], [new])
    assert last > (10 if other_disk else 0)


def test_a_class_is_never_moved_over_another(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in (old, new):
        (folder / "redis").mkdir(parents=True)
    with pytest.raises(Refusal, match="Both"):
        home.move(old, new)
    assert (old / "redis").exists() and (new / "redis").exists()
