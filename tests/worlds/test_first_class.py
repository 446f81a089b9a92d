"""The README's example and the walk to a first class, typed as they are printed."""

import csv
import re

from deploy import ROOT
from tests.laptop import Course, commands_in, laptop  # noqa: F401


def test_the_readmes_example_prints_what_it_shows(laptop):  # noqa: F811
    [example] = re.findall(
        r"```console\n(\$ labhour start.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    )
    student, lines = laptop(), example.splitlines()
    for line in (line[2:] for line in lines if line.startswith("$ ")):
        printed = student(line, expect=None).out

    def without_tokens_or_ids(text):
        return re.sub(r"[0-9a-f]{32}|\d,?\d{3}", "", text).split()

    shown = "\n".join(line for line in lines if not line.startswith("$ "))
    assert without_tokens_or_ids(shown) == without_tokens_or_ids(printed)


def test_the_walk_ends_with_a_score_in_the_gradebook(stack, laptop):  # noqa: F811
    instructor, student = Course(stack, laptop).instructor, laptop()
    before, rest = (ROOT / "docs/first-class.md").read_text().split("## 4. ")
    during, after = rest.split("## 5. ")
    enrolled, _ = (instructor(line).out for line in commands_in(before))
    key = max(enrolled.split(), key=len)
    for line in commands_in(during):
        typed = line.replace("http://127.0.0.1:8000", stack.url).replace("KEY", key)
        score = {"eval": "score 50%", "submit": "score 25%"}.get(line.split()[1], "")
        assert score in student(typed, expect=int(bool(score))).out
    export, backup = commands_in(after)
    rows = csv.DictReader(instructor(export).out.splitlines())
    assert [(row["name"], row["week-1"]) for row in rows if row["id"] == "s1"] == [("Test Student", "0.25")]
    assert "Replaced" not in instructor(backup).out
    assert "Replaced" in instructor(backup).out
