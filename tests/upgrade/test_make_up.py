"""`git pull; make up; make demo`, with nothing left out. It takes minutes, so `make test-upgrade` runs it."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.containers import docker, port_settings, require_engine
from tests.deploy.classes import checkout_in, copy_checkout, open_session
from tests.upgrade.first_class import assert_still_holds, hold_a_class, what_it_holds
from tests.upgrade.release import FIRST, SECOND, archive_of, unpack
from tests.upgrade.same_grades import assert_goes_on, assert_same_grades
from tests.upgrade.second_class import SecondClass, copy_labs, shown_by

pytestmark = [pytest.mark.upgrade, pytest.mark.timeout(1800)]


@pytest.fixture(params=["local", "docker"])
def mode(request):
    if request.param == "docker":
        require_engine()
    return request.param


def pull(checkout):
    for folder in ("cli", "deploy", "grader", "labs", "ops", "services", "shared"):
        shutil.rmtree(checkout.folder / folder, ignore_errors=True)
    copy_checkout(checkout.folder)


def test_make_up_upgrades_a_running_class_of_the_first_release(first, today, tmp_path, mode):
    with checkout_in(tmp_path / "class", fill=partial(unpack, archive_of(FIRST))) as checkout:
        checkout.make("up", LABHOUR_MODE=mode, **port_settings())
        stack = checkout.stack
        keys = hold_a_class(first, stack)
        session = open_session(stack, keys["s1"], "two-clock", max_turns=2)
        assert session.call().ok
        held = what_it_holds(first, stack)

        pull(checkout)
        checkout.make("up")

        assert not (checkout.folder / ".labhour/class").exists()
        now = what_it_holds(today, stack)
        assert_still_holds(now, held)
        assert all(old.items() <= new.items() for old, new in zip(held["grades"], now["grades"], strict=True))
        assert [session.call().status_code for _ in range(2)] == [200, 400]
        stack.labhour("audit")


def test_make_up_upgrades_a_class_of_the_second_release_that_is_at_work(second, today, tmp_path, mode):
    labs = copy_labs(tmp_path / "labs")
    subprocess.run(["chmod", "-R", "a+rX", labs], check=True)  # as that release asks
    with checkout_in(tmp_path / "class", fill=partial(unpack, archive_of(SECOND))) as checkout:
        settings = {"LABHOUR_MODE": mode, "LABHOUR_LABS": labs, "LABHOUR_TRUST_PATCHES": mode == "local"}
        checkout.make("up", **settings, **port_settings())
        stack = checkout.stack
        at_work = SecondClass(second, stack, labs)
        at_work.finish_work()
        if mode == "docker":
            docker("exec", f"{checkout.values['LABHOUR_CLASS']}-sandbox-1", "touch", at_work.hold)
        else:
            Path(at_work.hold).touch()
        try:
            at_work.end_an_attempt()
            at_work.begin_work()
            held = shown_by(second, stack, at_work.keys)

            pull(checkout)
            checkout.make("up")
        finally:
            Path(at_work.hold).unlink(missing_ok=True)

        assert_same_grades(today, stack, held)
        assert_goes_on(today, stack, held)
        checkout.make("demo")

        checkout.make("down")
        shutil.rmtree(checkout.folder)
        copy_checkout(checkout.folder)
        checkout.make("up")
        assert stack.ledger()[: len(held["ledger"])] == held["ledger"]
        stack.labhour("audit")
