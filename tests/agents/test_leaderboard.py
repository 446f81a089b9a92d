from tests.access.test_access import Caller
from tests.agents.kit import FITTED, HALF, SOUND, handed_in

WASTEFUL = SOUND.replace("prompt + word}", "prompt + word * 200}")


def test_the_board_has_counting_uploads_under_pseudonyms_and_the_final_run_once_released(course):
    exercise = course.open("quiz", "leaderboard=true")
    careful, partner, wasteful, fitted = (course.student() for _ in range(4))
    course.instructor("labhour exercise pair", exercise, careful.id, partner.id)
    handed_in(careful, exercise, "pass")
    for student, source in ((careful, SOUND), (wasteful, WASTEFUL), (fitted, FITTED)):
        handed_in(student, exercise, source)
    assert handed_in(fitted, exercise, HALF, "--baseline", "mine").json["errors"] == ["instructor_only"]
    for source in ("pass", HALF):
        handed_in(course.instructor, exercise, source, "--baseline", "<b>plain loop")

    def board(who, *options):
        return who("labhour leaderboard --json", exercise, *options).json

    public = board(partner)
    assert [list(one) for one in public] == [["name", "score", "low", "high", "tokens", "dollars"]] * 4
    assert all(one["low"] < one["score"] == one["high"] == 1 for one in public)
    assert public[-1]["tokens"] > 10 * public[0]["tokens"]
    assert "Test" not in str(public) and wasteful.id in board(course.instructor)[-1]["name"]
    text = partner("labhour leaderboard", exercise).out
    assert (text.count("1 (tied)"), text.count("you"), "never a grade" in text) == (4, 1, True)

    course.instructor("labhour exercise close", exercise)
    assert "Baselines: 1." in course.instructor("labhour grades final --yes", exercise).err
    assert board(partner) == public
    course.instructor("labhour grades release", exercise)
    assert [one["score"] for one in board(partner)] == [1, 1, 0.5, 0]
    assert (board(partner)[2]["name"], board(partner, "--public")) == ("<b>plain loop", public)
    page = Caller(course.stack, fitted.key).ask("GET", f"{course.stack.url}/leaderboard/{exercise}").text
    assert (page.count("<circle"), "<b>plain" in page, careful.id in page) == (8, False, False)
    assert course.instructor("labhour audit --json").json["mismatches"] == []
