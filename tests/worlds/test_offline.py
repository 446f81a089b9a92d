import pytest

from labhour_core.labs.catalog import BUILT_IN
from tests.laptop import laptop  # noqa: F401
from tests.worlds.kit import SHOP, write_world


@pytest.fixture
def student(laptop):  # noqa: F811
    student = laptop()
    student.env["LABHOUR_LABS"] = str(student.folder / "labs")
    return student


def offline(student, lab, agent, *options, expect):
    student.start(lab)
    student.write({"agent.py": (BUILT_IN / lab / "private" / agent / "agent.py").read_text()})
    return student(
        f"labhour eval {lab} --offline --json", *options, "--", "python", "agent.py", expect=expect
    )


def test_a_reference_passes_with_no_class(student):
    verdict = offline(student, "refund-desk", "reference", expect=0).json
    assert (verdict["score"], len(verdict["episodes"])) == (1, 4)
    assert all(each["turns"] >= 3 and each["tokens"] > 0 for each in verdict["episodes"])


def test_the_envelope_ends_a_loop_that_never_stops(student):
    ran = offline(student, "tool-loop", "wrong/plain", "--task", "never_stops", expect=1)
    assert [(each["turns"], each["score"]) for each in ran.json["episodes"]] == [(12, 0)]
    assert "turns_exhausted" in ran.err


def test_the_envelope_refuses_a_whole_archive(student):
    ran = offline(student, "cited-answers", "wrong/plain", "--task", "one_fact", "--repeat", "2", expect=1)
    assert [each["score"] for each in ran.json["episodes"]] == [0, 0]
    assert "token_budget_exhausted" in ran.err


def test_an_envelope_outside_the_labs_bands_is_refused(student):
    student.start("cited-answers")
    envelope = '{"max_turns": 4, "local_token_budget": 90000, "timeout_seconds": 60, "max_in_flight": 1}'
    student.write({"envelope.json": envelope})
    ran = student("labhour eval cited-answers --offline -- python agent.py", expect=1)
    assert "local_token_budget_outside_class_band" in ran.err


def test_a_world_that_raises_gives_error_and_its_author_the_line(student):
    write_world(student.folder / "labs", SHOP.replace('e.before("get_order", "refund")', "int(e.answer)"))
    ran = student("labhour eval desk --offline --json -- python -c pass", expect=3)
    assert (ran.json["verdict"], ran.json["score"]) == ("error", None)
    assert 'desk/private/world.py", line 32' in ran.err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("labhour eval two-clock --offline -- python -c pass", "has no tasks"),
        ("labhour eval copied --offline -- python -c pass", "is not on this machine"),
        ("labhour eval tool-loop --offline --hand-in -- python -c pass", "needs the class"),
        ("labhour tools tool-loop", "--offline"),
    ],
)
def test_what_cannot_be_done_offline_is_explained(student, line, said):
    student.write({".labhour/copied/lab.toml": 'title = "Copied"'})
    ran = student(line, expect=None)
    assert ran.status != 0
    assert said in ran.err
