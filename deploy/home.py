"""A class's own folder. It is outside the checkout, so that deleting or cleaning the checkout loses nothing.

env          .env, as of the last `make up`
files/       likewise, the files that it names in the checkout, such as a file of models
class/       in local mode, the class's data
serve.*      in local mode, the server's log, and what it was started with
"""

import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from deploy import ROOT, STATE, config
from deploy.config import ENV_FILE, Values
from deploy.shell import say
from labhour_core.errors import Refusal
from labhour_ops.serving.host import write_private

IN_THE_CHECKOUT = STATE / "class"
"""Where 0.1 and 0.2 kept a local class."""
_KEPT = "env"
_FILES = ("LABHOUR_MODELS", "LABHOUR_UPSTREAM_CA", "LABHOUR_TLS_CERT", "LABHOUR_TLS_KEY")


def _all_classes() -> Path:
    given = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".local/share") / "labhour"


def folder(values: Mapping[str, str]) -> Path:
    """Recorded in .env, since XDG_DATA_HOME can differ from one shell to the next."""
    return Path(values.get("LABHOUR_DATA") or _all_classes() / values.get("LABHOUR_CLASS", ""))


def saved() -> Values:
    """What .env says, once it has been brought back if it was lost."""
    values = config.read()
    if not values.get("LABHOUR_HOME") and (kept := _lost_class(values.get("LABHOUR_CLASS", ""))):
        found = config.read_all(kept) | _files_brought_back(kept) | config.read_all()
        if not ENV_FILE.exists():
            write_private(ENV_FILE, kept.read_text())
        config.write(found | {"LABHOUR_DATA": str(kept.parent)})
        values = config.read()
        say(
            f"Found your class again, in {kept.parent}. To start another instead, run `make down`, and then: "
            "echo LABHOUR_CLASS=new-name > .env"
        )
    _check_not_a_copy(values)
    return values


def _files_in_checkout(values: Mapping[str, str]) -> dict[str, Path]:
    """By setting, each one's path from the checkout."""
    named = {name: Path(values[name]) for name in _FILES if values.get(name)}
    checkout = values["LABHOUR_HOME"]
    return {name: path.relative_to(checkout) for name, path in named.items() if path.is_relative_to(checkout)}


def _files_brought_back(kept: Path) -> Values:
    paths = {name: ROOT / path for name, path in _files_in_checkout(config.read(kept)).items()}
    for name, path in paths.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(kept.with_name("files") / name, path)
    return {name: str(path) for name, path in paths.items()}


def _lost_class(named: str) -> Path | None:
    """The kept .env of the class named, else of this checkout's, else of one whose checkout is gone."""
    homes = {
        kept: Path(config.read(kept).get("LABHOUR_HOME", ""))
        for kept in sorted(_all_classes().glob(f"*/{_KEPT}"))
    }
    if named:
        return next((kept for kept in homes if kept.parent.name == named), None)
    found = [kept for kept, checkout in homes.items() if checkout == ROOT]
    if not (found or IN_THE_CHECKOUT.exists()):
        found = [kept for kept, checkout in homes.items() if not (checkout / "compose.yaml").exists()]
    if len(found) > 1:
        classes = ", ".join(f"{kept.parent.name} (from {homes[kept]})" for kept in found)
        message = (
            f"This checkout has no class, and {_all_classes()} has these: {classes}. Choose one, or a "
            "new name, with: echo LABHOUR_CLASS=NAME >> .env"
        )
        raise Refusal("several_classes", message)
    return found[0] if found else None


def _check_not_a_copy(values: Mapping[str, str]) -> None:
    """A moved checkout keeps its class. A copied one would take over the original's containers and data."""
    if not (name := values.get("LABHOUR_CLASS")):
        return
    for said in (values, config.read(folder(values) / _KEPT)):
        other = Path(said.get("LABHOUR_HOME") or ROOT) / ".env"
        if (
            other.exists()
            and not other.samefile(ENV_FILE)
            and config.read(other).get("LABHOUR_CLASS") == name
        ):
            message = f".env is a copy of {other} and names its class. Delete this copy to start a new class."
            raise Refusal("copied_checkout", message)


def check(values: Mapping[str, str]) -> None:
    """Or an empty class would start in place of one that was left behind."""
    if (recorded := values.get("LABHOUR_DATA")) and not Path(recorded).is_dir():
        message = (
            f"The class's folder, {recorded}, is gone. Bring it back, or correct LABHOUR_DATA in .env. "
            "To go on without it, delete that line."
        )
        raise Refusal("class_folder_gone", message)


def keep(values: Values) -> Values:
    """Write .env, and its copy."""
    own = folder(values)
    own.mkdir(mode=0o700, parents=True, exist_ok=True)
    (own / "files").mkdir(exist_ok=True)
    for name in _files_in_checkout(values):
        (own / "files" / name).unlink(missing_ok=True)
        shutil.copy(values[name], own / "files" / name)
    values = values | {"LABHOUR_DATA": str(own)}
    config.write(values)
    write_private(own / _KEPT, ENV_FILE.read_text())
    return values


def move(old: Path, new: Path) -> None:
    """It may be killed anywhere and run again. Until the new folder is whole, the old one is."""
    copied, spent = old / "copied", old.with_suffix(".spent")
    if old.exists() and not new.exists():
        try:
            old.rename(new)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            draft = new.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(old, draft, ignore=shutil.ignore_patterns("*.sock", copied.name))
            copied.touch()
            os.sync()
            draft.rename(new)
            os.sync()
    if copied.exists():
        old.rename(spent)
    if old.exists():
        raise Refusal(
            "two_classes", f"Both {old} and {new} hold a class. Move away the one that you don't want."
        )
    shutil.rmtree(spent, ignore_errors=True)
