"""What a world has, as a whole. This walks every row, so no episode does it."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.questions import QuestionSet
from labhour_episodes.authoring.world import World
from labhour_episodes.host.values import Outline, TaskGroup


def outline_of(world: World) -> Outline:
    groups = [TaskGroup(task, (task,), task in world.hidden) for task in world.single]
    groups += [TaskGroup(each.set.path, tuple(each.set.rows), each.hidden, True) for each in world.questions]
    [(name, times)] = Counter(task for group in groups for task in group.tasks).most_common(1)
    if times > 1:
        raise Mistake(f"Two tasks are named {name!r}. Use each file once, and give each a name of its own.")
    return Outline(
        tuple(tool.described() for tool in world.tools.values()),
        tuple(task for group in groups if not group.hidden for task in group.tasks),
        tuple(task for group in groups if group.hidden for task in group.tasks),
        world.overall is not None,
        tuple(sorted(groups, key=lambda group: group.hidden)),
    )


def rows_to_try(world: World) -> Iterator[tuple[QuestionSet, str]]:
    """Every row, those most likely to be at fault first, and from each set in turn."""
    each_set = [[(each.set, task) for task in each.set.oddest_first()] for each in world.questions]
    return (row for together in zip_longest(*each_set) for row in together if row)
