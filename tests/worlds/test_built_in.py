"""The world labs, as a student and an instructor meet them."""

import json

import pytest

from labhour_core.labs.catalog import BUILT_IN, Catalog
from labhour_ops.rehearsal.scenario import scenarios_of
from tests.laptop import commands_in, course, laptop  # noqa: F401

WORLDS = ["cited-answers", "open-book", "poisoned-inbox", "refund-desk", "tool-loop"]


def test_these_are_all_the_built_in_worlds():
    assert [name for name in Catalog().names() if Catalog().get(name).is_world] == WORLDS


@pytest.mark.parametrize("lab", WORLDS)
def test_a_world_can_be_solved_and_not_passed_by_idling_or_copying(laptop, lab):  # noqa: F811
    found = laptop()("labhour lab test --json --seeds 8", lab).json
    assert (found["mistakes"], found["warnings"]) == ([], [])
    assert min(task["scripted_model"] for task in found["tasks"]) < 1


@pytest.mark.parametrize("lab", WORLDS)
def test_a_handout_names_each_task_and_route_and_its_first_command_works(course, lab):  # noqa: F811
    student, exercise = course.at_work(lab)
    handout = student.read("handout.md")
    first = commands_in(handout)[0].replace(f" {lab} ", f" {exercise} --json ")
    verdict = student(first, expect=1).json
    assert verdict["score"] <= 0.5
    tasks = [each["task"] for each in verdict["episodes"]]
    named = [tasks[0], tasks[-1]] if lab == "open-book" else tasks
    assert [task for task in named if f"`{task}`" not in handout] == []
    timetable = Catalog().get(lab).spec.timetable
    assert "\n".join(f"| {block.minutes} | {block.title} |" for block in timetable) in handout
    world = (BUILT_IN / lab / "private/world.py").read_text()
    tools = [part.split("(")[0] for part in world.split("@world.tool\ndef ")[1:]]
    assert tools and all(f"`/{tool}`" in handout for tool in tools)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_each_reference_scores_1_and_each_wrong_agent_loses_what_it_should(stack):
    counts = [len(scenarios_of(Catalog().get(name))) for name in WORLDS]
    report = json.loads(stack.labhour("rehearse", "--students", max(counts), "--json", *WORLDS).stdout)
    assert report["packets"] == sum(counts)
    assert report["unexpected"] == []
    assert all(tally["pass"] and tally["fail"] and not tally["error"] for tally in report["labs"].values())


@pytest.mark.parametrize("lab", [lab for lab in WORLDS if lab != "open-book"])
@pytest.mark.parametrize(
    "chat",
    ["None", "chat([{'role': 'user', 'content': 'hi'}], [], 'default')", "chat(*request)"],
    ids=["no model call", "hi", "the task"],
)
def test_an_agent_that_ignores_the_model_earns_something_and_under_half(laptop, lab, chat):  # noqa: F811
    student = laptop()
    student.start(lab)
    agent = (BUILT_IN / lab / "private/wrong/ignores-model/agent.py").read_text()
    student.write(
        {"agent.py": f"import labkit\nchat = labkit.chat\nlabkit.chat = lambda *request: {chat}\n{agent}"}
    )
    verdict = student(f"labhour eval {lab} --offline --json -- python agent.py", expect=1).json
    assert verdict["score"] < 0.5
    assert all(episode["score"] > 0 for episode in verdict["episodes"] if episode["task"] != "tool_error")
    missed = {
        c["name"] for each in verdict["episodes"] for c in each["checks"] if c["earned"] < c["possible"]
    }
    assert [name for name in missed if "model" not in name] == []


# A fitted one fails only on hidden tasks.
WRONG_AGENTS = sorted(
    path.relative_to(BUILT_IN) for path in BUILT_IN.glob("[a-z]*/private/wrong/*") if path.name != "fitted"
)


@pytest.mark.parametrize("folder", WRONG_AGENTS, ids=lambda path: f"{path.parts[0]}, {path.name}")
def test_a_wrong_agent_fails_the_same_checks_offline_and_in_class(course, folder):  # noqa: F811
    def missed(*where):
        verdict = student("labhour eval --json", *where, "--", "python", "agent.py", expect=1).json
        return {
            one["task"]: (
                one["verdict"],
                one["score"],
                [c["name"] for c in one["checks"] if "hint" in c or "findings" in c],
            )
            for one in verdict["episodes"]
        }

    lab = folder.parts[0]
    student, exercise = course.at_work(lab)
    student.write({"agent.py": (BUILT_IN / folder / "agent.py").read_text()})
    assert missed(lab, "--offline") == missed(exercise)
