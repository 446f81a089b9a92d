from tests.gates.kit import reference

DRIFTS = """
import pathlib, sys, agent_runner
again = pathlib.Path("ran").exists()
pathlib.Path("ran").touch()
sys.argv[1:] = ["--model", "fixture:reordered" if again else "fixture"]
agent_runner.main()
"""


def test_two_fresh_sessions_give_a_witnessed_stable_pair(course):
    student, exercise = course.at_work("dual-run")
    verdict = student("labhour dual-run --json -- python agent_runner.py").json
    assert (verdict["classes"], verdict["files"]) == (["Stable"], ["traces/run_a.json", "traces/run_b.json"])
    assert len(set(verdict["sessions"])) == 2
    student.write({"traces/broken.json": reference("dual-run")["traces/broken.json"]})
    assert student("labhour submit", exercise, ".").out.startswith("PASS (witnessed)")


def test_the_task_judges_runs_that_agree(course):
    student, _ = course.at_work("dual-run")
    ran = student("labhour dual-run -- python agent_runner.py --model fixture:wrong-ticket", expect=1)
    assert ran.out.startswith("False stable\n  differs_from_facts:ticket_id")


def test_with_no_task_the_first_differing_path_is_named(course):
    student, _ = course.at_work("dual-run")
    student.write({"drifts.py": DRIFTS, "elsewhere/envelope.json": student.read("envelope.json")})
    student("cd elsewhere")
    verdict = student("labhour dual-run --json -- python ../drifts.py", expect=1).json
    assert (verdict["reasons"], verdict["classes"]) == (["fingerprint_differs"], ["Silent drift"])
    assert "[0].args.fields[0]" in verdict["findings"][0]["message"]
    assert student("labhour dual-run -- python ../agent_runner.py").out == "stable\n"


def test_a_command_that_fails_or_calls_nothing_is_never_a_pass(course):
    student, _ = course.at_work("dual-run")
    for code, reason in (("exit(4)", "run_missing"), ("pass", "nothing_to_trace")):
        verdict = student("labhour dual-run --json -- python -c", code, expect=3).json
        assert (verdict["reasons"], verdict["classes"]) == ([reason], ["Incomplete dual-run"])
    assert not (student.folder / "traces").exists()
