import pytest

from labhour_core.labs.packets import pack, read_zip, select
from tests.agents.kit import LAB
from tests.worlds.kit import SHOP, write_world


@pytest.mark.parametrize("wrapping", ["", "my work/", "a/b/"])
def test_an_agent_is_found_beside_a_folder_that_has_more_code(tmp_path, wrapping):
    lab = write_world(tmp_path, SHOP, toml=LAB)
    names = ["agent.py", "._agent.py", ".env", "tests/a.py", "tests/b.py"]
    chosen = {wrapping + name: name.encode() for name in names}
    assert read_zip(lab, pack(chosen)) == select(lab, chosen) == {"agent.py": b"agent.py"}
