"""A lab with items, for the tests of marking."""

import io

from openpyxl import Workbook

from labhour_console.gradebook import final_grade
from labhour_console.operations.work import exercises, sheets
from labhour_core.labs.packets import pack
from labhour_episodes.attempt import Regrade
from labhour_store.keys import key
from tests.console.clock import CLOSES, MINUTE
from tests.helpers import verdict

ITEMS = """
[[marking.items]]
name = "Ablation"
points = 25
levels = { "none" = 0, "one variable" = 15, "with error bars" = 25 }
[[marking.items]]
name = "Limits"
points = 15
files = ["report.md"]
"""
BY_HAND = 'title = "Report"\n[packet]\nfiles = ["report.md", "*.py"]\n' + ITEMS
MIXED = f"""
title = "Project"
prompt = "Build it."
[packet]
files = ["report.md", "*.py"]
[[checks]]
gate = "note"
files = {{ note = "report.md" }}
options = {{ lines = {{ claim = {{}} }} }}
[marking]
automatic = 60
{ITEMS}"""


def workbook(*rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


class Project:
    """The exercise `pro`."""

    def __init__(self, course, toml=MIXED, **policy):
        self.course, self.store = course, course.store
        self.edit(toml)
        exercises.open_exercise(course, lab="project", id="pro", policy=policy)
        self.store.db.redis.hset(key("exercise", "pro"), "closes_at", CLOSES)

    def edit(self, toml):
        folder = self.course.settings.labs / "project"
        folder.mkdir(exist_ok=True)
        (folder / "lab.toml").write_text(toml)

    def hand_in(self, student="student", score=1.0, minutes_late=-60, report="First.", code="pass"):
        packet = pack({"report.md": report.encode(), "agent.py": code.encode()})
        submission = self.store.attempts.submit("pro", student, packet)
        self.store.db.redis.hset(
            key("submission", submission), "submitted_at", CLOSES + minutes_late * MINUTE
        )
        result = "error" if score is None else "pass" if score == 1 else "fail"
        self.store.attempts.finish(self.store.grading.claim(student), verdict(result)._replace(score=score))
        return submission

    def regrade(self, submission):
        """It then passes."""
        self.store.attempts.advance(submission, Regrade())
        self.store.attempts.finish(self.store.grading.claim("student"), verdict("pass"))

    def mark(self, item, points, student="student", by=None, **more):
        return sheets.mark(
            by or self.course, exercise="pro", student=student, item=item, points=points, **more
        )

    def mark_all(self, student="student", by=None):
        self.mark("Ablation", 15, student, by)
        self.mark("Limits", 10, student, by)

    def sheet(self, student="student"):
        return sheets.sheet(self.course, exercise="pro", student=student)

    def grade(self, student="student"):
        return final_grade(self.store, self.store.exercises.get("pro"), student)
