"""What every later release must show of the class in second_class.py."""

import json

from tests.helpers import eventually
from tests.upgrade.second_class import UNDER_WAY, hand_in, shown_by

# 0.2 took s1's grade away when s1 was paired again. A later release may give credit there.
_PAIRED_AGAIN = {("paired", "s1"), ("paired", "s2")}
_GRADE = ("score", "points", "verdict", "late", "overridden", "submission")


def _only(found, *fields):
    return {field: found[field] for field in fields}


def _marks(verdict):
    """Without its words, which a release may better."""
    episodes = {
        one["session"]: (
            _only(one, "task", "verdict", "score"),
            one["verdict"] != "error"
            and [_only(check, "name", "earned", "possible") for check in one["checks"]],
        )
        for one in verdict.get("episodes", ())
    }
    return _only(verdict, "verdict", "score", "packet_sha256", "lab_sha256"), episodes


def _cells(shown):
    return {
        (exercise, row["id"]): cell
        for row in shown["grades"]["students"]
        for exercise, cell in row["cells"].items()
    }


def assert_same_grades(release, stack, then):
    now = shown_by(release, stack, then["keys"])
    cells, exported = _cells(now), {row["id"]: row for row in now["export"]}
    for (exercise, student), cell in _cells(then).items():
        whose = (exercise, student)
        [status], [old_status] = (
            [one for one in shown["status"][student] if one["id"] == exercise] for shown in (now, then)
        )
        if whose in UNDER_WAY | _PAIRED_AGAIN:
            # Their work was right so far, and an upgrade is nothing that they did.
            assert cells[whose]["score"] in (None, 1), whose
            continue
        assert _only(cells[whose], *_GRADE) == _only(cell, *_GRADE), whose
        assert _only(status["grade"], *_GRADE) == _only(old_status["grade"], *_GRADE), whose
        assert _only(status, "attempts_left", "partners") == _only(old_status, "attempts_left", "partners"), (
            whose
        )
        [old_row] = [row for row in then["export"] if row["id"] == student]
        assert exported[student][exercise] == old_row[exercise], whose
    for id, old in then["submissions"].items():
        new = now["submissions"][id]
        assert _only(new, "student", "exercise", "submitted_at") == _only(
            old, "student", "exercise", "submitted_at"
        )
        if not old["pending"]:
            gradings = [[_marks(each["verdict"]) for each in (*one["history"], one)] for one in (new, old)]
            assert gradings[0] == gradings[1], (old["exercise"], old["student"])
    assert then["long_results"].items() <= now["long_results"].items()
    for found, event in zip(now["ledger"][: len(then["ledger"])], then["ledger"], strict=True):
        assert event.items() <= found.items()
    assert json.loads(release.run(stack, "audit", "--json", expect=None))["mismatches"] == []


def assert_goes_on(release, stack, then):
    """Soon after the upgrade, all that it cut short scores 1, and uses no further attempt."""
    ids = {(one["exercise"], one["student"]): id for id, one in then["submissions"].items()}

    def score(*whose):
        def shown():
            return release.json(stack, "grades", "show", ids[whose])

        eventually(lambda: not shown()["pending"], seconds=240)
        return shown()["verdict"]["score"]

    for student in ("s4", "s5"):
        verdict = hand_in(release, stack, then["keys"][student], "laptop")
        assert (verdict["submission"], verdict["score"]) == (ids["laptop", student], 1)
    assert [score("laptop", "s6"), score("server", "s3")] == [1, 1]
    assert release.json(stack, "audit")["mismatches"] == []
