"""`labhour lab`: an instructor's own labs."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from pathlib import Path

from labhour.commands import subcommands
from labhour.config import labs_folder
from labhour.offline.packet_proof import prove
from labhour.offline.question_lab import split_questions
from labhour.printing import output
from labhour.printing.world_trial import report_trial
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import BUILT_IN, LAB_NAME, Catalog
from labhour_episodes.host.values import WORLD_FILE
from labhour_episodes.proof import SEEDS

_PLACEHOLDER = "NEW_LAB"


def define_lab(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    new = add("new", _new)
    new.add_argument("name", metavar="NAME", help="lower-case letters, digits, - and _")
    new.add_argument(
        "--world", action="store_true", help="a lab that grades what an agent does, not its files"
    )
    new.add_argument(
        "--questions",
        type=Path,
        metavar="FILE",
        help="a world that asks the questions in this CSV, .xlsx, JSON or JSON Lines file",
    )
    test = add("test", _test)
    test.add_argument("name", metavar="NAME")
    test.add_argument(
        "--seeds",
        type=_seeds,
        default=SEEDS,
        metavar="N",
        help=f"for each of a world's tasks (default: {SEEDS})",
    )


def _seeds(text: str) -> int:
    if not (text.isdecimal() and 2 <= int(text) <= 10_000):
        raise ArgumentTypeError("must be a number from 2 to 10000")
    return int(text)


def _new(args: Namespace) -> int:
    """Write a small working lab under LABHOUR_LABS, for you to edit."""
    root = labs_folder()
    if root is None:
        raise Refusal(
            "labs_folder_unset", "Set LABHOUR_LABS to a folder for your labs, in .env or the environment."
        )
    if not LAB_NAME.fullmatch(args.name):
        raise Refusal("invalid_lab_name", "A lab's name has up to 40 lower-case letters, digits, - and _.")
    folder = root / args.name
    if folder.exists() or args.name in Catalog().names():
        raise Refusal(
            "lab_exists", f"There is already a lab or folder named {args.name}. Choose another name."
        )
    kind = "_questions" if args.questions else "_world" if args.world else ""
    template = BUILT_IN / f"{kind}_template"
    split = split_questions(args.questions) if args.questions else None
    words = {_PLACEHOLDER: args.name, **(split.words if split else {})}
    for source in template.rglob("*"):
        if source.is_file() and source.parent.name != "__pycache__":
            target = folder / source.relative_to(template)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(_filled_in(source.read_text(encoding="utf-8"), words).encode())
    for name, data in split.files.items() if split else ():
        (folder / "private" / name).write_bytes(data)
    first = "handout.md" if split else WORLD_FILE if args.world else "lab.toml"
    text = f"Wrote {folder}. Edit its {first}, then run: labhour lab test {args.name}"
    text = f"{split.summary}\n{text}" if split else text
    return output.done(args.json, {"lab": args.name, "folder": str(folder)}, text)


def _filled_in(text: str, words: Mapping[str, str]) -> str:
    return re.sub("|".join(map(re.escape, words)), lambda found: words[found[0]], text)


def _test(args: Namespace) -> int:
    """Try a lab: a world's tasks on many seeds, or a packet lab's reference and starter."""
    try:
        lab = Catalog(labs_folder()).get(args.name)
        if lab.is_world:
            return report_trial(lab, args.seeds, args.json)
        mistakes, warnings, grades = prove(lab)
        if (lab.folder / WORLD_FILE).exists():
            warnings.append(
                f"{lab.name}/{WORLD_FILE} is not used, since lab.toml has [packet] and [[checks]]."
            )
    except Refusal as refusal:
        if refusal.code != "invalid_lab":
            raise
        mistakes, warnings, grades = [refusal.message], [], {}
    value = {"lab": args.name, "ok": not mistakes, "mistakes": mistakes, "warnings": warnings}
    value |= {name: grade.to_json() for name, grade in grades.items()}
    good = f"{args.name}: the reference passes, and the untouched starter fails."
    if grades and not lab.spec.checks:
        good = f"{args.name}: staff mark all of it by hand, and its files are in order."
    for warning in () if args.json else warnings:
        output.warn(f"labhour: {warning}")
    output.done(args.json, value, "\n".join(mistakes) or good)
    return output.FAILED if mistakes else output.DONE
