import json

import pytest

from labhour_core.models.conversation import Conversation, Message, OfferedTool, Request
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Seeded, WorldFault
from tests.worlds.kit import SHOP, write_world

TASKS = """
@world.task
def subtract(t):
    t.prompt, t.db = "Take B's price from A's.", {"runs": 0}
    t.check("ok", lambda e: True)

    @t.solution
    def solve():
        a, b = yield [("get_order", {"order_id": "A"}), ("get_order", {"order_id": "B"})]
        return a["cents"] - b["cents"]

@world.task
def fickle(t):
    t.prompt, t.db = "Take B's price from A's.", {"runs": 0}
    t.check("ok", lambda e: True)
    t.solution(lambda: "the solution")

    @t.model
    def model():
        t.db["runs"] += 1
        yield "fly", {"runs": t.db["runs"], "dice": t.rng.random(), "heard": t.heard}

@world.task
def broken(t):
    t.prompt = "Take B's price from A's."
    t.check("ok", lambda e: True)
    t.solution(lambda: 1 / 0)
"""
PROMPT = Message("user", "Take B's price from A's.")
A, B = Request("1", "get_order", '{"order_id": "A"}'), Request("2", "get_order", '{"order_id": "B"}')
ASKED = Message("assistant", calls=(A, B))
NINE, FOUR = '{"cents": 9}', '{"cents": 4}'
WRITTEN = Message("assistant", f"Calling tools:\n{ASKED.to_chat()['tool_calls']}")


def result(text, call_id=""):
    return Message("tool", text, call_id=call_id)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    lab = write_world(tmp_path_factory.mktemp("labs"), SHOP, TASKS)

    def ask(*messages, task="subtract", tools=("get_order",)):
        return worlds.answer(Seeded(lab, task, 1), Conversation(messages, tuple(map(OfferedTool, tools))))

    with Worlds(seconds=60) as worlds:
        yield ask


def test_it_asks_for_parallel_calls_by_the_names_that_were_offered(ask):
    wrapped = Message("user", "New task:\nTake B's price\n  from A's.\nGo!")
    assert [tuple(call) for call in ask(wrapped, tools=["shop_get_order"]).calls] == [
        ("shop_get_order", '{"order_id":"A"}'),
        ("shop_get_order", '{"order_id":"B"}'),
    ]


@pytest.mark.parametrize(
    "rest",
    [
        pytest.param([ASKED, result(FOUR, "2"), result(NINE, "1")], id="by id"),
        pytest.param([ASKED, result(NINE, "x"), result(FOUR, "y")], id="by order"),
        pytest.param([result(NINE), result(FOUR)], id="without the calls"),
        pytest.param(
            [ASKED, result("{'cents': 9}", "1"), result("{'cents': 4, 'x': None}", "2")], id="python"
        ),
        pytest.param(
            [ASKED, result(json.dumps([{"type": "text", "text": NINE}]), "1"), result(FOUR, "2")], id="mcp"
        ),
        pytest.param(
            [
                Message("assistant", calls=(B._replace(id="1"),)),
                result(FOUR, "1"),
                Message("assistant", calls=(A,)),
                result(NINE, "1"),
            ],
            id="one at a time, with one id",
        ),
        pytest.param([WRITTEN, Message("user", f"Observation:\n{NINE}\n{FOUR}")], id="in words"),
        pytest.param(
            [WRITTEN, Message("user", 'Observation:\n{\n"cents": 9}\n{\n"cents": 4}')], id="indented"
        ),
    ],
)
def test_it_finds_the_results_in_the_request(ask, rest):
    assert ask(PROMPT, *rest).text == "5"


def test_it_believes_results_that_were_muddled(ask):
    assert ask(PROMPT, ASKED, result(FOUR, "1"), result(NINE, "2")).text == "-5"


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        ([PROMPT, ASKED, result(NINE, "1")], "holds no result"),
        ([PROMPT, ASKED, result("ok", "1"), result("ok", "2")], "cannot go on"),
        ([Message("user", "Hello")], "LABHOUR_PROMPT"),
    ],
)
def test_it_says_in_text_what_a_loop_got_wrong(ask, messages, said):
    answer = ask(*messages)
    assert said in answer.text
    assert answer.calls == ()


def test_it_calls_no_tool_that_was_not_offered(ask):
    assert "no such tool was offered" in ask(PROMPT, tools=[]).text


def test_it_asks_again_for_a_call_that_the_request_has_no_trace_of(ask):
    [call] = ask(PROMPT, Message("assistant", calls=(A,)), result(NINE, "1")).calls
    assert json.loads(call.arguments) == {"order_id": "B"}


def test_a_planted_model_finds_the_task_as_it_was_left_on_each_request(ask):
    first, second = (ask(Message("system", "Be brief."), PROMPT, task="fickle") for _ in range(2))
    args = json.loads(first.calls[0].arguments)
    assert first == second
    assert (first.calls[0].name, args["runs"], args["heard"]) == ("fly", 1, f"Be brief.\n{PROMPT.text}")


def test_a_script_that_raises_before_any_result_is_the_labs_fault(ask):
    with pytest.raises(WorldFault) as raised:
        ask(PROMPT, task="broken")
    assert "ZeroDivisionError" in raised.value.detail
