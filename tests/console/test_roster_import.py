"""Rosters that were once misread, and the preview. All students here are invented."""

import io
import re
from html import unescape

import pytest

from labhour_console.app import create_app
from labhour_console.operations.people import roster
from labhour_console.operations.people.roster_preview import preview_roster
from labhour_console.operations.work import grades
from labhour_core.limits import ROSTER_BYTES
from labhour_core.settings import Settings
from labhour_store.people.students import Student
from tests.console.test_pages import KEY, Browser
from tests.store.calls import refusal_of

IDA = "id,name,email\n7301,Ida Voss,iv@example.edu\n"
NO_ROLES = (
    b'"First name","Last name","Email address",Groups\nIda,Voss,iv@example.edu,\nUma,Orr,uo@example.edu,\n'
)
FINNISH = "Kurssi 101\nNumero;Etunimi;Sukunimi;Ryhmä\n7301;Ida;Voss;R1\n7302;Uma;Orr;R2\n".encode()


def imported(course, *files, **choices):
    for file in files:
        roster.import_roster(course, file if isinstance(file, bytes) else file.encode(), choices)
    return [(one.id, one.name) for one in course.store.students.all()]


@pytest.mark.parametrize(
    "text",
    [
        "Prénom;Nom;Numéro étudiant;Email\nIda;Voss;7301;iv@example.edu\n",
        "Vorname,Nachname,ID-Nummer,Institution,Abteilung,E-Mail-Adresse\nIda,Voss,7301,,,iv@example.edu\n",
        "Matrikelnummer;Name;Vorname;Rollen\n7301;Voss;Ida;Teilnehmer/in\n9;Orr;Uma;Trainer/in\n",
        'Nombre,Apellido(s),"Número de ID","Dirección de correo"\nIda,Voss,7301,iv@example.edu\n',
        *(IDA + row for row in ("Total: 1,,", "Total,1,", ",Average,", "1 student,,", "Max,,", "Summe,,")),
        *(IDA + row for row in ("</table>", "```", "---,---,---", "<!-- end -->,,", "Printed on 3 May,,")),
        "id,name\n7301,\x1b[32mIda Voss\x1b[0m\0\n" + ",\n" * 50,
        "| id | name |\n|---|---|\n| 7301 | Ida Voss |\n",
        "Last Name,First Name,Username,Student ID\nVoss,Ida,iv,7301\nOrr_PreviewUser,Uma,uo_previewuser,\n",
        "OrgDefinedId,Last Name,First Name\n#7301,Voss,Ida\n#demo.6606,ZZStudent,ZZDemo\n",
        f'Student,ID,SIS User ID,SIS Login ID,Section\n"Voss, Ida",3,7301,iv,A\nProbe,9,,{"5e" * 20},A',
    ],
)
def test_only_the_student_is_enrolled(course, text):
    assert imported(course, text) == [("7301", "Ida Voss")]


def test_a_person_who_is_named_like_a_total_is_enrolled(course):
    assert imported(course, "name,id\nMax,1\nSum,2\nAl Total,3\n") == [
        ("1", "Max"),
        ("2", "Sum"),
        ("3", "Al Total"),
    ]


def test_an_id_matches_in_any_case_unless_the_class_has_both(course):
    assert imported(course, "id,name\nA17,Ida Voss\n", "id,name\na17,Ida Vos\n") == [("A17", "Ida Vos")]
    course.store.students.enrol(lambda enrolled: [Student("a17", "Uma Orr")])
    assert imported(course, "id,name\nA17,Ida V\na17b,Bo\n")[:2] == [("A17", "Ida V"), ("a17", "Uma Orr")]


@pytest.mark.parametrize("count", [1, 2])
def test_canvas_class_roster_and_gradebook_name_one_student(course, cast, count):
    cast.exercise()
    report = (
        "Student Name,Student ID,Student SIS ID,Email,Section Name\nIda Voss,512,007301,iv@example.edu,S1\n"
    )
    book = 'Student,ID,SIS User ID,SIS Login ID,Section\n"Voss, Ida",512,007301,iv3,S1\n'
    assert imported(course, *[report, book][:count]) == [("007301", "Ida Voss")]
    header, _, row = grades.export_grades(course, format="canvas").csv.splitlines()
    assert header.startswith("Student,ID,SIS User ID,") and ",512,007301," in row


def test_another_code_page_is_warned_of_and_a_second_import_mends_it(course):
    text = "id,name\n1,Bożena Łoś\n2,EDA ÇÖLÜ\n"
    [warning] = preview_roster(course, text.encode("cp1250")).warnings
    assert "Windows-1252" in warning and "UTF-8" in warning
    assert preview_roster(course, text.encode()).warnings == []
    assert imported(course, text.encode("cp1250"), text) == [("1", "Bożena Łoś"), ("2", "EDA ÇÖLÜ")]


@pytest.mark.parametrize("who", ["UO@example.edu", "uma orr", "row 3"])
def test_a_file_without_roles_is_warned_of_and_someone_can_be_left_out(course, who):
    assert "no column of roles" in preview_roster(course, NO_ROLES).warnings[0]
    assert refusal_of(imported, course, NO_ROLES, leave_out=["nobody"]) == "invalid_roster"
    assert imported(course, NO_ROLES, leave_out=[who]) == [("iv@example.edu", "Ida Voss")]


def test_a_file_whose_names_were_not_found_is_warned_of(course):
    assert "No name was found" in preview_roster(course, b"Nimi,Email\nIda Voss,iv@example.edu\n").warnings[0]


def test_a_revoked_student_is_reported_as_revoked(course):
    imported(course, IDA)
    roster.revoke(course, student="7301")
    assert preview_roster(course, IDA.encode()).students[0].state == "revoked"
    [slip] = roster.import_roster(course, IDA.encode())
    assert (slip.key, slip.revoked) == (None, True)


def test_an_id_that_lost_its_zeros_is_warned_of(course):
    imported(course, "id,name\n0073,Ida Voss\n")
    assert "0073 has the same name" in preview_roster(course, b"id,name\n73,Ida Voss\n").warnings[0]


@pytest.mark.parametrize(
    ("text", "sections"),
    [
        ('id,name,Groups\n1,A,"Mon, Tue"\n2,B,\n', [("Mon", "Tue"), ()]),
        ('id,name,Section\n1,A,"Mon, Tue, and Wed"\n2,B,Tue\n', [("Mon", "Tue", "Wed"), ("Tue",)]),
        ("id,name,Section\n1,A,Tools and Agents 1\n2,B,Lab 2\n", [("Tools and Agents 1",), ("Lab 2",)]),
        ("id,name,Section Name\n1,A,Mon\n2,B,Mon\n1,A,Tue\n", [("Mon", "Tue"), ("Mon",)]),
    ],
)
def test_sections_come_from_the_roster_and_outlast_a_file_without_them(course, text, sections):
    imported(course, text, "id,name\n1,A\n2,B\n")
    assert [one.sections for one in course.store.students.all()] == sections


@pytest.mark.parametrize(
    ("data", "choices"),
    [
        (FINNISH, {"columns": {"id": "numero", "first": "Etunimi", "last": "3"}}),
        (b"7301,Ida Voss\n7302,Uma Orr\n", {"header_row": 0, "columns": {"id": "1", "name": "2"}}),
        (b"Nr,Wer,ID\n7301,Ida Voss,1\n7302,Uma Orr,1\n", {"columns": {"id": "Nr", "name": "Wer"}}),
    ],
)
def test_a_layout_that_we_do_not_know_is_read_once_its_columns_are_named(course, data, choices):
    assert preview_roster(course, data).fault.code == "unknown_layout"
    assert [one.state for one in preview_roster(course, data, choices).students] == ["new", "new"]
    assert course.store.students.all() == []
    assert imported(course, data, **choices) == [("7301", "Ida Voss"), ("7302", "Uma Orr")]


def test_a_choice_that_fits_nothing_is_refused(course):
    assert refusal_of(imported, course, IDA, columns={"id": "Numero"}) == "unknown_layout"
    assert refusal_of(imported, course, IDA, columns={"colour": "1"}) == "invalid_request"
    assert refusal_of(imported, course, IDA, header_row=9) == "invalid_roster"


def as_shown(page):
    """The preview's form as a browser would send it."""
    form = page.text.partition('id="import_previewed"')[2]
    sent = dict(re.findall(r'<input (?:type="hidden" )?name="(\w+)" value="(.*?)"', form))
    for name, options in re.findall(r'<select name="(\w+)"(.*?)</select>', form, re.DOTALL):
        sent[name] = "".join(re.findall(r'value="(\d*)" selected', options))
    return {name: unescape(value) for name, value in sent.items()}


def test_the_page_leads_from_an_unknown_layout_to_keys(redis_url, store):
    app = create_app(Settings(key=KEY, redis_url=redis_url))
    browser = Browser(app, KEY)
    data = FINNISH.ljust(ROSTER_BYTES, b"\n").replace(b"\n" * 100, b" " * 99 + b"\n")
    page = browser.post("/roster", do="import_roster", roster=(io.BytesIO(data), "a.csv"))
    assert page.status_code == 400 and "2: Etunimi (Ida)" in page.text
    page = browser.post(
        "/roster", **as_shown(page) | {"id": 1, "first": 2, "last": 3, "section": 4, "preview": ""}
    )
    assert "Uma Orr" in page.text and "no column of roles" in page.text and store.students.all() == []
    page = browser.post("/roster", **as_shown(page) | {"leave_out": 4})
    assert "New keys: 1" in page.text
    assert [(one.id, one.name, one.sections) for one in store.students.all()] == [
        ("7301", "Ida Voss", ("R1",))
    ]
    app.extensions["labhour"].store.close()
