"""From what came out of the sandbox to findings. These hold counts, and never a word that the code wrote."""

from labhour_core.jsonio import is_integer
from labhour_core.lab import Sandbox
from labhour_core.verdict import Finding
from labhour_grader.code.cases import Case, read_answer
from labhour_sandbox.protocol import Result

_RERUN_HINT = (
    "Apply your diff to a fresh copy of the starter and run the starter's own tests there. "
    "The report must say what happened."
)


def visible_tests(spec: Sandbox, result: Result) -> Finding | None:
    passed, failed = _tally(result.answers)
    if result.ending != "finished":
        code, seen = "tests_failed", _stopped(spec, result)
    elif failed:
        code, seen = "tests_failed", "they failed"
    elif not passed:
        code, seen = (
            "tests_not_executed",
            "none ran to its end: they were skipped, or the process ended early",
        )
    else:
        return None
    message = f"The report is contradicted. It says that the tests passed; when the server ran them, {seen}."
    return Finding(code, spec.patch, message, _RERUN_HINT)


def hidden_cases(spec: Sandbox, cases: list[Case], result: Result) -> Finding | None:
    answers = result.answers if len(result.answers) <= len(cases) else []
    missed = len(cases) - sum(map(Case.is_met_by, cases, answers))
    if result.ending != "finished":
        message = f"{missed} of {len(cases)} hidden cases failed, and {_stopped(spec, result)}."
    elif missed:
        message = f"{missed} of {len(cases)} hidden cases failed."
    else:
        return None
    return Finding("hidden_cases_failed", spec.patch, message, spec.hint)


def _tally(answers: list[str]) -> tuple[int, int]:
    match [read_answer(line) for line in answers[:2]]:
        case [{"passed": passed, "failed": failed}] if is_integer(passed) and is_integer(failed):
            return passed, failed
    return 0, 0


def _stopped(spec: Sandbox, result: Result) -> str:
    if result.ending == "out_of_time":
        return f"the code was stopped at the limit of {spec.seconds} s"
    return "the code was stopped for printing too much"
