"""The marking page, comments on lines, and the zip of all uploads."""

import csv
import io
import zipfile

import pytest
from bs4 import BeautifulSoup

from labhour_console.operations.people import personal, staff
from labhour_console.operations.records import ledger
from labhour_console.operations.work import exercises, files, finals, regrading
from labhour_core.errors import Refusal
from labhour_core.labs.packets import pack
from labhour_core.limits import LOOSE_FILES
from labhour_store.records import backup
from tests.console.browser import KEY, Browser
from tests.console.marked import ITEMS, MIXED, Project
from tests.helpers import verdict

MARKING = "/exercises/pro/marking"


@pytest.fixture
def project(course, sections):
    return Project(course)


@pytest.fixture
def tab(console, course, cast, project):
    """A browser's tab, for the instructor, a student, or `mon` and `ola`, the TAs of Monday."""
    app, keys = console(labs=course.settings.labs), cast.keys | {"instructor": KEY}
    for ta in ("mon", "ola"):
        keys[ta] = staff.add_staff(course, id=ta, name=ta, role="ta", sections=["Mon"]).key
    return lambda who, path: Tab(Browser(app, keys[who])).go(path)


class Tab:
    def __init__(self, browser):
        self.browser = browser

    def go(self, path):
        return self._show(self.browser.get(path, follow_redirects=True))

    def _show(self, reply):
        self.status, self.html, self.url = reply.status_code, reply.text, reply.request.full_path
        self.page = BeautifulSoup(reply.text, "html.parser")
        return self

    def texts(self, selector):
        return [one.get_text().strip() for one in self.page.select(selector)]

    def form(self, name):
        fields = {}
        for one in self.page.select(f"#{name} :is(input, textarea)"):
            if one.get("type") != "checkbox" or one.has_attr("checked"):
                value = one.text if one.name == "textarea" else one.get("value", "on")
                fields.setdefault(one["name"], []).append(value.replace("\n", "\r\n"))
        return fields

    def send(self, name, **typed):
        typed = {field.replace("_", "-"): value for field, value in typed.items()}
        action = self.page.find(id=name).get("action", self.url)
        return self._show(
            self.browser.client.post(action, data=self.form(name) | typed, follow_redirects=True)
        )


def upload(project, student, files):
    submission = project.store.attempts.submit("pro", student, pack(files))
    project.store.attempts.finish(project.store.grading.claim(student), verdict("pass"))
    exercises.set_exercise(project.course, exercise="pro", closes_at="2099-01-01 12:00")
    return submission


def marks(project, student="mon1"):
    return [
        one.mark and (one.points, one.mark.comment, one.mark.marker) for one in project.sheet(student).items
    ]


def comment(course, submission, text="Why?", **more):
    files.comment_on_line(course, submission=submission, path="agent.py", line=1, text=text, **more)


def test_a_ta_goes_from_one_unmarked_upload_of_their_section_to_the_next(project, tab):
    for student in ("mon1", "thu1", "both"):
        project.hand_in(student, report=f"# By {student}")
    ta = tab("mon", "/exercises/pro")
    ta.go(ta.page.find("a", string="Mark")["href"])
    assert ta.texts("h1 bdi, #done, .rendered") == ["Zoe Test", "0 of 2 marked", "By mon1"]
    ta.send(
        "save_marks",
        points_0="15",
        points_1="7,5",
        comment_1="Thin.\r\n\r\nSay why.",
        flagged_1="on",
        onward="",
    )
    assert ta.texts("h1 bdi, #done") == ["Bo Test", "1 of 2 marked"] and "Ada" not in ta.html
    assert marks(project) == [(15, "", "mon"), (7.5, "Thin.\n\nSay why.", "mon")]
    assert project.sheet("mon1").items[1].mark.flagged
    assert (
        "All that was handed in is marked."
        in ta.send("save_marks", points_0="0", points_1="0", onward="").html
    )


def test_a_ta_reaches_no_other_section_and_a_student_no_marking(project, tab, signed_in):
    submission = project.hand_in("thu1")
    theirs = tab("instructor", f"{MARKING}?student=thu1&file=agent.py")
    ta = tab("mon", f"{MARKING}?student=mon1")
    form = ta.form("save_marks") | {"points-0": "1"}
    assert ta.browser.client.post(theirs.url, data=form).status_code == 404
    form |= {"do": "comment_on_line", "submission": submission, "line": "1", "cell": "0", "text": "Hm."}
    assert ta.browser.client.post(f"{ta.url}&file=agent.py", data=form).status_code == 404
    assert [ta.go(path).status for path in (theirs.url, f"{MARKING}?student=thu1")] == [404, 403]
    assert tab("thu1", theirs.url).status == 403
    with pytest.raises(Refusal):
        comment(signed_in("thu1"), submission)
    assert marks(project, "thu1") == [None, None] and not project.store.line_comments.of("pro", ["thu1"])


def test_of_two_tas_on_one_item_the_second_is_told_and_keeps_what_they_typed(project, tab):
    project.hand_in("mon1")
    first, second, third = tab("mon", MARKING), tab("ola", MARKING), tab("instructor", MARKING)
    first.send("save_marks", points_0="25", comment_0="Good.")
    second.send("save_marks", points_0="0", comment_0="No\r\nbars.", onward="")
    assert second.status == 409 and "mon gave 25, and wrote: Good." in second.texts("[data-unsaved]")[0]
    assert second.form("save_marks")["comment-0"] == ["No\r\nbars."]
    assert third.send("save_marks", points_1="9").status == 200
    assert marks(project) == [(25, "Good.", "mon"), (9, "", "instructor")]
    second.send("save_marks")
    assert marks(project) == [(0, "No\nbars.", "ola"), (9, "", "instructor")]


def test_a_typing_error_loses_nothing_and_is_no_way_past_anothers_mark(project, tab):
    project.hand_in("mon1")
    ta = tab("mon", MARKING)
    project.mark("Ablation", 25, "mon1")
    ta.send("save_marks", points_0="l5", comment_0="Mine.", points_1="3")
    assert ta.status == 400 and "The rest was saved." in ta.html
    assert ta.send("save_marks", points_0="15").status == 409
    assert ta.form("save_marks")["comment-0"] == ["Mine."]
    assert marks(project) == [(25, "", "instructor"), (3, "", "mon")]


def test_what_was_typed_for_an_item_that_has_since_gone_is_shown(project, tab):
    project.hand_in("mon1")
    ta = tab("mon", MARKING)
    project.edit(MIXED.replace(ITEMS, ITEMS.replace("Limits", "Failures")))
    assert "You typed: 3 Kept." in ta.send("save_marks", points_1="3", comment_1="Kept.").html


def test_a_proposal_counts_only_once_it_is_confirmed(project, tab):
    project.hand_in("mon1")
    project.mark_all("mon1")
    project.hand_in("mon1", minutes_late=-5, report="Second.")
    ta = tab("mon", MARKING).send("save_marks", confirmed_0="on")
    assert [one.points for one in project.sheet("mon1").items] == [15, None]
    assert ta.html.count("This mark was for other files.") == 1


def test_hidden_names_are_in_no_page_or_address(project, tab):
    submission = project.hand_in("mon1")
    project.hand_in("mon2")
    ta = tab("mon", f"{MARKING}?student=mon1").send("switch_names")
    seen = ta.url + ta.html + ta.send("save_marks", points_0="1", onward="").html
    here = ta.url
    assert not [word for word in ("Zoe", "mon1", "mon2", "Émile") if word in seen + here]
    assert "Zoe" not in ta.go(f"/submissions/{submission}").html
    assert ta.go(here).send("switch_names").texts("h1 bdi") == ["Émile Test"]


def test_unchanged_starter_files_are_folded_and_the_students_own_work_opens(project, tab):
    starter = project.course.settings.labs / "project/starter"
    starter.mkdir()
    for name in ("a.py", "b.py", "c.py"):
        (starter / name).write_text("pass\n")
    submission = upload(project, "mon1", {"a.py": b"pass\n", "b.py": b"pass\r\n", "c.py": b"mine = 1\n"})
    for page in (tab("mon", MARKING), tab("mon1", f"/submissions/{submission}")):
        assert page.texts("#unchanged:not([open]) a") == ["a.py", "b.py"]
        assert page.texts(".tree [aria-current], .line code") == ["c.py", "mine = 1"]


def test_a_comment_on_a_line_reaches_the_team_only_after_release(project, tab, signed_in):
    exercises.pair(project.course, exercise="pro", students=["mon1", "mon2"])
    submission = project.hand_in("mon1", code="a = 1\nb = 2\n")
    ta = tab("mon", MARKING)
    ta.go(f"{ta.url}&file=agent.py&line=2").send("comment_on_line", text="Why <2>?\r\nSay.")
    assert ta.texts("#line-0-2 + .remark") == ["mon Why <2>?\nSay."]
    [event] = [one for one in project.store.ledger.trail("pro", "mon1") if getattr(one, "action", "")]
    assert (event.action, event.by, event.details["text"]) == ("line_comment", "mon", "Why <2>?\nSay.")

    def exported():
        data = b"".join(personal.export_student(project.course, student="mon1"))
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    partner = tab("mon2", f"/submissions/{submission}?file=agent.py")
    assert partner.texts(".line code") and "Why" not in partner.html and b"Why <" not in exported()
    finals.release(project.course, exercise="pro")
    assert partner.go(partner.url).texts("#line-0-2 + .remark") == ["Why <2>?\nSay."]
    assert exported().count(b"Why <") == 1

    later = project.hand_in("mon2", minutes_late=-5)
    assert (
        partner.go(f"/submissions/{later}")
        .page.find("a", string="another upload")["href"]
        .endswith(submission)
    )


def test_of_two_tas_on_one_line_the_second_is_told_and_keeps_what_they_typed(project, tab):
    project.hand_in("mon1")
    line = f"{tab('mon', MARKING).url}&file=agent.py&line=1"
    first, second = tab("mon", line), tab("ola", line)
    first.send("comment_on_line", text="First \u2066one.")
    assert second.send("comment_on_line", text="Second.").status == 409
    assert second.form("comment_on_line")["text"] == ["Second."] and "First" in second.texts(".remark")[0]
    assert second.send("comment_on_line").texts(".lines .remark") == ["ola Second."]
    assert not first.go(line).send("comment_on_line", remove="").texts(".remark")
    assert ledger.audit(project.course).ok


def test_comments_outlast_a_regrade_and_a_backup_and_go_with_their_student_or_exercise(project):
    course, store = project.course, project.store
    for student in ("mon1", "mon2"):
        comment(course, project.hand_in(student), f"For {student}.")
    regrading.regrade(course, exercise="pro")
    while claim := store.grading.claim("mon1") or store.grading.claim("mon2"):
        store.attempts.finish(claim, verdict("fail"))
    saved = b"".join(backup.dump(store))
    ledger.purge(course, confirm="purge")
    backup.restore(store, io.BytesIO(saved))

    def texts():
        return [one.text for one in store.line_comments.of("pro", ["mon1", "mon2"])]

    assert texts() == ["For mon1.", "For mon2."] and ledger.audit(course).ok
    personal.erase_student(course, student="mon1", confirm="erase")
    assert texts() == ["For mon2."] and ledger.audit(course).ok
    exercises.remove_exercise(course, exercise="pro", with_work=True)
    assert texts() == []


@pytest.mark.parametrize(
    ("path", "kind", "disposition"),
    [
        ("a.svg", "image/svg+xml", "inline"),
        ('r "é".PDF', "application/pdf", "inline"),
        ("a.html", "application/octet-stream", "attachment"),
    ],
)
def test_a_raw_file_has_an_origin_of_its_own(project, tab, path, kind, disposition):
    data = b"<script>alert(1)</script>" * 2000
    submission, browser = upload(project, "mon1", {path: data}), tab("mon", "/").browser
    reply = browser.get(f"/submissions/{submission}/raw", query_string={"file": path})
    assert (reply.data, reply.mimetype, reply.headers["X-Content-Type-Options"]) == (data, kind, "nosniff")
    assert reply.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none';")
    assert reply.headers["Content-Disposition"].startswith(disposition)
    assert browser.get(f"/submissions/{submission}/raw?file=other").status_code == 404


def test_the_zip_of_all_has_each_teams_counting_upload_and_only_a_tas_own(project, tab):
    exercises.pair(project.course, exercise="pro", students=["mon1", "mon2"])
    project.hand_in("mon1", minutes_late=-90, report="Old.")
    pair = project.hand_in("mon2", report="New.")
    project.hand_in("thu1")

    def saved(who, query=""):
        with zipfile.ZipFile(
            io.BytesIO(tab(who, "/").browser.get(f"/exercises/pro/uploads{query}").data)
        ) as zip:
            found = {name: zip.read(name) for name in zip.namelist()}
        return found, list(csv.DictReader(found.pop("index.csv").decode("utf-8-sig").splitlines()))

    found, index = saved("mon")
    assert found == {f"mon1+mon2_{pair}/agent.py": b"pass", f"mon1+mon2_{pair}/report.md": b"New."}
    assert {row["name"]: row["submission"] or row["note"] for row in index} == {
        "Zoe Test": pair,
        "Émile Test": pair,
        "Bo Test": "no files",
    }
    large = upload(project, "both", {f"{number}.py": b"" for number in range(LOOSE_FILES + 1)})
    found, _ = saved("instructor", "?section=Thu")
    assert len(found) == 3
    assert len(zipfile.ZipFile(io.BytesIO(found[f"both_{large}/files.zip"])).namelist()) == LOOSE_FILES + 1
