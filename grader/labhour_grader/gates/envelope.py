"""An envelope is for today's exercise and within its bands."""

from labhour_core.envelope import HINTS, check_envelope
from labhour_core.jsonio import parse
from labhour_core.verdict import Verdict
from labhour_grader.checking.gate import Docs, Gate, NoOptions, Setting


def run(docs: Docs, options: NoOptions, setting: Setting) -> Verdict:
    where, envelope = docs["envelope"]
    return check_envelope(envelope, setting.exercise_id, setting.policy.bands.model_dump(), where)


GATE = Gate(run, NoOptions, {"envelope": parse}, hints=HINTS)
