"""An open lab's folder goes wrong in the middle of a class."""

from tests.access.test_access import Caller


def test_students_go_on_through_a_typo_and_a_move_while_the_instructor_is_told(own_course):
    instructor, stack = own_course.instructor, own_course.stack
    instructor("labhour lab new fragile")
    student, exercise = own_course.at_work("fragile")
    folder, staff = stack.labs / "fragile", Caller(stack, stack.key)
    good = (folder / "lab.toml").read_text()

    def told():
        checks = instructor("labhour doctor --json", expect=None).json["checks"]
        page = staff.ask("GET", f"{stack.url}/room").text
        return next(check["message"] for check in checks if check["name"] == "labs"), page

    def assert_goes_on(cause):
        student.session("python agent.py call.json")
        student.write({"broken/x.json": {}})
        assert student.submit(exercise)["verdict"] == "pass"
        assert all(cause in text and "last good version" in text for text in told())

    (folder / "lab.toml").write_text(good.replace("title =", "titel ="))
    assert_goes_on("titel")
    moved = folder.rename(stack.labs / "Fragile, moved")
    assert_goes_on("No lab is named")
    assert {
        event["outcome"] for event in stack.ledger("--exercise", exercise) if event["kind"] == "call"
    } == {"ok"}

    (moved / "lab.toml").write_text(good.replace("{3}", "{9}"))
    moved.rename(folder)
    assert student.submit(exercise)["verdict"] == "fail"
    assert not any("last good version" in text for text in told())


def test_a_bad_row_is_named_to_the_instructor_alone_while_students_go_on(own_course):
    instructor, stack = own_course.instructor, own_course.stack
    instructor.write({"quiz.csv": "id,question,answer\na,One?,1\nmarker,A marker?,2\n"})
    instructor("labhour lab new sheet --questions quiz.csv")
    student, exercise = own_course.at_work("sheet", "final=false")
    with (stack.labs / "sheet/private/test.csv").open("a") as hidden:
        hidden.write("marker,Another marker?,3\n")

    heard = [
        student(f"labhour eval {exercise} -- python -c print(1)"),
        student(f"labhour eval {exercise} --task test-a -- python -c pass", expect=1),
        student("labhour status"),
        student("labhour start sheet again"),
    ]
    assert not any("marker" in ran.out + ran.err for ran in heard)
    assert not any(b"marker" in data for data in student.files().values())
    checks = instructor("labhour doctor --json", expect=None).json["checks"]
    told = next(check["message"] for check in checks if check["name"] == "labs")
    assert "test.csv, row 3: It repeats the id 'marker' of row 2" in told and "last good version" in told
