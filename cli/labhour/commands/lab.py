"""`labhour lab`: an instructor's own labs."""

from argparse import ArgumentParser, Namespace

from labhour import output
from labhour.commands import subcommands
from labhour.config import labs_folder
from labhour.packet_proof import prove
from labhour_core.catalog import BUILT_IN, LAB_NAME, Catalog
from labhour_core.errors import Refusal

TEMPLATE = BUILT_IN / "_template"
_PLACEHOLDER = b"NEW_LAB"


def define_lab(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    add("new", _new).add_argument("name", metavar="NAME", help="lower-case letters, digits, - and _")
    add("test", _test).add_argument("name", metavar="NAME")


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
    for source in TEMPLATE.rglob("*"):
        if source.is_file() and source.parent.name != "__pycache__":
            target = folder / source.relative_to(TEMPLATE)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes().replace(_PLACEHOLDER, args.name.encode()))
    text = f"Wrote {folder}. Edit its lab.toml, then run: labhour lab test {args.name}"
    return output.done(args.json, {"lab": args.name, "folder": str(folder)}, text)


def _test(args: Namespace) -> int:
    """Check lab.toml, and prove that the reference passes and the untouched starter fails."""
    try:
        mistakes, warnings, grades = prove(Catalog(labs_folder()).get(args.name))
    except Refusal as refusal:
        if refusal.code != "invalid_lab":
            raise
        mistakes, warnings, grades = [refusal.message], [], {}
    value = {"lab": args.name, "ok": not mistakes, "mistakes": mistakes, "warnings": warnings}
    value |= {name: grade.to_json() for name, grade in grades.items()}
    good = f"{args.name}: the reference passes, and the untouched starter fails."
    for warning in () if args.json else warnings:
        output.warn(f"labhour: {warning}")
    output.done(args.json, value, "\n".join(mistakes) or good)
    return output.FAILED if mistakes else output.DONE
