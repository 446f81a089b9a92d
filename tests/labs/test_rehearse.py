import json
import shutil

from labhour_core.labs.catalog import BUILT_IN
from labhour_ops.rehearsal.lesson import plan
from labhour_ops.rehearsal.scenario import scenarios_of
from tests.gates.kit import CATALOG

EVERY_SCENARIO = 15
LABS = [name for name in CATALOG.names() if not CATALOG.get(name).is_world]


def rehearse(stack, students, *options, expect=0):
    return stack.labhour("rehearse", "--students", students, *options, expect=expect).stdout


def simulated(stack):
    return [
        row["id"] for row in json.loads(stack.labhour("roster", "list", "--json").stdout) if row["simulated"]
    ]


def test_every_scenario_of_every_packet_lab_gets_its_verdict_and_leaves_nothing(stack):
    labs = [CATALOG.get(name) for name in LABS]
    played = {(part.lab.name, part.scenario.name) for part in plan(labs, EVERY_SCENARIO, 1, True)}
    assert played == {(lab.name, scenario.name) for lab in labs for scenario in scenarios_of(lab)}
    report = json.loads(rehearse(stack, EVERY_SCENARIO, "--json", *LABS))
    assert (report["packets"], report["unexpected"], report["sandbox"]) == (EVERY_SCENARIO * 5, [], True)
    assert all(tally["pass"] and tally["fail"] and not tally["error"] for tally in report["labs"].values())
    assert report["labs"]["tryout-plate"]["reasons"]["hidden_cases_failed"]
    assert simulated(stack) == []
    assert "simulated." not in stack.labhour("ledger").stdout


def test_a_kept_class_is_on_the_board_and_in_no_export(authors_stack):
    printed = rehearse(authors_stack, 1, "--keep", "two-clock", "tryout-plate")
    assert "all graded as expected" in printed and "This stack has no sandbox" in printed
    assert "/board?exercise=simulated.two-clock" in printed
    assert simulated(authors_stack) == ["simulated.001"]
    assert "simulated" not in authors_stack.labhour("grades", "export").stdout.lower()


def test_an_unexpected_verdict_is_named_and_fails_the_command(authors_stack):
    shadow = shutil.copytree(BUILT_IN / "two-clock", authors_stack.labs / "two-clock")
    try:
        file = shadow / "lab.toml"
        file.write_text(file.read_text().replace('["mixed_network"]', '["something_else"]'))
        printed = rehearse(authors_stack, 2, "two-clock", expect=1)
    finally:
        shutil.rmtree(shadow)
    assert (
        "is careful in two-clock: expected pass (witnessed), got fail matrix_row_wrong:both_slow" in printed
    )
    assert "2 unexpected" in printed
    assert simulated(authors_stack) == []


OWN = """
from labhour import Scenario

def call(student):
    with student.agent() as agent:
        [(name, args)] = agent.ask()
        agent.use(name, args)
    student.save("call.json", args)
    student.copy_answers("broken/")

SCENARIOS = [Scenario("is careful", call), Scenario.offline()]
"""


def test_an_instructors_own_lab_is_rehearsed_with_or_without_scenarios(own_course):
    instructor, folder = own_course.instructor, own_course.stack.labs / "rehearsed"
    instructor("labhour lab new rehearsed")
    line = "labhour rehearse rehearsed --students 3 --json"
    tally = instructor(line).json["labs"]["rehearsed"]
    assert (tally["pass"], tally["fail"], tally["witnessed"]) == (2, 1, 0)

    (folder / "private/rehearsal.py").write_text(OWN)
    tally = instructor(line).json["labs"]["rehearsed"]
    assert (tally["pass"], tally["witnessed"]) == (3, 2)

    (folder / "private/rehearsal.py").write_text(OWN.replace("agent.ask()", "agent.asks()"))
    assert 'rehearsal.py", line 6' in instructor(line, expect=1).json["unexpected"][0]["detail"]
    (folder / "private/rehearsal.py").write_text("import nothing_by_this_name")
    assert "ModuleNotFoundError" in instructor("labhour rehearse rehearsed", expect=1).err


AGENTS = """
from labhour import Scenario

SCENARIOS = [
    Scenario.agent("is careful", "private/reference", score=1, on_server=True),
    Scenario.agent("is thought better than it is", score=(0.9, 1), missed=["no such check"]),
]
"""


def test_a_world_labs_agents_make_real_attempts_and_a_wrong_score_is_named(course, tmp_path):
    copy = shutil.copytree(BUILT_IN / "refund-desk", tmp_path / "labs/refund-desk")
    (copy / "private/rehearsal.py").write_text(AGENTS)
    course.instructor.env["LABHOUR_LABS"] = str(copy.parent)
    report = course.instructor("labhour rehearse refund-desk --students 3 --agents 2 --json", expect=1).json
    [surprise] = report["unexpected"]
    assert (report["packets"], report["labs"]["refund-desk"]["pass"]) == (2, 1)
    assert surprise["expected"] == "score 0.9 to 1 missing no such check"
    assert "score 0.5 missing" in surprise["got"] and "refunded more than was paid" in surprise["got"]


def test_a_student_cannot_rehearse(course):
    course.stack.labhour("rehearse", key=course.student().key, expect=1)
    assert simulated(course.stack) == []
