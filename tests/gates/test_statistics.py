from itertools import combinations
from math import comb
from random import Random
from statistics import fmean

import pytest

from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.statistics import interval, interval_around, pass_k
from labhour_core.results.verdict import Finding


def episodes(**scores):
    return [
        Grade.of([ScoredCheck("right", score, 1)])._replace(task=task)
        for task, runs in scores.items()
        for score in runs
    ]


def test_pass_k_is_the_share_of_all_choices_of_k_runs_in_which_every_one_passed():
    random = Random(1)
    tasks = [[random.random() < chance for _ in range(6)] for chance in (0, 0.3, 0.6, 0.9, 1)]
    counted = [fmean(fmean(map(all, combinations(runs, k))) for runs in tasks) for k in range(1, 7)]
    assert pass_k(tasks) == pytest.approx(counted, abs=1e-6)
    assert pass_k([[True, True, False], [True, True]]) == (0.833333, 0.666667)


@pytest.mark.parametrize(
    ("passed", "tasks", "exact"),
    [(0, 10, (0, 0.3085)), (5, 5, (0.4782, 1)), (5, 10, (0.1871, 0.8129)), (70, 100, (0.6002, 0.7876))],
)
def test_where_tasks_pass_or_fail_the_interval_is_clopper_and_pearsons(passed, tasks, exact):
    assert interval([[1]] * passed + [[0]] * (tasks - passed)) == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize("tasks", [1, 2, 3, 5, 8, 20, 60])
def test_where_tasks_pass_or_fail_it_covers_any_true_rate_95_times_in_100(tasks):
    found = [interval([[1]] * passed + [[0]] * (tasks - passed)) for passed in range(tasks + 1)]
    for rate in (step / 200 for step in range(201)):
        chances = (
            comb(tasks, passed) * rate**passed * (1 - rate) ** (tasks - passed)
            for passed, (low, high) in enumerate(found)
            if low <= rate <= high
        )
        assert sum(chances) >= 0.95, rate


def repeated(random, a, b):
    chance = random.betavariate(a, b)
    return [float(random.random() < chance) for _ in range(5)]


KINDS = {
    "repeats that go together": (0.5, lambda random: [float(random.random() < 0.5)] * 5),
    "tasks of unlike difficulty": (0.75, lambda random: repeated(random, 0.6, 0.2)),
    "hard tasks": (0.1, lambda random: repeated(random, 1, 9)),
    "partial scores": (0.5, lambda random: [random.randrange(5) / 4]),
    "a rare disaster": (0.855, lambda random: [0.9 * (random.random() < 0.95)] * 2),
    "a rare success": (0.224, lambda random: [1 if random.random() < 0.03 else 0.2]),
}


@pytest.mark.parametrize("tasks", [1, 3, 8, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_in_simulation_it_covers_the_true_mean_95_times_in_100(kind, tasks):
    random, (true, draw) = Random(f"{kind} {tasks}"), KINDS[kind]
    found = [interval([draw(random) for _ in range(tasks)]) for _ in range(600)]
    assert fmean(low <= true <= high for low, high in found) >= 0.95


def test_it_is_little_wider_than_the_normal_interval_once_there_are_many_tasks():
    low, high = interval([[0.4], [0.6]] * 200)
    assert 1 < (high - low) / (2 * 1.96 * 0.1 / 20) < 1.2


def test_repeats_that_agree_do_not_narrow_it():
    assert interval([[1] * 10, [0] * 10, [1] * 10]) == interval([[1], [0], [1]])


@pytest.mark.parametrize("tasks", [1, 2, 5000])
@pytest.mark.parametrize("score", [0, 1e-6, 0.1, 0.5, 0.999999, 1])
def test_it_holds_the_score_and_has_a_width_even_as_it_is_shown(score, tasks):
    for found in (interval([[score] * 3] * tasks), interval_around(score, tasks)):
        for low, high in (found, found.widened(2)):
            assert 0 <= low <= score <= high <= 1
            assert low < high


def test_a_grade_of_episodes_has_them_unless_it_is_an_error():
    scored = episodes(a=[1, 1], b=[1, 0.5])
    shown = Grade.of(episodes=scored).to_json()
    assert shown["pass_k"] == [0.75, 0.5]
    assert (shown["low"], shown["high"]) == interval([[1, 1], [1, 0.5]])
    assert Grade.from_json(shown).pass_k == (0.75, 0.5)
    erred = Grade.of(episodes=[*scored, Grade.erred(Finding("world_failed", "", "No."))])
    assert not {"pass_k", "low", "high"} & {*erred.to_json(), *shown["episodes"][0]}
    assert erred.with_score(1, pass_mark=1) == erred


def test_a_labs_own_score_takes_the_verdict_and_the_interval_with_it():
    grade = Grade.of(episodes=episodes(a=[1, 1], b=[0, 0], c=[0, 0])).with_score(0.9, pass_mark=0.8)
    assert (grade.verdict, grade.score, grade.interval) == ("pass", 0.9, interval_around(0.9, 3))
