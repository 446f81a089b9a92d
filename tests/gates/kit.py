"""What the gates' tests share. Each test starts from a lab's passing packet and breaks one thing."""

import json
from typing import NamedTuple

from hypothesis import HealthCheck, settings

from labhour_core.labs.catalog import Catalog
from labhour_core.labs.packets import pick_uploaded
from labhour_grader.checking.grading import grade
from labhour_grader.gates import usual_hint

CATALOG = Catalog()
LABS = [name for name in CATALOG.names() if not CATALOG.get(name).is_world]
GONE = object()

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def changed(value, **changes):
    return {key: item for key, item in (value | changes).items() if item is not GONE}


def reference(name):
    lab = CATALOG.get(name)
    files = lab.files("starter") | lab.files("private/reference")
    return {path: data for path, data in files.items() if lab.spec.packet.wants(path)}


def graded(name, changes=(), exercise_id=None, policy=()):
    """The verdict of a lab's reference packet with some files replaced."""
    lab = CATALOG.get(name)
    files = {path: as_bytes(content) for path, content in changed(reference(name), **dict(changes)).items()}
    verdict = grade(lab, files, exercise_id, lab.spec.policy.overridden(dict(policy))).to_verdict()
    assert all(finding.to_json()["hint"] for finding in verdict.findings)
    assert all(map(usual_hint, verdict.warnings))
    return verdict


def select(lab, chosen):
    """What the upload box keeps."""
    return pick_uploaded(lab, chosen).files
