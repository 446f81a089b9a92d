"""Let a model patch a scratch copy of the task, run the tests there, and write a report and a diff."""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import labkit

HERE = Path(__file__).parent
PROMPT = (
    "Make clamp_span raise ValueError for an inverted range or a negative limit. Change only clamp_span.py. "
    "Stop when the tests are green, and write down why you stopped."
)
TOOL = {
    "name": "write_file",
    "description": "Replace the whole text of a file in the working folder.",
    "parameters": {
        "type": "object",
        "required": ["path", "content"],
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
    },
}
MAX_TURNS = 4


def run_tests(files, tests=None):
    """Return the exit code and the output. `tests` stands in for test_clamp.py, outside the diff."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in {**files, "test_clamp.py": tests or files["test_clamp.py"]}.items():
            labkit.write_text(Path(scratch, name), text)
        command = [sys.executable, "-m", "unittest", "test_clamp"]
        try:
            done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=20)
        except subprocess.TimeoutExpired:
            return 124, "The tests took over 20 seconds."
    return done.returncode, done.stderr.decode(errors="replace")[-2000:]


def write_file(files, name, args):
    args = args if name == TOOL["name"] and isinstance(args, dict) else {}
    path, content = args.get("path"), args.get("content")
    if not (isinstance(path, str) and re.fullmatch(r"\w+\.py", path) and isinstance(content, str)):
        return "Call write_file with the name of a .py file, without a folder, and its content."
    files[path] = content
    return f"Wrote {path}."


def ask_model(files, model, tests):
    """Change `files` as the model says. Return the tests' last exit code, if any, and why the run stopped."""
    listing = "\n".join(f"--- {name}\n{text}" for name, text in files.items())
    messages = [{"role": "system", "content": listing}, {"role": "user", "content": PROMPT}]
    tests_exit = None
    for _ in range(MAX_TURNS):
        message, _ = labkit.chat(messages, [TOOL], model)
        calls = labkit.tool_calls(message)
        if not calls:
            print(f"The model said: {message.get('content')!a}")
            return tests_exit, "model_stopped"
        results = [(call_id, write_file(files, name, args)) for call_id, name, args in calls]
        tests_exit, output = run_tests(files, tests)
        if tests_exit == 0:
            return tests_exit, "tests_green"
        messages.append(message)
        messages += [labkit.tool_result(call_id, f"{result}\n{output}") for call_id, result in results]
    return tests_exit, "turns_spent"


def diff(name, before, after):
    old = "/dev/null" if before is None else f"a/{name}"
    lines = difflib.unified_diff(
        (before or "").splitlines(), after.splitlines(), old, f"b/{name}", lineterm=""
    )
    return "".join(f"{line}\n" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="fixture", help="fixture, fixture:FAULT or live")
    parser.add_argument("--by-hand", metavar="FILE", help="ask no model: take FILE as the new clamp_span.py")
    parser.add_argument("--tests", metavar="FILE", help="run your own copy of the tests")
    parser.add_argument("--out", type=Path, help="default: run, or by-hand with --by-hand")
    args = parser.parse_args()
    args.out = args.out or HERE / ("by-hand" if args.by_hand else "run")

    before = {name: labkit.read_text(HERE / name) for name in ("clamp_span.py", "test_clamp.py")}
    files = dict(before)
    tests = args.tests and labkit.read_text(args.tests)
    if args.by_hand:
        files["clamp_span.py"] = labkit.read_text(args.by_hand)
        tests_exit, stop_reason = run_tests(files, tests)[0], "edited_by_hand"
    else:
        tests_exit, stop_reason = ask_model(files, args.model, tests)

    touched = sorted(name for name in files if files[name] != before.get(name))
    report = {
        "tests_ran": tests_exit is not None,
        "tests_exit": tests_exit,
        "stop_reason": stop_reason,
        "files_touched": touched,
    }
    labkit.write_json(args.out / "report.json", report)
    labkit.write_text(args.out / "diff.patch", "".join(diff(n, before.get(n), files[n]) for n in touched))
    print(f"{args.out.name}: {report!a}")


if __name__ == "__main__":
    main()
