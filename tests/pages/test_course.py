"""A course with sections and a TA, in a real browser."""

from contextlib import closing

from openpyxl import load_workbook
from playwright.sync_api import expect

from labhour.client import Client
from tests.pages.browsing import fits_a_phone, follow, row, saved, send

ROSTER = "id,name,section\n001,Zoë Test,Mon\n002,Ada Test,Mon\n003,Cy Test,Thu\n"


def test_from_adding_a_ta_to_a_student_reading_their_comment(served, visit, operate, tmp_path):
    with closing(Client(served.url, served.key)) as client:
        keys = {one["id"]: one["key"] for one in client.upload("roster", ROSTER.encode())}
    operate("open_exercise", lab="two-clock", id="ex")
    page = visit(served.key)
    follow(page, "ex")
    follow(page, "Settings")
    send(page, "Save policy", {"Points": "20", "Late days": "2", "Penalty per late day": "0,125"})
    monday = page.locator("#sections form").filter(has_text="Mon")
    monday.get_by_label("Closes").fill("2099-03-02T11:20")
    with page.expect_navigation():
        monday.get_by_role("button").click()
    assert fits_a_phone(page)
    follow(page, "Staff")
    page.get_by_label("Mon").check()
    send(page, "Add to the staff", {"Name": "Tam Test", "Id": "tam"})

    ta = visit(page.locator("#key").inner_text())
    expect(ta.get_by_role("link", name="Staff")).to_have_count(0)
    follow(ta, "ex")
    follow(ta, "Settings")
    expect(ta.get_by_role("textbox", name="Penalty per late day")).to_be_disabled()
    follow(ta, "Gradebook")
    file = tmp_path / "marks.csv"
    file.write_text("id;points;comment\n001;15;Très bien\n002;20;\n", "cp1252")
    given = {
        "CSV or .xlsx": file,
        "For rows that name no exercise": "ex",
        "For overrides that give no reason": "oral",
    }
    send(ta, "Save the marks", given)
    expect(ta.get_by_role("status")).to_have_text("Saved. Overrides: 2. Comments: 1. Marks: 0.")
    follow(ta, "ex")
    expect(ta.locator("#grades th a")).to_have_text(["Ada Test", "Zoë Test"])
    expect(row(ta, "Mean")).to_contain_text("17.5")
    assert fits_a_phone(ta)
    with saved(ta, "Export for Excel").open("rb") as workbook:
        assert [line[1::3] for line in load_workbook(workbook)["Grades"].values][2:] == [
            ("Zoë Test", 15),
            ("Ada Test", 20),
        ]

    student = visit(keys["001"])
    student.goto("/work/ex")
    expect(student.locator("#grade")).to_contain_text("15 of 20")
    expect(student.locator("#comment")).to_contain_text("Très bien")
    expect(student.locator("#deadline")).to_contain_text("until Wed 04 Mar, 11:20, and loses 12.5%")

    follow(page, "Back to the staff")
    page.get_by_text("Change or revoke").click()
    assert fits_a_phone(page)
    send(page, "Revoke the key")
    ta.reload()
    expect(ta.get_by_text("Your login has ended")).to_be_visible()
