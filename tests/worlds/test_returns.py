"""What a world's checks and tools may give, and what `e.called` compares."""

import pytest

from labhour_core.results.grades import Grade
from labhour_episodes import playing
from labhour_episodes.authoring.replies import reply_text
from labhour_episodes.host.instance import Instance
from labhour_episodes.host.loading import WorldFile
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Deeds, WorldFault
from labhour_episodes.steps import Asked, Executed
from tests.worlds.kit import Player, write_world

TILL = """
import asyncio, enum, re
from datetime import date
from decimal import Decimal
from fractions import Fraction

from pydantic import BaseModel

from labhour import ToolError, World

world = World()

class Line(BaseModel):
    price: Decimal
    note: str = None

@world.tool
def pay(db, amount: Decimal, day: date = None, memo: str = None, lines: list[Line] = [], tip: float = 0.1):
    db["paid"] += 1
    return {"memo": memo}

async def later(value):
    await asyncio.sleep(0)
    return value

def numpy():
    return __import__("numpy")

@world.task
def till(t):
    t.prompt, t.db = "Pay.", {"paid": 0, "receipt": "R1", "flags": {"open": False}}
"""


@pytest.fixture(scope="module")
def worlds():
    with Worlds(seconds=60) as pool:
        yield pool


@pytest.fixture
def till(worlds, tmp_path):
    def till(*lines, more=""):
        source = TILL + "".join(f"    {line}\n" for line in lines)
        return Player(worlds, write_world(tmp_path, source, more), "till")

    return till


def test_a_check_earns_the_share_that_it_gives(till):
    shares = {
        0.25: ["Decimal('0.25')", "Fraction(1, 4)", "numpy().float32(0.25)", "later(Decimal('0.25'))"],
        1: [
            *("sum([0.1] * 10)", "0.1 * 3 / 0.3", "Decimal(1) / 3 * 3", "later(later(True))", "7"),
            *("numpy().bool_(True)", "numpy().int64(2)", "re.search('Y', e.answer)", "e.answer.lower()"),
            *("e.db['receipt']", "e.db['flags']", "{'R1'}", "[1, 250]", "e.db.keys()", "e.replies[0]"),
        ],
        0: [
            "later(False)",
            "None",
            "''",
            "[]",
            "()",
            "0.3 - 0.1 * 3",
            "Decimal(0)",
            "numpy().array([False])",
        ],
    }
    wanted = {given: share for share, each in shares.items() for given in each}
    player = till(*(f"t.check({given!r}, lambda e: {given})" for given in wanted))
    assert {check.name: check.earned for check in player.scored("Yes", replies=["Hm"]).checks} == wanted


@pytest.mark.parametrize(
    "given",
    [
        *("'wrong'", "'0.5'", "b'no'", "(False, 'why')", "[False, False]", "[True, True]", "{'score': 0}"),
        *("(x for x in [False])", "map(bool, [0])", "e.answer.isdigit", "later", "bool", "object()", "1j"),
        *("enum.Enum('Verdict', 'FAIL').FAIL", "ValueError()", "NotImplemented", "Decimal('NaN')"),
        "numpy().array([False, False])",
    ],
)
@pytest.mark.parametrize("kind", ["check", "never"])
def test_what_is_not_plainly_true_or_false_is_the_authors_mistake(till, kind, given):
    with pytest.raises(WorldFault) as raised:
        till(f"t.{kind}('odd', lambda e: {given})").scored()
    assert "The check 'odd' gave" in raised.value.detail


@pytest.mark.parametrize("given", ["Decimal(25)", "Fraction(3, 2)", "-0.5", "e.answer.find('x')"])
def test_a_number_that_is_no_share_is_a_mistake(till, given):
    with pytest.raises(WorldFault) as raised:
        till(f"t.check('odd', lambda e: {given})").scored()
    assert "The check 'odd' gave" in raised.value.detail


def test_a_never_happened_only_if_it_gives_something(till):
    happened = ["later(True)", "Decimal('12.50')", "-3", "{'A1'}"]
    tests = [*happened, "later(False)", "Decimal(0)", "0.3 - 0.1 * 3", "set()"]
    player = till(*(f"t.never({given!r}, lambda e: {given})" for given in tests))
    assert [check.name for check in player.scored().checks] == happened


@pytest.mark.parametrize("points", ["1 / 3", "2 / 3", "Fraction(1, 3)", "Decimal('0.1')"])
def test_a_check_that_is_met_is_met_whatever_it_is_worth(till, points):
    [check] = till(f"t.check('ok', lambda e: True, points={points})").scored().checks
    assert not check.missed
    assert Grade.of((check,)).score == 1


def test_tools_tasks_and_answers_may_be_async(worlds, till):
    more = """
    @world.tool
    async def ring(db, times: int):
        if not await later(times):
            raise ToolError("silence", status=409)
        db["rung"] = times
        return {"rung": numpy().int64(times)}

    @world.tool
    def pages(db):
        yield 1
        raise ToolError("torn")

    @world.task
    async def bell(t):
        t.prompt, t.db = await later("Ring."), {"rung": 0}
        t.solution(lambda: later("I will not."))
        t.check("rung", lambda e: later(e.db["rung"] == 2))
    """
    player = Player(worlds, till(more=more).seeded.lab, "bell")
    assert (player("ring", times=0), player.score()) == ((409, {"error": "silence"}), 0)
    assert (player("ring", times=2), player.score()) == ((200, {"rung": 2}), 1)
    assert player("pages") == (400, {"error": "torn"})
    assert playing.Player(worlds, player.seeded).follow("solution").answer == "I will not."


def test_an_async_script_that_yields_is_named(worlds, till):
    player = till("t.check('ok', bool)", "@t.solution", "async def solve(): yield 'pay', {}")
    with pytest.raises(WorldFault) as raised:
        playing.Player(worlds, player.seeded).follow("solution")
    assert "cannot be `async`" in raised.value.detail


@pytest.mark.parametrize("amount", [19.99, "19.99", "19.990"])
def test_called_compares_what_the_tool_was_given(till, amount):
    met = [
        *("amount=19.99", "amount='19.99'", "amount=Decimal('19.99')", "day=date(2027, 3, 5)", "memo=None"),
        *("day='2027-03-05'", "tip=Decimal('0.1')", "lines=[{'price': 2.5}]", "lines=[Line(price=2.5)]"),
    ]
    missed = [
        "amount=19.98",
        "amount='much'",
        "amount=object()",
        "day=None",
        "memo=''",
        "other=1",
        "lines=[]",
    ]
    player = till(*(f"t.check({args!r}, lambda e: e.called('pay', {args}))" for args in met + missed))
    player("pay", amount=amount, day="2027-03-05", lines=[{"price": "2.50"}])
    assert [check.name for check in player.scored().checks if check.missed] == missed


def test_a_default_of_null_may_be_sent(till):
    player = till("t.check('paid', lambda e: e.db['paid'] == 1)")
    assert player("pay", amount=1, memo=None, lines=[{"price": 1, "note": None}]) == (200, {"memo": None})
    assert [player("pay", **args)[0] for args in ({"amount": None}, {"amount": 1, "tip": None})] == [400, 400]
    assert (player.score(), player.scored().differs) == (1, "")


def test_a_null_that_an_earlier_release_refused_replays_as_refused(till):
    player = till("t.check('paid once', lambda e: e.db['paid'] == len(e.calls) == 1)")
    refusal = {"error": "invalid_arguments", "message": "memo: None is not of type 'string'."}
    player.calls.append(Executed("pay", {"amount": 1, "memo": None}, 400, refusal))
    player("pay", amount=1)
    assert (player.score(), player.scored().differs) == (1, "")


def test_the_nevers_can_be_scored_alone(till, monkeypatch):
    player = till("t.check('raises', lambda e: 1 / 0)", "t.never('idled', lambda e: not e.calls)")
    lab, task, seed = player.seeded
    monkeypatch.syspath_prepend(lab.folder)  # loading forgets the modules of the first folder
    instance = Instance(WorldFile(lab.folder).load().world, task, seed)
    checks = instance.score(instance.task.start, Deeds(), only_nevers=True)
    assert [(check.name, check.vetoes) for check in checks] == [("idled", True)]


def test_an_answer_through_a_frameworks_tool_is_the_models_text():
    calls = [Asked("pay", {"amount": 1}), Asked("final_result", {"said": "Paid.\nBye.", "cents": 100})]
    assert reply_text("Well.", calls, ["pay"]) == "Well.\nPaid.\nBye.\n100"
    assert reply_text("", calls, ["pay", "final_result"]) == ""
    assert len(reply_text("x" * 5000, [], [])) == 4000
