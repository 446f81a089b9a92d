import pytest

from tests.deploy.classes import Served
from tests.laptop import Course, course, laptop

__all__ = ["course", "laptop"]


@pytest.fixture(scope="session")
def authors_stack(tmp_path_factory):
    """A class with a folder of its own labs, and with no sandbox."""
    labs = tmp_path_factory.mktemp("own-labs")
    with Served(tmp_path_factory.mktemp("authors-stack"), LABHOUR_LABS=str(labs)) as served:
        served.labs = labs
        yield served


@pytest.fixture
def own_course(authors_stack, laptop):
    return Course(authors_stack, laptop, LABHOUR_LABS=str(authors_stack.labs))
