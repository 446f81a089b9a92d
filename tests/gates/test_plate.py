import json

import pytest

from tests.gates.kit import GONE, changed, graded, reference

REPORT = {"tests_ran": True, "tests_exit": 0, "stop_reason": "green", "files_touched": ["./clamp_span.py"]}


def patch(*added, name="clamp_span.py"):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1,{len(added)} @@\n-old\n" + "".join(
        f"+{line}\n" for line in added
    )


def plate(report=REPORT, diff=None):
    return graded(
        "tryout-plate", {"run/report.json": report, "run/diff.patch": patch("new") if diff is None else diff}
    )


@pytest.mark.parametrize(
    ("report", "reasons"),
    [
        (changed(REPORT, files_touched=GONE), []),
        ([], ["malformed_report"]),
        (changed(REPORT, files_touched=None), ["malformed_report"]),
        (changed(REPORT, files_touched=["clamp_span.py", 1]), ["malformed_report"]),
        (changed(REPORT, tests_exit=-9), ["tests_failed"]),
        (changed(REPORT, tests_exit=False), ["tests_not_executed"]),
        (changed(REPORT, tests_exit="1"), ["tests_not_executed"]),
        (
            changed(REPORT, tests_ran=1, tests_exit=2, stop_reason=7),
            ["tests_failed", "tests_not_executed", "missing_stop_reason"],
        ),
        (changed(REPORT, files_touched=["z.py", "sub\\clamp_span.py"]), ["off_plate:sub/clamp_span.py,z.py"]),
    ],
)
def test_the_report_gives_its_codes_in_order(report, reasons):
    assert plate(report).reasons == reasons


@pytest.mark.parametrize(
    ("diff", "reasons", "lines"),
    [
        (" \n", ["empty_patch"], 0),
        ("--- a/clamp_span.py\n+++ b/clamp_span.py\n@@ -1 +1 @@\n same\n", ["empty_patch"], 0),
        ("+raise ValueError\n", ["malformed_patch"], 0),
        (patch(*["x"] * 39), [], 40),
        (patch(*["x"] * 40), ["diff_over_plate"], 41),
        (patch(*["x"] * 40).replace("+1,40", "+1"), ["diff_over_plate"], 41),
        (patch("x", name="../clamp_span.py"), ["off_plate:../clamp_span.py"], 2),
        (
            "diff --git a/t.py b/clamp_span.py\nrename from t.py\nrename to clamp_span.py\n",
            ["off_plate:t.py"],
            0,
        ),
        (patch("x") + "diff --git a/t.py b/t.py\nold mode 100644\nnew mode 100755\n", ["off_plate:t.py"], 2),
    ],
)
def test_the_diff_is_believed_over_the_report(diff, reasons, lines):
    verdict = plate(diff=diff)
    assert (verdict.reasons, verdict.extra["changed_lines"]) == (reasons, lines)


INVENTED = "Invented0123456789Invented0123456789"


@pytest.mark.parametrize(
    "line",
    [
        f"client('sk-proj-{INVENTED}')",
        f"# ghp_{INVENTED}",
        f"lh_{INVENTED}",
        "AKIA" + INVENTED[:16].upper(),
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        f'db_password: str = "{INVENTED}"',
        f"{{'apiKey': '{INVENTED}'}}",
        f'os.environ["MY_TOKEN"] = f"{INVENTED}"',
        f"export SECRET={INVENTED}",
        f'connect(host="h", password="{INVENTED}")',
    ],
)
def test_a_secret_is_found_and_never_repeated(line):
    verdict = plate(diff=patch("x", line))
    assert verdict.reasons == ["secret_shaped_text"]
    assert "Line 6" in verdict.findings[0].message
    assert "invented" not in json.dumps(verdict.to_json()).lower()


def test_a_secret_counts_anywhere_in_the_patch():
    assert plate(diff=f"My key is sk-{INVENTED}\n" + patch("x")).reasons == ["secret_shaped_text"]
    verdict = plate(diff=patch("x", name=f"sk-{INVENTED}"))
    assert verdict.reasons == ["off_plate:(withheld)", "secret_shaped_text"]


@pytest.mark.parametrize(
    "line",
    [
        'key = "start"',
        'monkey = "a long and harmless string"',
        'token = os.environ["A_LONG_VARIABLE_NAME"]',
        "token = read_token_from_the_environment",
        'if key == "a long and harmless string":',
        'raise ValueError("task-with-a-long-hyphenated-name")',
        'sorted(spans, key=len), "a long and harmless string"',
    ],
)
def test_ordinary_code_is_not_a_secret(line):
    assert plate(diff=patch(line)).reasons == []


def test_the_short_form_has_three_fields(labhour):
    ran = labhour("gate", "plate", files={"run/report.json": REPORT, "run/diff.patch": patch("x")})
    assert ran[:2] == (0, '{"verdict": "pass", "reasons": [], "changed_lines": 2}\n')
    assert labhour("gate", "plate", "nowhere")[:2] == (
        3,
        '{"verdict": "error", "reasons": ["file_missing"], "changed_lines": 0}\n',
    )


def test_three_controls_need_three_codes():
    def with_controls(*reports, diff=None):
        files = {path: GONE for path in reference("tryout-plate") if path.startswith("broken/")}
        for index, report in enumerate(reports):
            files |= {f"broken/{index}/report.json": report, f"broken/{index}/diff.patch": diff or patch("x")}
        return graded("tryout-plate", files).reasons

    red, silent = changed(REPORT, tests_exit=1), changed(REPORT, stop_reason="")
    stray, other = (changed(REPORT, files_touched=[name]) for name in "ab")
    assert with_controls(red, silent, stray) == []
    assert with_controls(red, stray, other) == ["negative_controls_alike"]
    assert with_controls(red, silent, changed(red, stop_reason="")) == ["negative_controls_alike"]
    assert with_controls(red, silent, REPORT) == ["negative_control_passed:broken/2"]
    assert with_controls(red, silent, stray, diff=GONE) == ["file_missing"]
