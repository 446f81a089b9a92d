"""Running a student's command once for each episode, whoever sets and scores those."""

import codecs
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Protocol

from labhour.client import Json
from labhour.printing import output
from labhour.runs.episodes import Episode
from labhour.runs.running import agent_environment, find_program
from labhour_core.inputs.text import printable, uncoloured
from labhour_core.labs.agent_env import answer_from, episode_variables
from labhour_core.limits import EPISODE_ANSWER_BYTES, KIB

_ECHO_SECONDS = 0.2
_STOP_SECONDS = 3


class Examiner(Protocol):
    due: int
    """How many episodes are to come."""

    def episodes(self) -> Iterator[Episode]:
        """Each is begun when it is asked for, and finished before the next is."""

    def verdict(self, results: Sequence[Json]) -> Json:
        """Of the whole run, given what each `finish` returned."""


def evaluate(examiner: Examiner, command: Sequence[str]) -> Json:
    command = [find_program(command[0]), *command[1:]]
    results = []
    for number, episode in enumerate(examiner.episodes(), 1):
        answer, status = _run(command, episode)
        results.append(result := episode.finish(answer))
        outcome = f"{result['verdict']} {output.score_text(result['score'])}".strip()
        crash = f" (your command exited with {status}, which scores 0 on the server)" if status else ""
        output.warn(f"labhour: {number}/{examiner.due} {result['task']}: {outcome}{crash}")
    return examiner.verdict(results)


def _run(command: Sequence[str], episode: Episode) -> tuple[str, int]:
    """The answer and the exit code. Output goes through a file, so that a stray child cannot hold it open."""
    with TemporaryDirectory(prefix="labhour-", ignore_cleanup_errors=True) as folder:
        answer_file, printed = Path(folder, "answer.txt"), Path(folder, "stdout")
        env = agent_environment(episode.env | episode_variables(episode.prompt, str(answer_file)))
        with printed.open("wb") as writing, printed.open("rb") as reading:
            child = subprocess.Popen(command, env={"PYTHONUNBUFFERED": "1"} | env, stdout=writing)
            status = _follow(child, reading)
            reading.seek(max(0, reading.tell() - 4 * EPISODE_ANSWER_BYTES))
            return answer_from(_written(answer_file), reading.read()), status


def _written(answer_file: Path) -> bytes | None:
    if not answer_file.is_file():
        return None
    with answer_file.open("rb") as file:
        return file.read(4 * EPISODE_ANSWER_BYTES)


def _follow(child: subprocess.Popen[bytes], printed: IO[bytes]) -> int:
    """Show what it prints on stderr, until it ends. Ctrl-C reaches it too, and ends the whole run."""
    decoder, status, last = codecs.getincrementaldecoder("utf-8")("replace"), None, "\n"
    try:
        while status is None:
            try:
                status = child.wait(_ECHO_SECONDS)
            except subprocess.TimeoutExpired:
                status = None
            while piece := printed.read(64 * KIB):
                text = printable(uncoloured(decoder.decode(piece)).replace("\r\n", "\n"))
                last = text or last
                print(text, end="", file=sys.stderr, flush=True)
    finally:
        if status is None:
            _stop(child)
    if not last.endswith("\n"):
        print(file=sys.stderr)
    return status if status >= 0 else 128 - status


def _stop(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
