import shutil
from contextlib import closing

from labhour import Client
from labhour_core.labs.catalog import BUILT_IN
from tests.gates.kit import write


def submitted(course, lab, exercise, book):
    student = course.student()
    student.start(lab, exercise)
    student.write({"call.json": {"book_id": book}, "broken/x.json": {}})
    return student, student.submit(exercise)


def test_a_regrade_follows_the_edited_lab_and_keeps_the_old_verdict(own_course):
    instructor, labs = own_course.instructor, own_course.stack.labs
    instructor("labhour lab new edited")
    exercise = own_course.open("edited")
    _, passed = submitted(own_course, "edited", exercise, "BK-101")
    student, failed = submitted(own_course, "edited", exercise, "BK-1010")
    assert (passed["verdict"], failed["verdict"], failed["failed_gates"]) == ("pass", "fail", ["schema"])
    assert instructor("labhour grades list --json").json["failures_per_gate"][exercise] == {"schema": 1}

    write(labs, {"edited/lab.toml": (labs / "edited/lab.toml").read_text().replace("{3}", "{3,4}")})
    report = instructor("labhour regrade --json", exercise).json
    changes = [(one["student"], one["before"], one["after"]) for one in report["changed"]]
    assert (report["regraded"], changes) == (2, [(student.id, "fail", "pass")])

    with closing(Client(own_course.stack.url, student.key)) as client:
        found = client.submission(failed["submission"])
    assert [one["verdict"]["verdict"] for one in found["history"]] == ["fail"]
    assert (found["verdict"]["verdict"], found["verdict"]["packet_sha256"]) == (
        "pass",
        failed["packet_sha256"],
    )
    assert found["verdict"]["lab_sha256"] != failed["lab_sha256"]

    assert student("labhour check edited .", expect=1).out.startswith("FAIL")
    student("labhour start edited . --exercise", exercise)
    assert student("labhour check edited .").out == "PASS\n"


def test_a_broken_lab_is_refused_before_it_can_spoil_a_verdict(own_course):
    own_course.instructor("labhour lab new spoiled")
    exercise = own_course.open("spoiled")
    student, _ = submitted(own_course, "spoiled", exercise, "BK-101")
    file = own_course.stack.labs / "spoiled/lab.toml"
    file.write_text(file.read_text().replace('gate = "schema"', 'gate = "none"'))
    assert own_course.instructor("labhour regrade --json", exercise, expect=1).json["errors"] == [
        "invalid_lab"
    ]
    [standing] = [one for one in student("labhour status --json").json["exercises"] if one["id"] == exercise]
    assert standing["grade"]["verdict"] == "pass"


def test_a_stray_comma_in_the_hidden_cases_is_refused_by_name(own_course):
    folder = shutil.copytree(BUILT_IN / "tryout-plate", own_course.stack.labs / "comma")
    exercise = own_course.open("comma")
    cases = folder / "private/hidden_cases.json"
    cases.write_text(cases.read_text().rstrip().removesuffix("]") + ",]")
    refused = own_course.instructor("labhour regrade --json", exercise, expect=1).json
    own_course.instructor("labhour exercise close", exercise)
    assert refused["errors"] == ["invalid_lab"] and "private/hidden_cases.json" in refused["message"]


def test_a_regrade_that_ends_in_an_error_keeps_the_verdict_and_says_so(own_course):
    """This class has no sandbox, so a patch that gets past its gate cannot be graded."""
    folder = shutil.copytree(BUILT_IN / "tryout-plate", own_course.stack.labs / "kept")
    toml = (folder / "lab.toml").read_text()
    (folder / "lab.toml").write_text(toml.partition("[sandbox]")[0])
    student, exercise = own_course.student(), own_course.open("kept")
    assert student("labhour submit", exercise, folder / "private/reference").out.startswith("PASS")
    (folder / "lab.toml").write_text(toml)
    report = own_course.instructor("labhour regrade --json", exercise, expect=3).json
    assert [(one["student"], one["verdict"]) for one in report["kept"]] == [(student.id, "pass")]
    assert (report["regraded"], report["changed"]) == (0, [])
    shown = own_course.instructor("labhour grades show --json", report["kept"][0]["submission"]).json
    assert (shown["verdict"]["verdict"], shown["regrade_error"]) == ("pass", report["kept"][0]["why"])


def test_a_server_with_no_sandbox_takes_no_agent(own_course):
    student, exercise = own_course.at_work("tool-loop")
    verdict = student.submit(exercise)
    assert (verdict["verdict"], verdict["reasons"]) == ("error", ["sandbox_unavailable"])
    assert "--trust-patches" in verdict["findings"][0]["message"]
