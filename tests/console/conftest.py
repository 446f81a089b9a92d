import pytest

from labhour_console.classroom import Classroom
from labhour_core.catalog import Catalog
from labhour_core.settings import Settings


@pytest.fixture
def room(store, tmp_path):
    return Classroom(Settings(labs=tmp_path), store, Catalog(tmp_path))
