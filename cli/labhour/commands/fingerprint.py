"""`labhour fingerprint`."""

from argparse import ArgumentParser, Namespace

from labhour.commands import runs
from labhour.printing import output
from labhour_core.inputs.files import read_doc, read_file
from labhour_grader.formats.runs import fingerprint, read_run


def define_fingerprint(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="a run, or a list of OpenAI chat messages")
    runs(parser, _fingerprint)


def _fingerprint(args: Namespace) -> int:
    rows = [
        {
            "file": file,
            "fingerprint": fingerprint(read_run(read_doc(read_file(file), file).value, file).calls),
        }
        for file in args.files
    ]
    return output.done(args.json, rows, "\n".join(f"{row['fingerprint']}  {row['file']}" for row in rows))
