import json
import shutil

from labhour.rehearsal.ways import WAYS, way_of
from labhour_core.catalog import BUILT_IN
from tests.gates.kit import LABS

EVERY_WAY = 15


def rehearse(stack, students, *options, expect=0):
    return stack.labhour("rehearse", "--students", students, *options, expect=expect).stdout


def simulated(stack):
    return [
        row["id"] for row in json.loads(stack.labhour("roster", "list", "--json").stdout) if row["simulated"]
    ]


def test_every_way_through_every_lab_gets_its_verdict_and_leaves_nothing(stack):
    for lab in LABS:
        assert {way_of(number, lab).name for number in range(EVERY_WAY)} == {way.name for way in WAYS[lab]}
    report = json.loads(rehearse(stack, EVERY_WAY, "--json"))
    assert (report["packets"], report["unexpected"], report["sandbox"]) == (EVERY_WAY * 5, [], True)
    assert all(tally["pass"] and tally["fail"] and not tally["error"] for tally in report["labs"].values())
    assert report["labs"]["tryout-plate"]["reasons"]["hidden_cases_failed"]
    assert simulated(stack) == []
    assert "simulated." not in stack.labhour("ledger").stdout


def test_a_kept_class_is_on_the_board_and_in_no_export(authors_stack):
    printed = rehearse(authors_stack, 1, "--keep")
    assert "all graded as expected" in printed and "This stack has no sandbox" in printed
    assert "/board?exercise=simulated.two-clock" in printed
    assert simulated(authors_stack) == ["simulated.001"]
    assert "simulated" not in authors_stack.labhour("grades", "export").stdout.lower()


def test_an_unexpected_verdict_is_named_and_fails_the_command(authors_stack):
    shadow = shutil.copytree(BUILT_IN / "two-clock", authors_stack.labs / "two-clock")
    try:
        file = shadow / "lab.toml"
        file.write_text(file.read_text().replace('["mixed_network"]', '["something_else"]'))
        printed = rehearse(authors_stack, 2, expect=1)
    finally:
        shutil.rmtree(shadow)
    assert (
        "is careful in two-clock: expected pass (witnessed), got fail matrix_row_wrong:both_slow" in printed
    )
    assert "2 unexpected" in printed
    assert simulated(authors_stack) == []


def test_a_student_cannot_rehearse(course):
    course.stack.labhour("rehearse", key=course.student().key, expect=1)
    assert simulated(course.stack) == []
