import csv
import io
from dataclasses import asdict, replace
from html import unescape

import pytest

from labhour.commands.exercise import _setting
from labhour.commands.spend import _spend_text
from labhour_console.app import create_app
from labhour_console.auth import principal_of_key
from labhour_console.operations.calls import spend
from labhour_console.operations.records import ledger as records
from labhour_console.operations.room import board, rescue
from labhour_console.operations.work import exercises
from labhour_console.operations.work import submissions as work
from labhour_console.pages.spend import chart
from labhour_console.wire import reply
from labhour_core.models.money import dollars_text
from labhour_core.models.offer import Offer, Usage
from labhour_core.settings import Settings
from labhour_store import Failure, Settlement
from labhour_store.keys import key
from labhour_store.people.students import Student
from tests.console.test_pages import KEY, Browser
from tests.store.calls import refusal_of
from tests.store.test_dollars import OFFER
from tests.store.test_dollars import spend as pay

PRICED = Offer(models=OFFER.models[:3], slots=OFFER.slots)


def offering(course, offer):
    return replace(course, settings=Settings(wired_offer=offer, has_upstream=True))


@pytest.fixture
def spent(course, store, cast):
    """Ana has spent $0.40 in `a`, and Bo $0.20 there and 150 unpriced tokens in `b`."""
    for name in "ab":
        cast.exercise(name, live="all")
    for student, exercise, model in ["ana", "a", "strong"], ["ana", "a", "strong"], ["bo", "a", "strong"]:
        pay(store, cast.session(student, exercise), model)
    pay(store, cast.session("bo", "b"), "donated")
    return offering(course, OFFER)


def test_spend_is_summed_by_exercise_model_and_student(spent):
    seen = spend.spend(spent)
    for lines, expected in (
        (seen.exercises, [("a", 3, 0.6, 0), ("b", 1, None, 150)]),
        (seen.models, [("strong", 3, 0.6, 0), ("donated", 1, None, 150)]),
        (seen.students, [("ana", 2, 0.4, 0), ("bo", 2, 0.2, 150)]),
    ):
        assert [(line.id, line.calls, line.dollars, line.unpriced_tokens) for line in lines] == expected
    assert spend.spend(spent, exercise="b").total.dollars is None
    assert "Spent: $0.60 and 150 unpriced tokens." in _spend_text(reply(seen).json)


def test_the_csv_has_exact_figures_and_runs_no_formula(spent, store, cast):
    [(_, cast.keys["eve"])] = store.students.enrol(lambda _: [Student("eve", "=1+1")])
    pay(store, cast.session("eve", "a"), "small", Settlement("ok", Usage(1_234_567, 1), 1))
    rows = list(csv.DictReader(io.StringIO(spend.export_spend(spent).csv)))
    assert [(row["student"], row["input_tokens"], row["dollars"]) for row in rows] == [
        ("ana", "200", "0.4"),
        ("bo", "100", "0.2"),
        ("eve", "1234567", "0.4938284"),
        ("bo", "100", "unpriced"),
    ]
    assert rows[2]["name"] == "'=1+1"


def test_the_chart_scales_bars_and_caps_alike(spent):
    exercises.set_exercise(spent, exercise="a", policy={"models": ["strong"], "class_dollars": 1.2})
    priced, unpriced = chart(spend.spend(spent)).rows
    assert ([one.length for one in priced.segments], priced.cap, unpriced.segments) == ([49.75], 99.5, [])
    assert not chart(spend.spend(spent, exercise="b")).in_dollars


@pytest.mark.parametrize(("cap", "warned"), [(0.7501, False), (0.75, True)])
def test_the_instructor_is_warned_at_80_percent_of_each_cap(spent, cap, warned):
    course = offering(spent, PRICED)
    exercises.set_exercise(course, exercise="a", policy={"class_dollars": cap})
    exercises.set_exercise(course, exercise="b", policy={"class_tokens": 187 if warned else 188})
    spend.cap_course(course, dollars=cap)
    said = [
        "The course has spent $0.60 of $0.75",
        "a has spent $0.60 of $0.75",
        "b has spent 150 tokens of 187 tokens",
    ]
    assert [text.partition(" (80%)")[0] for text in board.watch(course).warnings] == said * warned


def test_a_cap_is_not_set_over_a_model_that_has_no_price(spent):
    for dollars in ({"class_dollars": 5}, {"allowance": {"dollars": 1}}):
        assert refusal_of(exercises.set_exercise, spent, exercise="a", policy=dollars) == "invalid_policy"
        assert (
            refusal_of(exercises.open_exercise, spent, lab="two-clock", id="c", policy=dollars)
            == "invalid_policy"
        )
    assert refusal_of(spend.cap_course, spent, dollars=5) == "model_unpriced"
    spend.cap_course(offering(spent, PRICED), dollars="$1,200.50")
    assert spend.spend(spent).course.cap_dollars == 1200.5
    assert "refuses what is unpriced: donated" in spend.spend(spent).warnings[0]
    assert spend.cap_course(spent, dollars="none").cap_dollars is None


@pytest.mark.parametrize("dollars", ["0.5", ".50", "$0.50"])
def test_models_and_dollars_are_typed_without_quotes(spent, dollars):
    policy = _setting("models=small,strong") | _setting(f"class_dollars={dollars}")
    policy = exercises.set_exercise(spent, exercise="a", policy=policy).policy
    assert (policy.models, policy.class_dollars) == (("small", "strong"), 0.5)


def test_a_student_sees_their_own_spend_and_what_a_top_up_leaves(spent, cast):
    exercises.set_exercise(spent, exercise="a", policy={"models": "strong", "allowance": {"dollars": 0.5}})
    assert (
        rescue.top_up(spent, exercise="a", student="ana", dollars="0.25", reason="a lost run").dollars_left
        == 0.35
    )
    [a, b] = work.status(spent.seen_by(principal_of_key(spent, cast.student("ana"))), "host").exercises
    assert (a.spent.dollars, a.dollars_left, b.spent.calls, b.dollars_left) == (0.4, 0.35, 0, None)


def test_money_that_a_rehearsal_spent_stays_under_the_courses_cap(spent, store, cast):
    cast.exercise("simulated.c", live="all")
    pay(store, cast.session("simulated.s", "simulated.c"))
    records.end_rehearsal(spent)
    assert not store.db.redis.exists(key("spend", "simulated.c"))
    assert spend.spend(spent).course.spent_dollars == 0.8
    assert records.audit(spent).mismatches == []


def test_the_pages_show_spend_warnings_and_upstreams_own_code(spent, store, cast, redis_url):
    failure = Failure(429, "insufficient_quota", lasting=True)
    pay(
        store,
        cast.session("ana", "a"),
        ending=Settlement("upstream_error", Usage(), 1, produced=False, failure=failure),
    )
    app = create_app(Settings(redis_url=redis_url, key=KEY, wired_offer=PRICED, has_upstream=True))
    instructor = Browser(app, KEY)
    assert instructor.post("/spend", do="cap_course", dollars="0,70").status_code == 400
    assert instructor.post("/spend", do="cap_course", dollars="$0.70").status_code == 303
    for path in ("/spend", "/room", "/gradebook", "/doctor"):
        text = unescape(instructor.get(path).text)
        assert text.count("The course has spent $0.60 of $0.70 (85%)") == 1, path
        assert text.count("saying: 429 insufficient_quota") == 1, path
    page = instructor.get("/spend").text
    assert "<title>strong: $0.60</title>" in page and "unpriced" in page and "$0.00" not in page
    assert instructor.get("/spend/export?exercise=b").text.splitlines()[1].endswith("unpriced,0")
    own = Browser(app, cast.student("bo")).get("/work/a").text
    app.extensions["labhour"].store.close()
    assert "You have spent <b>$0.20</b>" in own and "The course has spent" not in own


@pytest.mark.parametrize(
    ("dollars", "text"),
    [
        (0, "$0.00"),
        (0.000412, "$0.00041"),
        (0.05, "$0.05"),
        (0.0999, "$0.10"),
        (1.05, "$1.05"),
        (1234.5, "$1,234.50"),
    ],
)
def test_dollars_are_written_so_that_nothing_paid_reads_as_free(dollars, text):
    assert dollars_text(dollars) == text


def test_a_call_that_gave_no_usage_is_shown_as_an_upper_bound(course, store, cast, redis_url):
    cast.exercise("a", live="all")
    lost = Settlement("upstream_error", Usage(), 1, produced=False, blame="upstream", uncounted=True)
    pay(store, cast.session("ana", "a"), ending=lost, max_output=50)
    total = spend.spend(course).total
    assert (total.dollars, total.upper_bound_dollars) == (0.2, 0.2)
    assert spend.export_spend(course).csv.splitlines()[1].endswith(",0.2,0.2")
    assert _spend_text(asdict(spend.spend(course))).startswith("Spent: at most $0.20.")
    app = create_app(Settings(redis_url=redis_url, key=KEY))
    page = Browser(app, KEY).get("/spend").text
    app.extensions["labhour"].store.close()
    assert "at most $0.20" in page and "$0.20 of this is for calls" in page
