"""Finding a lab from where a student works."""

from pathlib import Path

from labhour.config import labs_folder
from labhour_core.labs.catalog import Catalog, Lab

COPIES = ".labhour"
"""Where, in a student's folder, `labhour start` keeps a lab that came from the server."""


def find_lab(name: str, near: Path = Path()) -> Lab:
    """The copy beside the student's work, else the instructor's own, else the built-in one."""
    return Catalog(near / COPIES, Path(COPIES), labs_folder()).get(name)
