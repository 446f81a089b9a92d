"""From what came out of the sandbox to findings. What hidden inputs led to is only ever counted."""

from labhour_core.inputs.jsonio import is_integer
from labhour_core.labs.lab import SandboxTable
from labhour_core.results.verdict import Finding
from labhour_grader.code.cases import Case, read_answer
from labhour_sandbox.protocol import Result

_LIMITS = {
    "too_much_output": "for printing too much",
    "too_much_memory": "for using too much memory",
    "too_much_disk": "for writing too many files",
    "too_many_requests": "for making too many requests",
}
_RERUN_HINT = (
    "Apply your diff to a fresh copy of the starter and run the starter's own tests there. "
    "The report must say what happened."
)


def visible_tests(spec: SandboxTable, result: Result) -> Finding | None:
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


def hidden_cases(spec: SandboxTable, cases: list[Case], result: Result) -> Finding | None:
    answers = result.answers if len(result.answers) <= len(cases) else []
    missed = len(cases) - sum(map(Case.is_met_by, cases, answers))
    if result.ending != "finished":
        message = f"{missed} of {len(cases)} hidden cases failed, and {_stopped(spec, result)}."
    elif missed:
        message = f"{missed} of {len(cases)} hidden cases failed."
    else:
        return None
    return Finding("hidden_cases_failed", spec.patch, message, spec.hint)


def hidden_tests(spec: SandboxTable, result: Result) -> Finding | None:
    passed, failed = _tally(result.answers)
    if result.ending != "finished":
        message = f"In the hidden tests, {_stopped(spec, result)}."
    elif failed:
        message = f"{failed} of {passed + failed} hidden tests failed."
    elif not passed:
        message = "No hidden test ran to its end: they were skipped, or the process ended early."
    else:
        return None
    return Finding("hidden_tests_failed", spec.patch, message, spec.hint)


def missing_module(result: Result) -> str | None:
    """For the visible tests only, in which nothing is secret."""
    match [read_answer(line) for line in result.answers[:2]]:
        case [{"missing": str(name)}]:
            return name
    return None


def why_stopped(result: Result, seconds: int) -> str:
    """Completes "it was stopped"."""
    return _LIMITS.get(result.ending, f"at the limit of {seconds} s")


def _tally(answers: list[str]) -> tuple[int, int]:
    match [read_answer(line) for line in answers[:2]]:
        case [{"passed": passed, "failed": failed}] if is_integer(passed) and is_integer(failed):
            return passed, failed
    return 0, 0


def _stopped(spec: SandboxTable, result: Result) -> str:
    return f"the code was stopped {why_stopped(result, spec.seconds)}"
