import pytest

from labhour.main import main
from tests.gates.kit import Ran, write


@pytest.fixture
def labhour(tmp_path, monkeypatch, capsys):
    """Run the command in an empty working folder, after writing `files` there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("LABHOUR_LABS", "LABHOUR_URL", "LABHOUR_KEY", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)

    def run(*words, files=None):
        write(tmp_path, files or {})
        status = main(list(map(str, words)))
        return Ran(status, *capsys.readouterr())

    return run
