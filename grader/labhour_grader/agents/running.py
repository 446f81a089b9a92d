"""The sandbox as the runner of a student's agent."""

import re
from collections.abc import Callable
from contextlib import closing, suppress

from labhour_core.inputs.text import printable, uncoloured
from labhour_core.labs.agent_env import agent_variables
from labhour_core.results.verdict import Finding
from labhour_episodes.runner import Order, Ran, out_of
from labhour_episodes.steps import Fault, interrupted
from labhour_grader.agents.relay import AgentRelay
from labhour_grader.code.cases import read_answer
from labhour_grader.code.judge import why_stopped
from labhour_grader.sandbox import Sandbox
from labhour_sandbox import protocol

STDERR_CHARS = 2000
CROWDED = Finding("sandbox_crowded", "", "Another job used up something that all share in the sandbox.")
_NO_KEY = "lhs_relayed"
_LONGEST_SECONDS = 600
_NOT_FOUND = re.compile(r"^ModuleNotFoundError: No module named '([^']+)'", re.MULTILINE)
_JOB_FOLDER = re.compile(r'(?<=File ")[^"\n]*/job(-[0-9a-f]{16})?/')


def relayed_variables(session_id: str, prompt: str) -> dict[str, str]:
    addresses = agent_variables(f"{protocol.RELAY}/v1", _NO_KEY, f"{protocol.RELAY}/s/{session_id}")
    return addresses | {"LABHOUR_PROMPT": prompt, "LABHOUR_SESSION": session_id}


class SandboxRunner:
    """For one run. With `alone`, no other job runs meanwhile."""

    def __init__(
        self, sandbox: Sandbox, relay: AgentRelay, record: Callable[[Fault], None], *, alone: bool = False
    ) -> None:
        self._sandbox, self._relay, self._record, self._alone = sandbox, relay, record, alone

    def run(self, order: Order) -> Ran:
        task, seconds = {"command": order.command, "env": order.env}, order.seconds or _LONGEST_SECONDS
        try:
            with closing(self._relay) as relay:
                result = self._sandbox.run(
                    order.files or {}, task, seconds, "agent", alone=self._alone, relay=relay
                )
            ran = self._read(result, seconds)
        except protocol.Unavailable as cause:
            why = Finding("sandbox_unavailable", "", f"The sandbox has not run the agent: {cause}.")
            return Ran(None, stopped=why, blame="stack")
        if result.stalled:
            self._record(interrupted("The sandbox stood still"))
        return ran._replace(stopped=CROWDED, blame="stack") if result.crowded and ran.ending().cause else ran

    def _read(self, result: protocol.Result, seconds: int) -> Ran:
        stderr = _JOB_FOLDER.sub("", printable(uncoloured(result.stderr[-2 * STDERR_CHARS :])))
        ran = Ran(None, result.stdout.encode(), stderr[-STDERR_CHARS:].rstrip())
        match read_answer(result.answers[-1]) if result.answers else None:
            case {"status": int(code), "answer": str() | None as in_hex}:
                ran = ran._replace(status=code)
                with suppress(ValueError):
                    ran = ran._replace(written=None if in_hex is None else bytes.fromhex(in_hex))
        if result.ending != "finished":
            return ran._replace(status=None, stopped=out_of(why_stopped(result, seconds)))
        if ran.status != 0 and (missing := _NOT_FOUND.findall(ran.stderr)):
            return ran._replace(stopped=self._sandbox.import_finding(missing[-1], ""))
        return ran
