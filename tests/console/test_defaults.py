"""What an exercise of a world allows where nobody has said."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from labhour_console.operations.calls import spend
from labhour_console.operations.records import ledger as records
from labhour_console.operations.records import terms
from labhour_console.operations.work import exercises
from labhour_console.pages.policy_form import policy_from
from labhour_core.course.policy import FOLLOWING, Policy
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog
from labhour_core.models.offer import LiveModel, Offer, Price
from labhour_store.keys import key
from tests.worlds.kit import PLAIN, SHOP, write_world

AGENT = 'title = "Desk"\n[agent]\n'
PRICE = Price(input=1, output=4, cached_input=1, cache_write=1)
OFFER = Offer(
    models=(
        LiveModel(name="small", upstream="u", model="m", price=PRICE),
        LiveModel(name="vectors", upstream="u", model="v", kind="embeddings", price=PRICE),
    )
)
OF_0_2 = Policy().model_dump(exclude={"default_envelope", "practice_share", "final", "leaderboard"})


@pytest.fixture
def live(course):
    """A class with a live model, a sandbox, and a world of one task."""
    write_world(course.settings.labs, SHOP, toml=AGENT)
    course.store.db.redis.set(key("sandbox"), "up")
    return replace(course, settings=course.settings.model_copy(update={"wired_offer": OFFER}))


def opened(course, lab="desk", id="ex", **policy):
    return exercises.open_exercise(course, lab=lab, id=id, policy=policy)


def changed(course, **policy):
    return exercises.set_exercise(course, exercise="ex", policy=policy)


def envelope_of(course, exercise):
    usual = course.catalog.get(exercise.lab).spec.envelope.under(exercise.id, exercise.policy)
    return usual["max_turns"], usual["local_token_budget"]


def test_open_says_which_model_grades_and_what_a_plain_loop_scores(live):
    assert opened(live).grading == [
        "Graded on the scripted model. A plain loop scores 100% on the scripted one.",
        "Attempts: no limit, run only on the server.",
    ]
    assert changed(live, live="all").grading[0].startswith("Graded on the live model.")
    assert opened(live, "two-clock", "packets", live="all").grading == []


def test_a_live_model_limits_attempts_and_the_allowance_covers_them(live):
    exercise = opened(live, live="all", repeats=4)
    policy = exercise.policy
    assert (policy.max_attempts, policy.require_server_run, policy.practice_share) == (3, True, 0.5)
    assert envelope_of(live, exercise) == (50, 500_000)
    assert (policy.allowance.turns, policy.allowance.tokens) == (3 * 4 * 50, 3 * 4 * 500_000)
    one_attempt = changed(live, max_attempts=1, repeats=1).policy
    assert one_attempt.allowance.tokens == 3 * 500_000, "three passes of practice"
    assert one_attempt.class_tokens == Policy().class_tokens


def test_hidden_tasks_count_in_the_allowance_only_where_attempts_run_them(live):
    write_world(live.settings.labs, SHOP, PLAIN.replace("task", "task(hidden=True)"), toml=AGENT)
    assert opened(live, live="all").policy.allowance.turns == 3 * 50
    assert changed(live, final=False).policy.allowance.turns == 3 * 2 * 50


def test_a_later_set_gives_the_same_as_opening_with_it_and_keeps_what_was_set(live):
    at_once, before = opened(live, id="at-once", live="all").policy, opened(live).policy
    assert changed(live, live="all").policy == at_once != before
    assert changed(live, live="off").policy == before
    changed(live, max_attempts=0, allowance={"turns": 7})
    exercises.close_exercise(live, exercise="ex")
    policy = opened(live, live="all").policy
    assert (policy.max_attempts, policy.allowance.turns) == (0, 7)
    assert changed(live, max_attempts="default", allowance={"turns": "default"}).policy == at_once


def test_what_the_lab_sets_stands_and_a_packet_lab_is_as_ever(live):
    toml = AGENT + "[policy]\nmax_attempts = 9\nallowance.turns = 5\nbands.max_turns = [1, 4]\n"
    write_world(live.settings.labs, SHOP, toml=toml)
    exercise = opened(live, live="all")
    assert (exercise.policy.max_attempts, exercise.policy.allowance.turns) == (9, 5)
    assert envelope_of(live, exercise) == (4, 500_000)
    packets = opened(live, "two-clock", "packets", live="all")
    assert packets.policy == Catalog().get("two-clock").spec.policy.overridden({"live": "all"})
    assert packets.policy.default_envelope == Policy().default_envelope


def test_laptop_attempts_stay_where_the_server_could_run_none(live):
    write_world(live.settings.labs, SHOP, name="laptop-only")
    assert not opened(live, "laptop-only", "a").policy.require_server_run
    live.store.db.redis.set(key("sandbox"), "none")
    assert not opened(live).policy.require_server_run


def test_with_nothing_to_play_the_instructor_must_say_who_goes_live(live, course):
    write_world(live.settings.labs, SHOP.partition("@world.task")[0], PLAIN, toml=AGENT)
    with pytest.raises(Refusal, match=r"live=all .* live=off"):
        opened(live)
    assert "anything to play" in opened(live, live="off").grading[0]
    assert opened(course, id="no-live-model").open


def test_a_policy_that_could_grade_nothing_is_refused(live, course):
    write_world(live.settings.labs, SHOP, name="laptop-only")
    for where, lab, policy, why in [
        (course, "desk", {"graded_on": "live"}, "the class has none"),
        (course, "desk", {"live": "all", "scripted": False}, "the class has none"),
        (live, "desk", {"live": "all", "models": ["vectors"]}, "names none for chat"),
        (live, "desk", {"live": "all", "allowance": {"tokens": 0}}, "allowance is 0"),
        (live, "desk", {"graded_on": "scripted", "scripted": False}, "scripted is false"),
        (live, "laptop-only", {"require_server_run": True}, "has no .agent. table"),
    ]:
        with pytest.raises(Refusal, match=f"No attempt at ex could be graded.*{why}"):
            opened(where, lab, **policy)
    opened(live, graded_on="live")
    assert "the class has none" in changed(course, points=5).grading[0], "the model was taken away since"
    live.store.db.redis.set(key("sandbox"), "none")
    with pytest.raises(Refusal, match="no sandbox"):
        opened(live, id="b", require_server_run=True)


def test_built_in_worlds_are_graded_on_their_careless_models_unless_those_are_turned_off(live):
    worlds = [lab for lab in map(Catalog().get, Catalog().names()) if lab.is_world]
    assert {lab.spec.policy.grades_on(True) for lab in worlds} == {"scripted"}
    exercise = opened(live, "tool-loop", live="all")
    assert (exercise.policy.grades_on(True), exercise.policy.max_attempts) == ("scripted", 0)
    assert envelope_of(live, exercise) == (12, 30_000)
    assert changed(live, scripted=False).policy.grades_on(True) == "live"


def test_open_says_how_many_attempts_the_caps_are_sure_to_pay_for(live):
    """An episode is 500,000 tokens at most: 50 x 4,096 of output, and the rest cached. That is $1.41."""
    assert "pay for 5 more attempts" in opened(live, live="all").grading[-1]
    assert "pay for 2 more attempts" in changed(live, repeats=2).grading[-1]
    assert "pay for 3 more attempts" in changed(live, repeats=1, class_dollars=10).grading[-1]
    spend.cap_course(live, dollars=7)
    assert "pay for 1 more attempt " in exercises.show_exercise(live, exercise="ex").grading[-1]


def as_of_0_2(course, exercise):
    policy = exercise.policy
    kept = (policy.max_attempts, policy.require_server_run, policy.allowance, policy.practice_share)
    return kept == (0, False, Policy().allowance, 1) and envelope_of(course, exercise) == (12, 30_000)


def test_an_exercise_from_before_the_upgrade_keeps_what_it_had(live):
    stored = {"lab": "desk", "policy": json.dumps(OF_0_2), "open": 1, "started_at": 0}
    live.store.db.redis.pipeline().hset(key("exercise", "ex"), mapping=stored).rpush(
        key("exercises"), "ex"
    ).execute()
    assert as_of_0_2(live, changed(live, live="all"))
    exercises.close_exercise(live, exercise="ex")
    assert as_of_0_2(live, opened(live))


def test_a_course_file_of_0_2_is_imported_as_it_was(live):
    planned = [{"id": lab, "lab": lab, "policy": OF_0_2 | {"live": "all"}} for lab in ("desk", "tool-loop")]
    plan = {"labhour_course": 1, "timezone": "UTC", "exercises": planned}
    for exercise in terms.import_course(live, plan=plan).exercises:
        assert as_of_0_2(live, exercise) and exercise.policy.grades_on(True) == "live"


def test_a_course_file_keeps_what_was_unset_as_unset(live):
    opened(live, allowance={"turns": 7})
    plan = json.loads(terms.export_course(live).model_dump_json())
    records.purge(live, confirm="purge")
    terms.import_course(live, plan=plan)
    exercise = changed(live, live="all")
    assert (exercise.policy.max_attempts, exercise.policy.allowance.turns) == (3, 7)
    assert set(exercise.unset) == FOLLOWING - {"allowance.turns"}


class Form(HTMLParser):
    """What a browser would send from the policy's form, untouched."""

    def __init__(self, page):
        super().__init__()
        self.sent, self.select = {}, ""
        self.feed(page.partition('id="set_policy"')[2].partition("</form>")[0])

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        if tag == "input":
            self.sent[attributes["name"]] = attributes["value"]
        elif tag == "select":
            self.select = attributes["name"]
        elif tag == "option" and ("selected" in attributes or self.select not in self.sent):
            self.sent[self.select] = attributes["value"]


def test_saving_the_form_changes_only_what_was_changed(live, instructor):
    before = opened(live, id="w", graded_on="scripted", release="by_staff", allowance={"turns": 7})
    sent = Form(instructor.get("/exercises/w/settings").text).sent
    after = exercises.set_exercise(live, exercise="w", policy=policy_from(sent))
    assert (after.policy, after.unset) == (before.policy, before.unset)
    typed = policy_from(sent | {"live": "all", "graded_on": ""})
    assert exercises.set_exercise(live, exercise="w", policy=typed).policy.max_attempts == 3


def test_the_page_opens_with_a_choice_of_live_and_says_how_it_grades(instructor, store):
    instructor.post("/exercises", do="open_exercise", lab="tool-loop", id="w", live="volunteers")
    assert store.exercises.get("w").policy.live == "volunteers"
    assert "Graded on the scripted model. A plain loop scores" in instructor.get("/exercises/w").text


def test_the_page_removes_work_only_when_told_to(instructor, cast, store):
    cast.session()
    assert (
        "has the work of 1 student"
        in instructor.post("/exercises/ex/settings", do="remove", with_work="false").text
    )
    assert instructor.post("/exercises/ex/settings", do="remove", with_work="true").location == "/exercises"
    assert store.exercises.all() == []


def test_a_class_that_loses_its_key_does_not_fall_to_the_scripted_model(live, course):
    opened(live, live="all")
    assert changed(course, repeats=2).grading == [
        "No attempt can be graded, since it is graded on a live model, and the class has none."
    ]
    assert course.store.exercises.get("ex").grades_on(has_live=False) == "live"
    assert changed(course, live="off").grading[0].startswith("Graded on the scripted model.")
