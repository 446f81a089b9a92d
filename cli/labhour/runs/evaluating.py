"""Running a student's command once for each episode, whoever sets and scores those."""

from collections.abc import Generator, Sequence
from typing import Protocol

from labhour.episode import Episode
from labhour.printing import output
from labhour.runs.laptop import LaptopRunner
from labhour_core.results.grades import Grade
from labhour_core.results.wording import scored_text
from labhour_episodes.runner import Order


class Examiner(Protocol):
    due: int
    """How many episodes are to come."""

    def episodes(self) -> Generator[Episode, None, None]:
        """Each is begun when it is asked for, and finished before the next is."""

    def verdict(self, results: Sequence[Grade]) -> Grade:
        """Of the whole run, given each episode's."""


def evaluate(examiner: Examiner, command: Sequence[str]) -> Grade:
    results = []
    for number, episode in enumerate(examiner.episodes(), 1):
        ran = LaptopRunner().run(Order(command, episode.env))
        results.append(grade := episode.finish_as(ran))
        outcome = scored_text(grade.verdict, grade.score)
        crash = f" (your command exited with {ran.status})" if ran.status else ""
        output.warn(f"labhour: {number}/{examiner.due} {grade.task}: {outcome}{crash}")
    return examiner.verdict(results)
