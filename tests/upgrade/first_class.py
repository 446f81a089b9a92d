"""A class as the first release's own command makes it and reads it."""

import csv
import io
import json

STUDENTS = ("s1", "s2", "s3", "s4", "s5")


def hold_a_class(first, stack):
    """Returns the students' keys."""
    roster = first.home / "roster.csv"
    roster.write_text("id,name,email\n" + "".join(f"{one},Zoë {one},{one}@example.edu\n" for one in STUDENTS))
    keys = {row["id"]: row["key"] for row in first.json(stack, "roster", "import", roster)}
    for lab in ("two-clock", "tool-receipt"):
        first.run(stack, "exercise", "open", lab, "--id", lab)
    first.run(stack, "exercise", "pair", "tool-receipt", "s1", "s2")
    for student, lab in (("s1", "two-clock"), ("s2", "two-clock"), ("s1", "tool-receipt")):
        first.run(stack, "submit", lab, first.reference(lab), key=keys[student])
    first.run(stack, "submit", "two-clock", first.starter("two-clock"), key=keys["s3"], expect=1)
    first.run(stack, "grades", "override", "two-clock", "s4", "0.8", "--reason", "Shown in person")
    return keys


def what_it_holds(release, stack):
    ledger = [json.loads(line) for line in release.run(stack, "ledger").splitlines()]
    verdicts, packets = {}, {}
    for submission in (event["submission"] for event in ledger if event["kind"] == "submission"):
        file = release.home / f"{submission}.zip"
        file.unlink(missing_ok=True)
        verdicts[submission] = release.json(stack, "grades", "show", submission, "--packet", file)["verdict"]
        packets[submission] = file.read_bytes()
    export = release.run(stack, "grades", "export").removeprefix("\ufeff")
    return {
        "ledger": ledger,
        "verdicts": verdicts,
        "packets": packets,
        "grades": list(csv.DictReader(io.StringIO(export))),
    }


def assert_still_holds(now, then):
    """A later release may add fields, and the class may have gone on."""
    for found, event in zip(now["ledger"][: len(then["ledger"])], then["ledger"], strict=True):
        assert event.items() <= found.items()
    for submission, verdict in then["verdicts"].items():
        assert verdict.items() <= now["verdicts"][submission].items()
    assert then["packets"].items() <= now["packets"].items()
