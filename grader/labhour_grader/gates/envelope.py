"""An envelope is for today's exercise and within its bands."""

from labhour_grader.gate import Docs, Gate, NoOptions, Setting
from labhour_shared.envelope import check_envelope
from labhour_shared.jsonio import parse
from labhour_shared.verdict import Verdict


def run(docs: Docs, options: NoOptions, setting: Setting) -> Verdict:
    where, envelope = docs["envelope"]
    return check_envelope(envelope, setting.exercise_id, setting.policy.bands.model_dump(), where)


GATE = Gate(run, NoOptions, {"envelope": parse})
