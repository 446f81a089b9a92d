"""Running an agent under `replay --then-live`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple

from labhour.client import Client, Session
from labhour.episode import Episode
from labhour.offline.going_on import GoingOn
from labhour.offline.local_server import serving
from labhour.offline.practice import OfflinePractice, find_world
from labhour.offline.replaying import Player, replay_variables
from labhour.runs.episodes import Practice, Wanted
from labhour.runs.evaluating import Examiner
from labhour.runs.laptop import LaptopRunner
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.redaction import without_secrets
from labhour_core.results.grades import Grade
from labhour_core.transcripts.recording import Recording
from labhour_episodes.host.pool import Worlds
from labhour_episodes.runner import Order


class WentOn(NamedTuple):
    player: Player
    status: int
    session: str | None
    """The new one, if one was needed."""
    grade: Grade | None = None


def go_on_in_a_session(
    recording: Recording, envelope: Any, run: Callable[[Mapping[str, str]], int]
) -> WentOn:
    """Of a lab with no tasks. `run` takes the agent's variables, and gives its exit code."""
    with ExitStack() as stack:
        client = stack.enter_context(closing(Client.signed_in()))

        def close(session: Session) -> None:
            with suppress(Refusal, Unchecked):
                client.close_session(session)

        def begin(_replayed: Sequence[int]) -> Session:
            session = client.open_session(recording.envelope if envelope is None else envelope)
            stack.callback(close, session)
            return session

        going = GoingOn(recording, begin)
        with serving(*going.apps()) as url:
            status = run(replay_variables(recording, url))
        return WentOn(going.player, status, going.session().session_id if going.player.departure else None)


def go_on_in_an_episode(recording: Recording, envelope: Any, command: Sequence[str]) -> WentOn:
    """It is scored even if no request differs, since a fix may only stop sooner, or change the answer."""
    with ExitStack() as stack:
        practice = _practice(recording, envelope, stack)
        begun: list[tuple[Examiner, Episode]] = []

        def begin(replayed: Sequence[int]) -> Session:
            examiner = practice(Wanted(again=recording.session, replayed=tuple(replayed)))
            episodes = examiner.episodes()
            stack.callback(episodes.close)
            if (episode := next(episodes, None)) is None:
                raise Unchecked("world_failed", "The lab's code failed as it set the task up.")
            begun.append((examiner, episode))
            if recording.episode and without_secrets(episode.prompt) != recording.episode.prompt:
                raise Refusal("replay_differs", "The task's prompt has changed. Use `eval --again`.")
            return Session(episode.session_id, episode.api_key, episode.base_url, episode.tools_url)

        going = GoingOn(recording, begin)
        with serving(*going.apps()) as url:
            ran = LaptopRunner().run(Order(command, replay_variables(recording, url)))
        going.session()
        [(examiner, episode)] = begun
        grade = episode.finish_as(ran)
        return WentOn(going.player, ran.status or 0, grade.session, examiner.verdict([grade]))


def _practice(recording: Recording, envelope: Any, stack: ExitStack) -> Callable[[Wanted], Examiner]:
    if recording.exercise:
        client = stack.enter_context(closing(Client.signed_in()))
        return lambda wanted: Practice(client, recording.exercise, envelope, wanted)
    worlds, lab = stack.enter_context(Worlds()), find_world(recording.lab)
    return lambda wanted: OfflinePractice(worlds, lab, envelope, wanted)
