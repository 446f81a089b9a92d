import pytest

from labhour_console.course import Course
from labhour_core.people import Principal
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_store.labs import Labs


@pytest.fixture
def course(store, tmp_path):
    return Course(Settings(labs=tmp_path), store, Labs(store, tmp_path, lab_mistakes), Principal.owner())
