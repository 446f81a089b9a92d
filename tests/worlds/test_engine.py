"""A world's tools, state and checks, in real worker processes with no class around them."""

import pytest

from labhour_core.results.grades import Grade
from labhour_episodes import playing
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Change, Seeded, WorldFault
from labhour_episodes.steps import Asked, Executed
from tests.worlds.kit import COUNTER, PLAIN, SHOP, Player, write_world


@pytest.fixture(scope="module")
def worlds():
    with Worlds(seconds=60) as pool:
        yield pool


def test_a_schema_comes_from_the_annotations_and_a_description_from_the_docstring(worlds, tmp_path):
    outline = worlds.outline(write_world(tmp_path, SHOP))
    assert outline.tasks == ("damaged",)
    refund = outline.tools[1]
    assert (refund.name, refund.route, refund.description) == ("refund", "/refund", "Refund an order.")
    assert refund.parameters == {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "cents": {"type": "integer"}},
        "required": ["order_id", "cents"],
        "additionalProperties": False,
    }


def test_the_score_is_points_earned_over_points_possible(worlds, tmp_path):
    lab = write_world(tmp_path, SHOP)
    careful, hasty = Player(worlds, lab), Player(worlds, lab)
    cents = careful("get_order", order_id=careful.order)[1]["cents"]
    careful("refund", order_id=careful.order, cents=float(cents))
    hasty("refund", order_id=careful.order, cents=cents)
    hasty("get_order", order_id=careful.order)
    assert (careful.score(), hasty.score(), Player(worlds, lab).score()) == (1, 0.75, 0)
    assert careful.scored().changes == (Change(f"refunds.{careful.order}", "absent", str(cents)),)
    assert careful.rebuilt == 0
    careful("refund", order_id="other", cents=1)
    assert careful.score() == 0
    assert careful.scored().checks[-1].findings[0].where == "refunded another order"


def test_another_seeds_calls_score_nothing(worlds, tmp_path):
    lab = write_world(tmp_path, SHOP)
    own = playing.Player(worlds, Seeded(lab, "damaged", "one")).follow("solution")
    copied = [Asked(call.name, call.args) for call in own.calls]
    assert own.grade.score == 1
    assert playing.Player(worlds, Seeded(lab, "damaged", "two")).repeat(copied, own.answer).grade.score == 0


@pytest.mark.parametrize(
    ("args", "field"),
    [
        ({"order_id": "A"}, "cents"),
        ({"order_id": "A", "cents": "5"}, "cents"),
        ({"order_id": "A", "cents": True}, "cents"),
        ({"order_id": 7, "cents": 5}, "order_id"),
        ({"order_id": "A", "cents": 5, "db": {}}, "db"),
    ],
)
def test_bad_arguments_get_a_400_that_names_the_field_and_change_nothing(worlds, tmp_path, args, field):
    player = Player(worlds, write_world(tmp_path, SHOP))
    status, body = player("refund", **args)
    assert (status, body["error"]) == (400, "invalid_arguments")
    assert field in body["message"]
    assert player.scored().changes == ()


def test_a_tool_is_given_the_types_that_it_names(worlds, tmp_path):
    tools = """
    import datetime, enum
    from pydantic import BaseModel, Field

    class Seat(BaseModel):
        row: int

    class Cabin(enum.Enum):
        ECONOMY = "economy"

    @world.tool
    def book(db, day: datetime.date, seats: list[Seat], cabin: Cabin, copy=[], json: int = Field(2, ge=1)):
        return [day.year, seats[0].row, cabin is Cabin.ECONOMY, copy, json, day]

    @world.tool(name="a.b", description="Outright.", parameters={"properties": {"x": {"maximum": 3}}})
    def outright(db, x):
        return x
    """
    player = Player(worlds, write_world(tmp_path, SHOP, tools))
    args = {"day": "2030-01-02", "seats": [{"row": 4}], "cabin": "economy"}
    assert player("book", **args) == (200, [2030, 4, True, [], 2, "2030-01-02"])
    assert "day" in player("book", **args | {"day": "soon"})[1]["message"]
    assert "json" in player("book", **args, json=0)[1]["message"]
    assert [player("a.b", **args)[0] for args in ({"x": 3}, {"x": 4}, {}, {"x": 1, "y": 1})] == [
        200,
        *[400] * 3,
    ]


def test_what_a_tool_changed_before_its_error_stays_changed(worlds, tmp_path):
    tool = """
    @world.tool
    def flaky(db):
        db["n"] += 1
        raise ToolError("timeout", status=500)
    """
    player = Player(worlds, write_world(tmp_path, SHOP, PLAIN, tool), "plain")
    assert player("flaky") == (500, {"error": "timeout"})
    assert player.scored().changes == (Change("n", "0", "1"),)


def test_checks_see_executed_and_asked_calls_apart(worlds, tmp_path):
    task = """
    @world.task
    def seen(t):
        orders = {"A": {"cents": 65}}
        t.prompt, t.db = "Go.", {"orders": orders, "refunds": {}}
        ran = [("get_order", 404), ("refund", 200)]
        t.check("calls", lambda e: [(c.name, c.status) for c in e.calls] == ran)
        t.check("asked", lambda e: [(a.name, a.args) for a in e.asked] == [("get_order", {}), ("fly", {})])
        t.check("numbers", lambda e: e.called("refund", cents=1.0) and not e.called("refund", cents=True))
        t.check("failed first", lambda e: not e.before("get_order", "refund"))
        t.check("start", lambda e: e.start["refunds"] == t.db["refunds"] == {} != e.db["refunds"])
        t.check("the rest", lambda e: (e.answer, e.turns, e.tokens) == ("yes", 2, 300))
        t.check("a share", lambda e: 0.25, points=2)
        t.check("a count", lambda e: 7)
    """
    player = Player(worlds, write_world(tmp_path, SHOP, task), "seen")
    player("get_order", order_id="B")
    player("refund", order_id="A")
    player("refund", order_id="A", cents=1)
    checks = player.scored("yes", [Asked("mcp_shop_get_order", {}), Asked("fly", {})]).checks
    assert [(check.name, check.earned) for check in checks if check.earned != 1] == [("a share", 0.5)]


@pytest.mark.parametrize("padding", [0, 100_000], ids=["a small file", "a file with much data"])
def test_episodes_share_no_state_even_where_tasks_use_one_dict(worlds, tmp_path, padding):
    source = f"""
    BASE = {{"seen": [], "padding": list(range({padding}))}}

    @world.tool
    def note(db, text: str):
        db["seen"].append(text)
        return db["seen"]

    @world.task
    def shares(t):
        t.prompt, t.db = "Go.", BASE
        t.check("ok", lambda e: True)

    @world.task
    def edits(t):
        BASE["seen"].append("task")
        shares(t)
    """
    lab = write_world(tmp_path, SHOP, source)
    for seed, task in enumerate(["shares", "edits", "shares", "shares", "edits", "edits"]):
        seen = ["task", "mine"] if task == "edits" else ["mine"]
        assert Player(worlds, lab, task, seed)("note", text="mine") == (200, seen)


def test_a_global_variable_is_an_episodes_own(worlds, tmp_path):
    source = """
    count = 0

    @world.tool
    def tick(db):
        global count
        count += 1
        return count
    """
    lab = write_world(tmp_path, SHOP, source)
    players = [Player(worlds, lab, seed=seed) for seed in range(3)]
    assert [player("tick")[1] for player in players * 2] == [1, 1, 1, 2, 2, 2]


def test_state_is_made_again_from_the_record_in_a_new_process(worlds, tmp_path):
    player = Player(worlds, write_world(tmp_path, SHOP, PLAIN, COUNTER), "plain")
    player("add"), player("add", wrong=1), player("add")
    with Worlds(seconds=60) as player.worlds:
        assert [player("add")[1], player("add")[1]] == [3, 4]
    assert player.rebuilt == 1


def test_a_call_that_was_never_recorded_is_undone(worlds, tmp_path):
    player = Player(worlds, write_world(tmp_path, SHOP, PLAIN, COUNTER), "plain")
    player("add"), player("add")
    player.calls.pop()
    assert player("add") == (200, 2)


def test_scoring_names_the_first_call_whose_result_has_changed(worlds, tmp_path):
    player = Player(worlds, write_world(tmp_path, SHOP, PLAIN, COUNTER), "plain")
    player("add"), player("add")
    assert player.scored().differs == ""
    player.calls[1] = Executed("add", {}, 200, 5)
    assert player.scored().differs == "call 2, to add"


def test_a_world_reads_and_imports_the_files_beside_it(worlds, tmp_path):
    source = """
    import helper

    @world.tool
    def words(db):
        print("a world may print")
        return [helper.WORD, open("word.txt").read()]
    """
    labs = [write_world(tmp_path, SHOP, source, name=name) for name in ("one", "two")]
    for lab in labs:
        (lab.folder / "private/helper.py").write_text(f"WORD = {lab.name!r}")
        (lab.folder / "private/word.txt").write_text(lab.name)
    for seed, lab in enumerate([*labs, *labs, *reversed(labs)]):
        assert Player(worlds, lab, seed=seed)("words") == (200, [lab.name] * 2)
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_world_is_read_as_its_editor_saved_it(worlds, tmp_path, encoding):
    lab = write_world(tmp_path, "")
    source = SHOP.replace("arrived broken", "est arrivée cassée").replace("\n", "\r\n")
    (lab.folder / "private/world.py").write_bytes(source.encode(encoding))
    assert "arrivée cassée" in worlds.prompt(Seeded(lab, "damaged", 1))


def test_a_state_of_6_mb_and_a_result_of_500_kb_are_within_the_limits(worlds, tmp_path):
    source = """
    @world.tool
    def page(db, size: int):
        return db["text"][:size]

    @world.task
    def large(t):
        t.prompt, t.db = "Go.", {"text": "x" * 6_000_000}
        t.check("ok", lambda e: True)
    """
    player = Player(worlds, write_world(tmp_path, SHOP, source), "large")
    assert len(player("page", size=500_000)[1]) == 500_000
    with pytest.raises(WorldFault) as raised:
        player("page", size=3_000_000)
    assert "more than 2 MiB" in raised.value.detail


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("t.db = {}['gone']", 'desk/private/world.py", line 38, in wrong'),
        ("t.db = {}['gone']", "KeyError: 'gone'"),
        ("t.prompt = ''", "must set t.prompt"),
        ("t.check('ok', lambda e: 1.5)", "A float must be from 0 to 1"),
        ("t.check('ok', lambda e: float('nan'))", "A float must be from 0 to 1"),
        ("t.check('ok', True)", "A check has a name and a function"),
        ("t.check('ok', bool, points=-1)", "points above 0"),
        ("t.check('ok', bool); t.never('ok', bool)", "already has a check named 'ok'"),
        ("pass", "nothing to score"),
        ("t.db = 'x' * 40_000_000; t.check('ok', bool)", "larger than 32 MiB"),
        ("raise SystemExit", "SystemExit"),
        ("__import__('os')._exit(3)", "process ended"),
    ],
)
def test_a_mistake_of_the_labs_is_a_fault_whose_detail_is_kept_from_its_message(worlds, tmp_path, body, told):
    lab = write_world(tmp_path, SHOP, f"@world.task\ndef wrong(t):\n    t.prompt = 'Go.'\n    {body}")
    with pytest.raises(WorldFault) as raised:
        Player(worlds, lab, "wrong").scored()
    assert told in raised.value.detail
    assert "world.py" not in raised.value.message
    assert str(tmp_path) not in raised.value.detail
    assert Player(worlds, lab).score() == 0


def test_a_large_state_scores_the_same_whether_it_is_still_held_or_made_again(worlds, tmp_path):
    task = """
    import collections

    @world.task
    def large(t):
        t.prompt, t.db = "Go.", collections.defaultdict(int, n=0, text="x" * 2_000_000)
        t.check("two reached it", lambda e: e.db["n"] == len(e.calls) == 2 and e.start["absent"] == 0)
    """
    player = Player(worlds, write_world(tmp_path, SHOP, COUNTER, task), "large")
    player("add"), player("add", unknown=1), player("add")
    held, made_again = player.scored(), player.scored()
    assert held == made_again and Grade.of(held.checks).score == 1
    player("add")
    del player.calls[-1]  # never recorded
    assert player.scored() == held


def test_a_check_that_changes_the_first_state_changes_no_other_episodes(worlds, tmp_path):
    task = """
    @world.task
    def greedy(t):
        t.prompt, t.db = "Go.", {"n": 0, "left": [1, 2]}
        t.check("takes the last", lambda e: e.start["left"].pop() == 2)
    """
    lab = write_world(tmp_path, SHOP, task)
    scored = [Player(worlds, lab, "greedy", seed).scored() for seed in range(6)]
    assert [(Grade.of(one.checks).score, one.changes) for one in scored] == [(1, ())] * 6


def test_a_task_that_changes_only_the_type_of_much_shared_data_changes_no_other_episodes(worlds, tmp_path):
    task = """
    BASE = {"seen": [1], "padding": list(range(200_000))}

    @world.task
    def freezes(t):
        t.prompt = type(BASE["seen"]).__name__
        BASE["seen"] = tuple(BASE["seen"])
        t.check("ok", lambda e: True)
    """
    lab = write_world(tmp_path, SHOP, task)
    assert [worlds.prompt(Seeded(lab, "freezes", seed)) for seed in range(6)] == ["list"] * 6
