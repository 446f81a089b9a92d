"""Practice with no class: the world, its scripted model and the envelope, all in this process."""

import secrets
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from labhour.client import Json, Session
from labhour.config import labs_folder
from labhour.episode import LAB_EDITED
from labhour.episode import Episode as ClientEpisode
from labhour.offline.labs import find_lab
from labhour.offline.local_server import serving
from labhour.offline.replaying import as_recorded
from labhour.offline.taping import OfflineTape, now_ms
from labhour.printing import output
from labhour.runs.episodes import Wanted
from labhour.runs.kept import KeptSession, keep, read_kept
from labhour_core.course.envelope import check_envelope
from labhour_core.errors import Refusal
from labhour_core.inputs.redaction import without_secrets
from labhour_core.inputs.text import clip
from labhour_core.labs.catalog import Catalog, Lab
from labhour_core.labs.demands import as_demanded
from labhour_core.limits import RECORDED_REPLY_CHARS
from labhour_core.results.grades import Grade
from labhour_core.transcripts.recording import CallStep, EpisodeRecord, Recording, ServedTool
from labhour_episodes.episode import Episode
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WORLD_FILE, Seeded, WorldFault
from labhour_episodes.runner import Ran
from labhour_episodes.scoring import Marked
from labhour_episodes.steps import Asked, Ending, MemoryLedger, Reply, Spent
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
    def __init__(self, worlds: Worlds, lab: Lab, envelope: Any, wanted: Wanted) -> None:
        self._worlds, self._lab, self._lab_sha256 = worlds, lab, lab.sha256()
        self._envelope = _within_bands(lab, envelope)
        try:
            public = worlds.outline(lab).tasks
        except WorldFault as fault:
            output.warn(fault.detail)
            raise
        self._earlier = self._own(wanted.again) if wanted.again else None
        self._replayed = wanted.replayed
        self._tasks = (wanted._replace(tasks=[self._earlier.task]) if self._earlier else wanted).among(public)
        self._unmade: list[Grade] = []
        self._answered: list[Grade] = []
        """The results, each with the whole of its answer."""
        self.due = len(self._tasks)

    def episodes(self) -> Generator[ClientEpisode, None, None]:
        for task in self._tasks:
            seed = self._earlier.seed if self._earlier else secrets.token_hex(16)
            run = _Run(self._worlds, Seeded(self._lab, task, seed), self._envelope)
            if self._earlier and self._replayed:
                run.go_on_from(self._earlier.recording, self._replayed)
            try:
                prompt = run.begin()
            except Refusal:
                self._unmade.append(run.finish(Ran()).grade)
                continue
            model = run.tape.listening_to(create_offline_app(run))
            with serving(model, tools_app(run.scope, lambda: None)) as url:
                session = Session(run.id, "offline", f"{url}/v1", url)
                yield ClientEpisode(prompt, session, partial(self._finish, run))

    def verdict(self, results: Sequence[Grade]) -> Grade:
        pass_mark = self._lab.spec.policy.pass_mark
        grade = Grade.of(episodes=[*results, *self._unmade], pass_mark=pass_mark)
        try:
            overall = None if grade.error else self._worlds.overall(self._lab, self._answered)
        except WorldFault as fault:
            output.warn(fault.detail)
            return Grade.erred(fault.cause)._replace(episodes=grade.episodes)
        return grade if overall is None else grade.with_score(overall, pass_mark)

    def _own(self, session: str) -> KeptSession:
        kept = read_kept(session)
        if kept is None or kept.recording.lab != self._lab.name:
            raise Refusal("unknown_episode", f"{session} is no offline episode of {self._lab.name}.")
        if kept.lab_sha256 != self._lab_sha256:
            output.warn(LAB_EDITED)
        return kept

    def _finish(self, run: "_Run", ran: Ran) -> Grade:
        marked, seeded = run.finish(ran), run.episode.seeded
        self._answered.append(marked.grade._replace(answer=run.answer))
        grade = marked.grade._replace(session=run.id)
        recording = run.recording(marked._replace(grade=grade))
        try:
            keep(
                KeptSession(
                    task=seeded.task, seed=str(seeded.seed), lab_sha256=self._lab_sha256, recording=recording
                )
            )
        except OSError as error:
            output.warn(f"labhour: this episode's transcript was not kept. {error}")
            return marked.grade
        return grade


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
        self.id, self.tape = secrets.token_hex(16), OfflineTape()
        self._ledger, self._envelope, self._lock = MemoryLedger(self.id), envelope, Lock()
        self.episode = Episode(worlds, seeded, self._ledger)
        self._turns = self._tokens = 0
        self._began_ms, self._record = now_ms(), EpisodeRecord()

    def go_on_from(self, earlier: Recording, replayed: Sequence[int]) -> None:
        calls = [step for step in earlier.steps if isinstance(step, CallStep)]
        for call in (calls[place] for place in replayed):
            asked = tuple(Asked(one.name, one.args) for one in call.asked)
            reply = Reply(call.text, asked, call.tokens, call.path != "/embeddings")
            self._ledger.add(reply)
            self._turns, self._tokens = self._turns + reply.turn, self._tokens + reply.tokens
        self._record = EpisodeRecord(continues=earlier.session)

    def begin(self) -> str:
        prompt = self.episode.begin()
        self._record = self._record.model_copy(update={"prompt": without_secrets(prompt)})
        return prompt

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
        reply = Reply(text, asked, wire.tally.usage.tokens, isinstance(wire, Wire))
        with self._lock:
            self._tokens += reply.tokens
            self._ledger.add(reply)
            self.tape.call(wire, reply)

    def scope(self, _session: str | None) -> WorldScope:
        return WorldScope(self.episode.tools(), self._call)

    def _call(self, name: str, args: Any) -> ToolResult:
        began_ms = now_ms()
        with self._lock:
            made = self.episode.call(name, args)
            self.tape.tool(made, began_ms)
        return ToolResult(made.status, made.result)

    def finish(self, ran: Ran) -> Marked:
        with self._lock:
            self.episode.end(ran.ending(), ran.printed)
            marked = self.episode.score(self.lab.spec.policy.pass_mark)
        for detail in self._ledger.told[:1]:
            output.warn(detail)  # Whoever runs a world offline has its file.
        return marked

    @property
    def answer(self) -> str:
        return next(step.answer for step in self._ledger.steps() if isinstance(step, Ending))

    def recording(self, marked: Marked) -> Recording:
        told = as_recorded(
            {"answer": self.answer, "grade": marked.grade.to_json(), "changes": marked.changes}
        )
        return Recording(
            labhour_recording=1,
            session=self.id,
            lab=self.lab.name,
            began_ms=self._began_ms,
            envelope=self._envelope,
            tools=ServedTool.of(self.episode.tools()),
            episode=EpisodeRecord.model_validate(self._record.model_dump() | told),
            steps=self.tape.steps(),
        )

    def _spent(self, code: str, message: str) -> Refusal:
        refusal = Refusal(code, message)
        self._ledger.add(Spent(code))
        self.tape.refusal(refusal)
        return refusal
