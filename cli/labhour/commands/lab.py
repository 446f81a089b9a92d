"""`labhour lab`: an instructor's own labs."""

import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from labhour import output
from labhour.commands import subcommands
from labhour.config import labs_folder
from labhour_core.catalog import BUILT_IN, LAB_NAME, Catalog, Lab
from labhour_core.errors import Refusal
from labhour_core.packets import Files
from labhour_core.schemas import Schema, schema_faults
from labhour_core.verdict import Verdict
from labhour_grader.checking.grading import grade, lab_mistakes
from labhour_grader.code import check_patch, has_patch, sandbox_is_up, sandbox_mistakes

TEMPLATE = BUILT_IN / "_template"
_PLACEHOLDER = b"NEW_LAB"
_START_SECONDS = 30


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
    verdicts: dict[str, Verdict] = {}
    warnings: list[str] = []
    try:
        lab = Catalog(labs_folder()).get(args.name)
        mistakes = [*lab_mistakes(lab), *sandbox_mistakes(lab)] or list(_reply_mistakes(lab))
        if not mistakes:
            warnings = list(_loose_patterns(lab))
            starter = lab.files("starter")
            verdicts["reference"] = _graded(lab, starter | lab.files("private/reference"))
            verdicts["starter"] = _graded(lab, starter)
            mistakes = list(_proof_mistakes(lab, verdicts["reference"], verdicts["starter"]))
    except Refusal as refusal:
        if refusal.code != "invalid_lab":
            raise
        mistakes = [refusal.message]
    value = {"lab": args.name, "ok": not mistakes, "mistakes": mistakes, "warnings": warnings}
    value |= {name: verdict.to_json() for name, verdict in verdicts.items()}
    good = f"{args.name}: the reference passes, and the untouched starter fails."
    for warning in () if args.json else warnings:
        output.warn(f"labhour: {warning}")
    output.done(args.json, value, "\n".join(mistakes) or good)
    return output.FAILED if mistakes else output.DONE


def _graded(lab: Lab, files: Files) -> Verdict:
    """As the server would, except that a patch runs here with no isolation: it is the author's own."""
    packet = {path: data for path, data in files.items() if lab.spec.packet.wants(path)}
    verdict = grade(lab, packet, None, lab.spec.policy).to_verdict()
    if verdict.verdict != "pass" or not has_patch(lab):
        return verdict
    with _own_sandbox() as socket:
        ran = check_patch(lab, packet, socket)
    return verdict if ran.verdict == "pass" else ran


@contextmanager
def _own_sandbox() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        socket = Path(folder, "s")
        command = [sys.executable, "-P", "-m", "labhour_sandbox", "--socket", str(socket), "--trusted"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sandbox:
            try:
                deadline = time.monotonic() + _START_SECONDS
                while sandbox.poll() is None and time.monotonic() < deadline and not sandbox_is_up(socket):
                    time.sleep(0.02)
                yield socket
            finally:
                sandbox.terminate()


def _reply_mistakes(lab: Lab) -> Iterator[str]:
    """A reply that only arguments which the tool refuses could reach."""
    for index, tool in enumerate(lab.spec.tools):
        for position, reply in enumerate(tool.replies):
            for fault in schema_faults(tool.parameters, reply.when):
                if fault.kind != "required" and fault.key:
                    key = f"tools[{index}].replies[{position}].when"
                    yield f"{lab.name}/lab.toml: {key}: no valid call matches it: {fault.message}"


def _loose_patterns(lab: Lab) -> Iterator[str]:
    schemas = {f"tools[{index}].parameters": tool.parameters for index, tool in enumerate(lab.spec.tools)}
    for index, check in enumerate(lab.spec.checks):
        if check.gate == "schema" and isinstance(schema := check.options.get("schema"), dict):
            schemas[f"checks[{index}].options.schema"] = schema
    for key, schema in schemas.items():
        for pattern in Schema(schema, "lab.toml").loose_patterns():
            yield (
                f"{lab.name}/lab.toml: {key}: the pattern {pattern} accepts any string that holds a match. "
                f"To match the whole string, write ^({pattern.removeprefix('^').removesuffix('$')})$."
            )


def _proof_mistakes(lab: Lab, reference: Verdict, starter: Verdict) -> Iterator[str]:
    if not (lab.folder / "handout.md").is_file():
        yield f"{lab.name}/handout.md: the lab has no handout."
    if reference.verdict != "pass":
        findings = output.findings_text(reference.to_json()["findings"])
        yield "\n".join(
            [f"{lab.name}/private/reference: laid over the starter, it does not pass:", *findings]
        )
    if starter.verdict == "pass":
        yield f"{lab.name}/starter: it passes untouched, so the checks ask nothing of a student."
