"""`git pull; make up; make demo`, with nothing left out. It takes minutes, so `make test-upgrade` runs it."""

import shutil

import pytest

from tests.containers import port_settings, require_engine
from tests.deploy.classes import checkout_in, copy_checkout, open_session
from tests.upgrade.first_class import assert_still_holds, hold_a_class, what_it_holds
from tests.upgrade.release import unpack

pytestmark = [pytest.mark.upgrade, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("mode", ["local", "docker"])
def test_make_up_upgrades_a_running_class(first, tmp_path, mode):
    if mode == "docker":
        require_engine()
    with checkout_in(tmp_path / "class", fill=unpack) as checkout:
        checkout.make("up", LABHOUR_MODE=mode, **port_settings())
        stack = checkout.stack
        keys = hold_a_class(first, stack)
        session = open_session(stack, keys["s1"], "two-clock", max_turns=2)
        assert session.call().ok
        held = what_it_holds(first, stack)

        for folder in ("cli", "deploy", "grader", "labs", "services", "shared"):
            shutil.rmtree(checkout.folder / folder)
        copy_checkout(checkout.folder)
        checkout.make("up")

        now = what_it_holds(first, stack)
        assert_still_holds(now, held)
        assert all(old.items() <= new.items() for old, new in zip(held["grades"], now["grades"], strict=True))
        assert [session.call().status_code for _ in range(2)] == [200, 400]
        checkout.make("demo")
        stack.labhour("audit")
