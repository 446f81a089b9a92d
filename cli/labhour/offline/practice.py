"""Practice with no class: the world, its scripted model and the envelope, all in this process."""

import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from labhour.client import Json, Session
from labhour.config import labs_folder
from labhour.episode import Episode as ClientEpisode
from labhour.offline.labs import find_lab
from labhour.offline.local_server import serving
from labhour.printing import output
from labhour.runs.episodes import chosen_tasks
from labhour_core.course.envelope import check_envelope
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.labs.catalog import Catalog, Lab
from labhour_core.labs.demands import as_demanded
from labhour_core.limits import RECORDED_REPLY_CHARS
from labhour_core.results.grades import Grade
from labhour_episodes.episode import Episode
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WORLD_FILE, Seeded, WorldFault
from labhour_episodes.runner import Ran
from labhour_episodes.steps import Asked, MemoryLedger, Reply, Spent
from labhour_proxy.backends import Frames, fixture
from labhour_proxy.offline import OfflineModel, create_offline_app
from labhour_proxy.wire import Metered, Wire
from labhour_tools.fixtures import ToolResult
from labhour_tools.routes import WorldScope, tools_app


def find_world(name: str) -> Lab:
    """Not the copy that `labhour start` makes, which has no private files."""
    catalog = Catalog(labs_folder())
    lab = catalog.get(name) if name in catalog.names() else find_lab(name, Path.cwd())
    if not lab.is_world:
        raise Refusal("not_a_world", f"{name} has no tasks. Use `labhour tools` and `labhour check` for it.")
    if not (lab.folder / WORLD_FILE).is_file():
        message = f"{name}'s {WORLD_FILE} is not on this machine. Practise in class: leave out --offline."
        raise Refusal("lab_unavailable", message)
    return lab


class OfflinePractice:
    """Each task, so many times, on fresh seeds."""

    def __init__(self, worlds: Worlds, lab: Lab, envelope: Any, tasks: Sequence[str], repeat: int) -> None:
        self._worlds, self._lab = worlds, lab
        self._envelope = _within_bands(lab, envelope)
        try:
            known = worlds.outline(lab).tasks
        except WorldFault as fault:
            output.warn(fault.detail)
            raise
        self._tasks = [task for task in chosen_tasks(known, tasks) for _ in range(repeat)]
        self._unmade: list[Grade] = []
        self.due = len(self._tasks)

    def episodes(self) -> Iterator[ClientEpisode]:
        for task in self._tasks:
            run = _Run(self._worlds, Seeded(self._lab, task, secrets.token_hex(16)), self._envelope)
            try:
                prompt = run.episode.begin()
            except Refusal:
                self._unmade.append(run.finish(Ran()))
                continue
            with serving(create_offline_app(run), tools_app(run.scope, lambda: None)) as url:
                yield ClientEpisode(prompt, Session("offline", "offline", f"{url}/v1", url), run.finish)

    def verdict(self, results: Sequence[Grade]) -> Grade:
        return Grade.of(episodes=[*results, *self._unmade], pass_mark=self._lab.spec.policy.pass_mark)


def _within_bands(lab: Lab, envelope: Any) -> Json:
    """Its exercise's id plays no part, since there is no exercise."""
    policy = lab.spec.policy
    if envelope is None:
        return lab.spec.envelope.under(lab.name, policy)
    named = envelope | {"exercise_id": lab.name} if isinstance(envelope, dict) else envelope
    if findings := check_envelope(named, lab.name, policy.bands.model_dump()).findings:
        raise Refusal(findings[0].code, " ".join(finding.message for finding in findings))
    return dict(named)


class _Run(OfflineModel):
    """What a class's proxy, tool server and ledger are to one episode."""

    def __init__(self, worlds: Worlds, seeded: Seeded, envelope: Json) -> None:
        super().__init__(seeded.lab)
        self._ledger, self._envelope, self._lock = MemoryLedger(secrets.token_hex(8)), envelope, Lock()
        self.episode = Episode(worlds, seeded, self._ledger)
        self._turns = self._tokens = 0

    def admit(self, wire: Metered) -> int:
        with self._lock:
            left = self._envelope["local_token_budget"] - self._tokens - wire.prompt_estimate
            if isinstance(wire, Wire) and self._turns >= self._envelope["max_turns"]:
                raise self._spent("turns_exhausted", "This episode has used all of its max_turns.")
            if left < wire.least_cap:
                message = "This prompt does not fit in what is left of the episode's local_token_budget."
                raise self._spent("token_budget_exhausted", message)
            self._turns += isinstance(wire, Wire)
            return int(min(left, super().admit(wire), self.lab.spec.policy.max_output_tokens))

    def frames(self, wire: Wire, cap: int) -> Frames:
        with self._lock:
            answer = self.episode.scripted(wire.conversation)
        tools = [tool.wire_name for tool in self.episode.tools()]
        yield from fixture.spoken(as_demanded(answer, wire.demand, tools), wire, cap)

    def settle(self, wire: Metered) -> None:
        asked = tuple(Asked(call["name"], call["args"]) for call in wire.tally.tool_calls)
        text = clip(wire.tally.text, RECORDED_REPLY_CHARS)
        with self._lock:
            self._tokens += wire.tally.usage.tokens
            self._ledger.add(Reply(text, asked, wire.tally.usage.tokens, isinstance(wire, Wire)))

    def scope(self, _session: str | None) -> WorldScope:
        return WorldScope(self.episode.tools(), self._call)

    def _call(self, name: str, args: Any) -> ToolResult:
        with self._lock:
            made = self.episode.call(name, args)
        return ToolResult(made.status, made.result)

    def finish(self, ran: Ran) -> Grade:
        with self._lock:
            self.episode.end(ran.ending(), ran.printed)
            grade = self.episode.score(self.lab.spec.policy.pass_mark).grade
        for detail in self._ledger.told[:1]:
            output.warn(detail)  # Whoever runs a world offline has its file.
        return grade

    def _spent(self, code: str, message: str) -> Refusal:
        self._ledger.add(Spent(code))
        return Refusal(code, message)
