"""`labhour start`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from labhour.client import Client, Json
from labhour.commands import runs
from labhour.offline.labs import COPIES, find_lab
from labhour.offline.today import read_today
from labhour.printing import output
from labhour.runs.running import read_envelope
from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.tables import without_unknown
from labhour_core.labs.catalog import Catalog, Lab

Files = Mapping[str, bytes]


def define_start(parser: ArgumentParser) -> None:
    parser.add_argument("lab", metavar="LAB", help="a lab's name, or an open exercise's id")
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", help="default: a folder named LAB")
    parser.add_argument("--exercise", metavar="ID", help="default: the lab's newest open exercise")
    runs(parser, start)


def start(args: Namespace) -> int:
    if not args.exercise and (lab_name := _lab_of_exercise(args.lab, args.folder or Path(args.lab))):
        args.lab, args.exercise = lab_name, args.lab
    folder = args.folder or Path(args.lab)
    served, exercise = _from_class(args.lab, args.exercise, folder)
    with TemporaryDirectory() as scratch:
        if served:
            _write(Path(scratch), {f"{args.lab}/{name}": data for name, data in served.items()})
        lab = Catalog(Path(scratch)).get(args.lab) if served else find_lab(args.lab, folder)
        students = lab.starter_files()
        ours = _lab_copy(lab, folder) if served or lab.folder.parent.name == COPIES else {}
    if exercise:
        policy = lab.spec.policy.overridden(without_unknown(Policy, exercise["policy"]))
        ours |= lab.exercise_files(exercise["id"], policy)
        if "envelope.json" in ours and not _envelope_is_untouched(lab, folder):
            students["envelope.json"] = ours.pop("envelope.json")
    there = {name for name in students.keys() - ours.keys() if _inside(folder, name).exists()}
    kept = sorted(name for name in there if (folder / name).read_bytes() != students[name])
    written = {name: data for name, data in students.items() if name not in there} | ours
    _write(folder, written)
    result = {
        "lab": lab.name,
        "folder": str(folder),
        "exercise_id": exercise["id"] if exercise else None,
        "written": sorted(name for name in written if not name.startswith(f"{COPIES}/")),
        "kept": kept,
    }
    return output.done(args.json, result, _summary(result, "handout.md" in students, lab.is_world))


def _lab_of_exercise(name: str, folder: Path) -> str | None:
    """The other commands take an exercise's id, so students type one here too. A lab's name comes first."""
    if _is_here(name, folder) or (client := Client.if_signed_in()) is None:
        return None
    with closing(client), suppress(Refusal, Unchecked):
        labs: dict[str, str] = {one["id"]: one["lab"] for one in client.status()["exercises"]}
        return None if name in labs.values() else labs.get(name)
    return None


def _from_class(lab: str, wanted: str | None, folder: Path) -> tuple[Files | None, Json | None]:
    """The class's copy of the lab, and today's exercise. Without the class, a lab on this laptop will do."""
    client = Client.signed_in() if wanted else Client.if_signed_in()
    if client is None:
        return None, None
    try:
        exercises = [one for one in client.status()["exercises"] if one["lab"] == lab and one["open"]]
        files = client.lab_files(lab)
    except (Refusal, Unchecked) as cause:
        passing = isinstance(cause, Unchecked) or cause.code == "unknown_lab"
        if wanted or not passing or not _is_here(lab, folder):
            raise
        output.warn(f"labhour: {cause.message} Starting from the copy on this laptop.")
        return None, None
    finally:
        client.close()
    chosen = [one for one in exercises if one["id"] == wanted or not (wanted or one["simulated"])]
    if wanted and not chosen:
        ids = ", ".join(one["id"] for one in exercises) or "none"
        raise Refusal("unknown_exercise", f"{wanted!r} is no open exercise of {lab}. Open now: {ids}.")
    if len(chosen) > 1:
        ids = ", ".join(one["id"] for one in chosen)
        output.warn(f"labhour: {ids} are all open. Taking the last; --exercise chooses another.")
    return files, chosen[-1] if chosen else None


def _is_here(lab: str, folder: Path) -> bool:
    with suppress(Refusal):
        return bool(find_lab(lab, folder))
    return False


def _lab_copy(lab: Lab, folder: Path) -> dict[str, bytes]:
    """`check` and `tools` need the lab itself, unless they would find the same one without a copy."""
    files = lab.public_files()
    built_in = lab.name in Catalog().names() and Catalog().get(lab.name).public_files() == files
    if built_in and not (folder / COPIES / lab.name).exists():
        return {}
    return {f"{COPIES}/{lab.name}/{name}": data for name, data in files.items()}


def _envelope_is_untouched(lab: Lab, folder: Path) -> bool:
    """One that an earlier start wrote, for an earlier id or policy, is not yet the student's work."""
    with suppress(OSError, Refusal, Unchecked):
        if earlier := read_today(folder):
            given = lab.spec.envelope.under(earlier.exercise_id, lab.spec.policy.overridden(earlier.policy))
            return bool(read_envelope(folder / "envelope.json") == given)
    return False


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    plain = ".." not in name.split("/") and not re.search(r"[\\:\0]", name)
    if not (plain and path.resolve().is_relative_to(folder.resolve())):
        raise Refusal("path_outside_folder", f"{name!r} leads outside the folder, so nothing was written.")
    return path


def _write(folder: Path, files: Files) -> None:
    paths = {_inside(folder, name): data for name, data in files.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _summary(result: Json, has_handout: bool, is_world: bool) -> str:
    lines = [f"{result['lab']} is in {result['folder']}." + " Begin with handout.md." * has_handout]
    lines += [f"  wrote {name}" for name in result["written"]]
    lines += [f"  kept your {name}" for name in result["kept"]]
    if result["exercise_id"] is None:
        offline = (
            f"eval {result['lab']} --offline -- python agent.py" if is_world else f"tools {result['lab']}"
        )
        lines.append(
            f"No exercise was set. To work offline, run `labhour {offline}` in that folder. "
            "In class, sign in and start again once the exercise is open; your work is kept."
        )
    else:
        yours = " Check that your envelope.json has it." * ("envelope.json" in result["kept"])
        lines.append(f"Today's exercise id is {result['exercise_id']}.{yours}")
    return "\n".join(lines)
