"""Whether a world is fit to be opened. `labhour lab test` tries it far harder."""

from labhour_core.labs.catalog import BUILT_IN, Lab
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Seeded, WorldFault


def world_mistakes(lab: Lab) -> list[str]:
    """Its file must load, and each task must come out of a seed. The built-in ones are known to."""
    if not lab.spec.is_world or lab.folder.parent == BUILT_IN:
        return []
    with Worlds() as worlds:
        try:
            for task in worlds.outline(lab).tasks:
                worlds.prompt(Seeded(lab, task, 0))
        except WorldFault as fault:
            return [fault.detail]
    return []
