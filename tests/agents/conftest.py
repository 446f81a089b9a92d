import pytest

from tests import stand_in_model
from tests.agents.kit import LAB, QUIZ, TWO_TASKS
from tests.deploy.classes import Served
from tests.helpers import free_ports
from tests.laptop import Course, laptop
from tests.worlds.kit import SHOP, write_world

__all__ = ["laptop"]


@pytest.fixture(scope="package")
def agents_stack(tmp_path_factory):
    """It has no isolation, so only harmless agents may be given to it."""
    labs = tmp_path_factory.mktemp("agent-labs")
    write_world(labs, SHOP, toml=LAB)
    write_world(labs, SHOP, TWO_TASKS, name="two", toml=LAB)
    write_world(labs, SHOP, name="brief", toml=LAB + "seconds = 1\n")
    write_world(labs, QUIZ, name="quiz", toml=LAB)
    # Its live model is at a port of ours on which nothing listens, and so is always down.
    settings = stand_in_model.settings(f"http://127.0.0.1:{free_ports(1)[0]}/v1") | {
        "LABHOUR_LABS": str(labs)
    }
    with Served(tmp_path_factory.mktemp("agents"), "--trust-patches", **settings) as served:
        served.labs = labs
        yield served


@pytest.fixture
def course(agents_stack, laptop):
    return Course(agents_stack, laptop, LABHOUR_LABS=str(agents_stack.labs))
