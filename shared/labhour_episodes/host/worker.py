"""The process in which a lab's own code runs. It reads requests on stdin, and ends when that closes."""

import faulthandler
import gc
import os
import pickle
import random
import signal
import sys
import time
import traceback
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from labhour_core.errors import Unchecked
from labhour_core.labs.scripted import Answer
from labhour_core.limits import KIB, WORLD_CACHE_BYTES, WORLD_MEMORY_BYTES
from labhour_core.models.conversation import Conversation
from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.returns import overall_score
from labhour_episodes.authoring.world import EpisodeScore, World
from labhour_episodes.host.channel import OUR_CODE, WorldJob, WorldReply, receive, send
from labhour_episodes.host.instance import Instance
from labhour_episodes.host.loading import WorldFile
from labhour_episodes.host.outlining import outline_of, rows_to_try
from labhour_episodes.host.scripted import model
from labhour_episodes.host.scripted.scripts import Script
from labhour_episodes.host.states import FirstStates, changes
from labhour_episodes.host.values import Deeds, Outline, Scored, Turn
from labhour_episodes.steps import Executed, Position, chained

_INSTANCE_BYTES = 32 * KIB  # what an instance weighs beside its state
_UNPACKED_TIMES = 10
_LARGE_BYTES = 1024 * KIB


@lru_cache(maxsize=8)
def _file(folder: str, stamp: int) -> WorldFile:
    return WorldFile(Path(folder))


class Worker:
    """Each public method is a kind of job."""

    def __init__(self, seconds: float, stacks: IO[str]) -> None:
        self._seconds = seconds
        self._stacks = stacks
        self._held: OrderedDict[tuple[Any, ...], tuple[Instance, str | None]] = OrderedDict()
        """By seeded task: its instance, and the head of the calls that it has had."""
        self._first_states = FirstStates()

    def do(self, job: WorldJob) -> WorldReply:
        if job.moved:
            self._held.pop(job.key, None)
        try:
            self._allow_time()
            _file(job.folder, job.stamp).enter()
            value = getattr(self, job.kind)(job, *job.args)
            held = self._held.get(job.key)
            return WorldReply(value, size=held[0].size if held else 0)
        except BaseException as error:
            self._held.pop(job.key, None)
            return WorldReply(None, fault=_told(error))
        finally:
            faulthandler.cancel_dump_traceback_later()

    def outline(self, job: WorldJob) -> Outline:
        return outline_of(_file(job.folder, job.stamp).load().world)

    def overall(self, job: WorldJob, episodes: Sequence[EpisodeScore]) -> float | None:
        world = _file(job.folder, job.stamp).load().world
        told = [each._replace(row=world.row(each.task)) for each in episodes]
        random.seed(0)
        return overall_score(world.overall(told)) if world.overall else None

    def sweep(self, job: WorldJob, cpu_seconds: float) -> None:
        file = _file(job.folder, job.stamp)
        loaded, until = file.load(), time.process_time() + cpu_seconds
        for questions, task in rows_to_try(loaded.world):
            if time.process_time() > until:
                return
            self._allow_time()
            with suppress(Exception):
                _idle_on(loaded.world, task)
                continue
            try:
                # Earlier rows may have changed the world's globals, which no episode would find.
                _idle_on((loaded := file.load()).world, task)
            except Exception as error:
                raise Mistake(f"{questions.place_of(task)}:\n{_told(error)}") from None

    def prompt(self, job: WorldJob) -> str:
        return self._instance(job).task.prompt

    def answer(self, job: WorldJob, conversation: Conversation) -> Answer:
        said = model.answer(self._instance(job), conversation)
        # It may quote the request, which can spell half of a surrogate pair.
        # A read-only mapping cannot be pickled.
        return said._replace(text=said.text.encode(errors="replace").decode(), facts=dict(said.facts))

    def turns(self, job: WorldJob, kind: str, results: Sequence[list[Any]]) -> list[Turn]:
        instance = self._instance(job)
        if not instance.task.scripts.keys() & {kind, "solution"}:
            return []
        script = Script(instance, kind, instance.task.prompt)
        turns = [deepcopy(script.step)]
        for each in results:
            if script.step.calls:
                script.feed(each)
                turns.append(deepcopy(script.step))
        return turns

    def call(
        self, job: WorldJob, at: Position, history: Sequence[Executed] | None, name: str, args: Any
    ) -> Executed | None:
        """None if the state here is not that of `at`, and no `history` came to make it from."""
        _, head = self._held.get(job.key, (None, None))
        if head != at.head and (head or at.calls):
            if history is None and at.calls:
                return None
            self._held.pop(job.key, None)
            self._replay(self._instance(job), history or ())
        instance = self._instance(job)
        self._allow_time()
        made = instance.call(name, args)
        self._held[job.key] = (instance, chained(at.head, made))
        if head != at.head:
            self._make_room()
        return made

    def score(self, job: WorldJob, deeds: Deeds, head: str, only_nevers: bool) -> Scored:
        instance, held = self._held.pop(job.key, (None, None))
        # A small state is always made again, which shows a world whose results do not follow from the seed.
        if instance is None or instance.size < _LARGE_BYTES or held not in (None, head):
            instance = self._new(job)
        differs = "" if instance.done else self._replay(instance, deeds.calls)
        with self._first_states.lend(instance.task) as start:
            changed = changes(start, instance.db)
            return Scored(instance.score(lambda: start, deeds, only_nevers), changed, differs)

    def _replay(self, instance: Instance, calls: Sequence[Executed]) -> str:
        """Names the first of the recorded calls that now gives another result."""
        differs = ""
        for number, recorded in enumerate(calls, 1):
            self._allow_time()
            now = instance.repeat(recorded)
            # The words of a refusal for bad arguments are ours, and may change with a release.
            alike = now.status == recorded.status and (
                now.result == recorded.result or not instance.reached_tool
            )
            if not (alike or differs):
                differs = f"call {number}, to {recorded.name}"
        self._allow_time()
        return differs

    def _new(self, job: WorldJob) -> Instance:
        file = _file(job.folder, job.stamp)
        loaded = file.load()
        try:
            instance = Instance(loaded.world, job.task, job.seed)
        finally:
            shared = file.keep(loaded)
        instance.size += 0 if shared else loaded.size
        return instance

    def _instance(self, job: WorldJob) -> Instance:
        if job.key not in self._held:
            self._held[job.key] = (self._new(job), None)
            self._make_room()
        self._held.move_to_end(job.key)
        return self._held[job.key][0]

    def _make_room(self) -> None:
        total = sum(_weight(*held) for held in self._held.values())
        while total > WORLD_CACHE_BYTES and len(self._held) > 1:
            total -= _weight(*self._held.popitem(last=False)[1])

    def _allow_time(self) -> None:
        """Past it, the stack is written down and the process ends, even from within a C function."""
        faulthandler.dump_traceback_later(self._seconds, file=self._stacks, exit=True)


def _idle_on(world: World, task: str) -> None:
    instance = Instance(world, task, 0)
    instance.score(instance.task.start, Deeds(), only_nevers=False)


def _weight(instance: Instance, head: str | None) -> int:
    """An instance that has had a call holds its state as objects, beside the packed one."""
    return _INSTANCE_BYTES + instance.size * (_UNPACKED_TIMES if head else 1)


def _told(error: BaseException) -> str:
    """The traceback, without the frames that are ours."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(OUR_CODE)
    ]
    ending = (
        [str(error)] if isinstance(error, Mistake | Unchecked) else traceback.format_exception_only(error)
    )
    heading = ["Traceback (most recent call last):\n"] if frames else []
    return "".join([*heading, *traceback.format_list(frames[-20:]), *ending]).strip()


def main() -> None:
    seconds, clock_ahead, stacks = sys.argv[1:]
    if float(clock_ahead):
        import time_machine

        time_machine.travel(time.time() + float(clock_ahead)).start()
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a world may print
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit, and macOS refuses it
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (WORLD_MEMORY_BYTES, WORLD_MEMORY_BYTES))
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.devnull)
    # Copying a large state makes many objects and no garbage.
    gc.set_threshold(200_000)
    worker = Worker(float(seconds), Path(stacks).open("w"))  # noqa: SIM115
    with suppress(EOFError, BrokenPipeError):
        while True:
            reply = worker.do(receive(jobs))
            try:
                send(replies, reply)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                send(
                    replies, WorldReply(None, fault=f"The world gave a value that is not plain data: {error}")
                )


if __name__ == "__main__":
    main()
