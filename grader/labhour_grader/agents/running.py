"""One run of an agent, and whose fault it is if that goes wrong."""

import re
from contextlib import closing, suppress
from pathlib import Path

from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import printable, uncoloured
from labhour_core.labs.agent_env import agent_variables, answer_from, episode_variables
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Agent
from labhour_core.labs.packets import Files
from labhour_core.results.verdict import Finding
from labhour_grader.agents.relay import AgentRelay
from labhour_grader.code import NO_SANDBOX, encoded
from labhour_grader.code.cases import read_answer
from labhour_grader.code.judge import why_stopped
from labhour_grader.code.packages import import_finding, require_packages
from labhour_sandbox import protocol
from labhour_store.work.episodes import EpisodeEnding

STDERR_CHARS = 2000
CROWDED = Finding("sandbox_crowded", "", "Another job used up something that all share in the sandbox.")
_CUT_OFF = Finding("episode_interrupted", "", "The class's server was away during this episode.")
_NO_KEY = "lhs_relayed"
_NOT_FOUND = re.compile(r"^ModuleNotFoundError: No module named '([^']+)'", re.MULTILINE)
_JOB_FOLDER = re.compile(r'(?<=File ")[^"\n]*/job(-[0-9a-f]{16})?/')


def folder_for(lab: Lab, exercise_id: str, policy: Policy, uploaded: Files) -> Files:
    """As `labhour start` left it on the laptop, with the student's files laid over it."""
    given = lab.starter_files() | lab.exercise_files(exercise_id, policy)
    return given | uploaded


def run_agent(
    lab: Lab, files: Files, prompt: str, relay: AgentRelay, socket: Path | None, *, alone: bool = False
) -> EpisodeEnding:
    try:
        with closing(relay):
            spec = _runnable(lab)
            if socket is None:
                raise protocol.Unavailable(NO_SANDBOX)
            require_packages(lab, socket)
            task = {"command": spec.command, "env": _variables(relay.target.session_id, prompt)}
            job = protocol.Job(encoded(files), task, spec.seconds, "agent", alone)
            result = protocol.run(socket, job, relay)
        return _ending(spec, result, relay.was_cut_off, socket)
    except protocol.Unavailable as cause:
        why = f"The sandbox has not run the agent: {cause}."
        return EpisodeEnding(ours=Finding("sandbox_unavailable", "", why))
    except (Refusal, Unchecked) as cause:
        return EpisodeEnding(ours=Finding("lab_unavailable", "", cause.message))


def _runnable(lab: Lab) -> Agent:
    if lab.spec.agent is None:
        raise Refusal("invalid_lab", "The lab no longer has an [agent] table.")
    return lab.spec.agent


def _variables(session_id: str, prompt: str) -> dict[str, str]:
    """The runner fills in the answer file's path."""
    addresses = agent_variables(f"{protocol.RELAY}/v1", _NO_KEY, f"{protocol.RELAY}/s/{session_id}")
    return addresses | episode_variables(prompt, "") | {"LABHOUR_SESSION": session_id}


def _ending(spec: Agent, result: protocol.Result, was_cut_off: bool, socket: Path) -> EpisodeEnding:
    status, written = None, None
    match read_answer(result.answers[-1]) if result.answers else None:
        case {"status": int(code), "answer": str() | None as in_hex}:
            status = code
            with suppress(ValueError):
                written = None if in_hex is None else bytes.fromhex(in_hex)
    stderr = _JOB_FOLDER.sub("", printable(uncoloured(result.stderr[-2 * STDERR_CHARS :])))
    stderr = stderr[-STDERR_CHARS:].rstrip()
    theirs = _fault(spec, result, status, stderr, socket)
    ours = _CUT_OFF if was_cut_off or result.stalled else CROWDED if theirs and result.crowded else None
    answer = answer_from(written, result.stdout.encode())
    return EpisodeEnding(answer, ours, theirs, {"stderr": stderr} if stderr else {})


def _fault(
    spec: Agent, result: protocol.Result, status: int | None, stderr: str, socket: Path
) -> Finding | None:
    if result.ending != "finished":
        return Finding("agent_stopped", "", f"The agent was stopped {why_stopped(result, spec.seconds)}.")
    if status == 0:
        return None
    if missing := _NOT_FOUND.findall(stderr):
        return import_finding(missing[-1], "", socket)
    how = "was killed" if status is None or status < 0 else f"exited with {status}"
    return Finding("agent_crashed", "", f"The agent {how}.")
