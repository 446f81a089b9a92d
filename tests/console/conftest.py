import pytest

from labhour_console.app import create_app
from labhour_console.auth import principal_of_key
from labhour_console.course import Course
from labhour_console.operations.people import roster
from labhour_core.course.people import Principal
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_store.keys import key
from labhour_store.people.students import Student
from labhour_store.work.labs import Labs
from tests.console.browser import KEY, Browser
from tests.console.clock import CLOSES, MINUTE
from tests.console.marked import Project
from tests.helpers import verdict


@pytest.fixture
def course(store, tmp_path):
    return Course(Settings(labs=tmp_path), store, Labs(store, tmp_path, lab_mistakes), Principal.owner())


@pytest.fixture
def console(redis_url, cast):
    cast.exercise()
    cast.student()
    apps = []

    def console(**settings):
        apps.append(create_app(Settings(**{"key": KEY, "redis_url": redis_url} | settings)))
        return apps[-1]

    yield console
    for app in apps:
        app.extensions["labhour"].store.close()


@pytest.fixture
def instructor(console):
    return Browser(console(), KEY)


@pytest.fixture
def hand_in(store, cast):
    """Submits and grades, so many minutes after CLOSES. A score stands for a verdict with partial credit."""
    cast.exercise(closes_at=CLOSES)
    cast.student()
    cast.student("other")

    def hand_in(result, minutes_late=0, student="student", evidence="self_reported", exercise="ex"):
        submission = store.attempts.submit(exercise, student, b"zip")
        store.db.redis.hset(
            key("submission", submission), "submitted_at", CLOSES + round(minutes_late * MINUTE)
        )
        given = (
            verdict(result, evidence) if isinstance(result, str) else verdict("fail")._replace(score=result)
        )
        if result is not None:
            store.attempts.finish(store.grading.claim(student), given)
        return submission

    return hand_in


@pytest.fixture
def sections(course, cast):
    """A class in two sections, of which `both` is in each and `none` in neither."""
    rows = "id,name,section\nmon1,Zoe Test,Mon\nmon2,Émile Test,Mon\n"
    rows += "thu1,Ada Test,Thu\nboth,Bo Test,\nnone,Cy Test,\n"
    cast.keys |= {slip.id: slip.key for slip in roster.import_roster(course, rows.encode())}
    course.store.students.enrol(lambda _: [Student("both", "Bo Test", sections=("Mon", "Thu"))])


@pytest.fixture
def signed_in(course, cast):
    """The course as the holder of a key sees it, or as the student with this id does."""
    return lambda who: course.seen_by(principal_of_key(course, cast.keys.get(who, who)))


@pytest.fixture
def project(course, cast):
    cast.student()
    cast.student("other")
    return Project(course, late={"days": 2, "penalty_per_day": 0.1})


@pytest.fixture
def tess(course):
    """The course as a TA of every section sees it."""
    return course.seen_by(Principal("tess", "ta", every_section=True))
