import pytest

from labhour import Client
from tests.gates.kit import CATALOG, LABS, reference, write
from tests.helpers import free_ports


@pytest.mark.parametrize("signed_in", [False, True])
def test_a_student_gets_the_starter_and_the_handout_and_nothing_private(course, laptop, signed_in):
    student = course.student() if signed_in else laptop()
    for lab in map(CATALOG.get, LABS):
        student.start(lab.name, course.open(lab.name) if signed_in else None)
        expected = {*lab.files("starter"), "handout.md", "labkit.py"}
        if signed_in:
            expected |= {"exercise.json"} | ({"envelope.json"} if lab.name != "session-envelope" else set())
        assert student.files().keys() == expected
        assert student("labhour check --json", lab.name, ".", expect=1).json["verdict"] == "fail"
        student("cd ..")


def test_an_exercises_id_stands_for_its_lab(course):
    student, exercise = course.student(), course.open("two-clock")
    course.open("two-clock")
    started = student("labhour start --json", exercise).json
    assert (started["lab"], started["folder"], started["exercise_id"]) == ("two-clock", "two-clock", exercise)


def test_a_link_in_the_starter_hands_out_no_private_file(laptop):
    author = laptop()
    author.env["LABHOUR_LABS"] = str(author.folder)
    author("labhour lab new mine")
    write(author.folder, {"mine/answers.txt": "BK-101", "mine/starter/.env": "KEY=1"})
    (author.folder / "mine/starter/peek.json").symlink_to("../private/reference/call.json")
    (author.folder / "mine/starter/all").symlink_to("../private")
    written = author("labhour start mine out --json").json["written"]
    assert written == ["agent.py", "handout.md", "labkit.py", "prompt.txt"]


def test_the_envelope_fits_todays_bands_and_the_gates_read_them(course):
    student, exercise = course.at_work("two-clock", "bands.max_turns=[1, 3]")
    assert student.load("envelope.json") == {
        "exercise_id": exercise,
        "max_turns": 3,
        "local_token_budget": 30_000,
        "timeout_seconds": 60,
        "max_in_flight": 1,
    }
    assert student("labhour gate envelope envelope.json", exercise).out == "ACCEPT\n"
    student.edit("envelope.json", '"max_turns": 3', '"max_turns": 4')
    assert "max_turns_outside" in student("labhour gate envelope envelope.json", exercise, expect=1).out


def test_check_and_the_server_agree_under_todays_policy(course):
    student, exercise = course.at_work("session-envelope", "bands.max_turns=[1, 4]")
    files = reference("session-envelope")
    student.write({name: data.replace(b"lab-hour-03", exercise.encode()) for name, data in files.items()})
    checked = student("labhour check session-envelope . --json", expect=1).json
    assert checked["reasons"] == ["max_turns_outside_class_band"]
    assert checked.items() <= student.submit(exercise).items()


def test_starting_again_keeps_work_and_takes_the_new_id(course):
    student, _ = course.at_work("two-clock")
    student.write({"matrix.json": "mine"})
    second = course.open("two-clock")
    assert student("labhour start two-clock . --json").json["kept"] == ["matrix.json"]
    assert student.read("matrix.json") == "mine"
    assert (
        student.load("exercise.json")["exercise_id"] == student.load("envelope.json")["exercise_id"] == second
    )

    student.edit("envelope.json", '"max_turns": 12', '"max_turns": 2')
    assert "kept your envelope.json" in student("labhour start two-clock .").out
    assert student.load("envelope.json")["max_turns"] == 2


def test_a_class_that_is_down_does_not_stop_homework(laptop):
    student = laptop(LABHOUR_URL=f"http://127.0.0.1:{free_ports(1)[0]}", LABHOUR_KEY="any")
    ran = student("labhour start two-clock --json")
    assert ran.json["exercise_id"] is None and "recorder.py" in ran.json["written"]
    assert "does not answer" in ran.err
    assert student("labhour start two-clock --exercise x --json", expect=3).json["reasons"] == [
        "stack_unreachable"
    ]


@pytest.mark.parametrize(
    ("words", "code"), [("no-such-lab", "unknown_lab"), ("two-clock --exercise none", "unknown_exercise")]
)
def test_what_does_not_exist_is_refused_and_nothing_is_written(course, words, code):
    student = course.student()
    before = student.files()
    assert student(f"labhour start {words} --json", expect=1).json["errors"] == [code]
    assert student.files() == before


@pytest.mark.parametrize("name", ["starter/../../out", "starter/C:out", "starter/..\\out"])
def test_a_served_name_cannot_lead_out_of_the_folder(laptop, monkeypatch, name):
    served = CATALOG.get("two-clock").public_files() | {name: b"x"}
    monkeypatch.setattr(Client, "status", lambda _: {"exercises": []})
    monkeypatch.setattr(Client, "lab_files", lambda *_: served)
    student = laptop(LABHOUR_URL="http://127.0.0.1", LABHOUR_KEY="any")
    assert student("labhour start two-clock --json", expect=1).json["errors"] == ["path_outside_folder"]
    assert student.files() == {}
