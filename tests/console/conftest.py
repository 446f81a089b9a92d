import pytest

from labhour_console.course import Course
from labhour_core.catalog import Catalog
from labhour_core.people import Principal
from labhour_core.settings import Settings


@pytest.fixture
def course(store, tmp_path):
    return Course(Settings(labs=tmp_path), store, Catalog(tmp_path), Principal.owner())
