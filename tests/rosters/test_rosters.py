"""All students here are invented."""

import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from labhour_console.rosters import read_roster
from labhour_core import limits
from labhour_core.errors import Refusal

RENEE = ("00417", "Renée Añez", "ranez@example.edu")
TOM = ("52210", "Tom Pike, Jr.", "tpike@example.edu")
PLAIN = 'id,name,email\n00417,Renée Añez,ranez@example.edu\n52210,"Tom Pike, Jr.",tpike@example.edu\n'
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77),Final Score
,,,,,Manual Posting,
    Points Possible,,,,,5.00,(read only)
"Añez, Renée",31,00417,ranez@example.edu,B,4.5,
"Pike, Tom, Jr.",32,52210,tpike@example.edu,B,EX,
"Student, Test",99,,5ca1ab1e,B,,
"""
LAYOUTS = {
    "plain": PLAIN,
    "canvas": CANVAS,
    "canvas, split": "LastName,FirstName,ID,SIS User ID,SIS Login ID,Section\nPoints Possible,,,,,\n"
    'Añez,Renée,31,00417,ranez@example.edu,B\n"Pike, Jr.",Tom,32,52210,tpike@example.edu,B\n'
    "Student,Test,9,,f0,B",
    "moodle": "First name,Surname,ID number,Email address,Groups\n"
    'Renée,Añez,00417,ranez@example.edu,"A, B"\nTom,"Pike, Jr.",52210,tpike@example.edu,\n',
    "brightspace": "OrgDefinedId,Username,Last Name,First Name,Email,End-of-Line Indicator\n"
    '#00417,#ranez,Añez,Renée,ranez@example.edu,#\n#52210,#tpike,"Pike, Jr.",Tom,tpike@example.edu,#\n',
    "gradescope": "Name,SID,Email,Role\n"
    "Renée Añez,00417,ranez@example.edu,Student\nUma Orr,,uo@example.edu,TA\n"
    '"Tom Pike, Jr.",52210,tpike@example.edu,Student\nIda Voss,1,iv@example.edu,Instructor\n',
    "title rows": "Agents 101, autumn\n\n" + PLAIN + ",,\n\n",
    "semicolons": "sep=;\nID;NAME;E-Mail\n00417;Añez, Renée;ranez@example.edu\n"
    "52210;Tom Pike, Jr.;tpike@example.edu\n",
    "tabs": "email\tname\tid\nranez@example.edu\tRenée Añez\t00417\ntpike@example.edu\tTom Pike, Jr.\t52210",
    "padding": 'id, name, email\n="00417", Renée\xa0 Añez ,ranez@example.edu\n'
    '52210.0, "Tom Pike, Jr.", tpike@example.edu,\n',
}


def students(data):
    return [(row.id, row.name, row.email) for row in read_roster(data)]


def refusal(data):
    with pytest.raises(Refusal) as caught:
        read_roster(data.encode() if isinstance(data, str) else data)
    return caught.value


def saved(book):
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_layout_gives_the_same_students(layout, encoding, newline):
    assert students(LAYOUTS[layout].replace("\n", newline).encode(encoding)) == [RENEE, TOM]


def test_the_id_falls_back_to_the_login_and_then_the_email():
    data = b"Name,Student ID,Username,Email\nA B,7,ab,a@x.edu\nC D,,cd,c@x.edu\nE F,,,e@x.edu\nG H,8,gh,\n"
    assert [(row.id, row.email) for row in read_roster(data)] == [
        ("7", "a@x.edu"),
        ("cd", "c@x.edu"),
        ("e@x.edu", "e@x.edu"),
        ("8", None),
    ]


def test_canvas_own_number_is_not_taken_for_the_institutions_id():
    assert students(b'Student,ID,SIS Login ID,Section\n"Orr, Uma",31,uorr,B\n') == [("uorr", "Uma Orr", None)]


def test_a_row_keeps_its_identity_cells_and_its_number():
    row = read_roster(CANVAS.encode())[0]
    assert row.row == 4
    assert list(row.identity.items()) == [
        ("Student", "Añez, Renée"),
        ("ID", "31"),
        ("SIS User ID", "00417"),
        ("SIS Login ID", "ranez@example.edu"),
        ("Section", "B"),
    ]


@pytest.mark.parametrize("name", ["=SUM(A1, B1)", "<script>f(1, 2)</script>", "Test Student"])
def test_an_odd_name_is_kept_as_it_is(name):
    assert students(f'id,name\n1,"{name}"\n'.encode()) == [("1", name, None)]


def test_a_workbook_gives_ids_as_its_cells_show_them():
    book = Workbook()
    book.active.append(["Notes for the term"])
    sheet = book.create_sheet("Class")
    for row in (["Agents 101"], [], ["id", "name", "email"], [417, *RENEE[1:]], [52210.0, *TOM[1:]]):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    assert students(saved(book)) == [RENEE, TOM]


@pytest.mark.parametrize(
    ("data", "code", "said"),
    [
        (PLAIN + "00417,Uma Orr,uo@example.edu\n", "duplicate_id", "Row 4 repeats the id 00417 of row 2"),
        (PLAIN + "9,Uma Orr,TPike@example.edu\n", "duplicate_id", "Row 4 repeats the email"),
        ("Title\ncolour;size\nred;9\n", "unknown_layout", "colour, size"),
        ("name\nUma Orr\n", "unknown_layout", "name"),
        ("", "invalid_roster", "empty"),
        ("id,name\n", "invalid_roster", "no students"),
        ("id,name,ID\n1,A,2\n", "invalid_roster", "two columns named id"),
        (PLAIN + ",Uma Orr,\n", "invalid_roster", "Row 4 has no id"),
        (PLAIN + "9,Orr, Uma,uo@example.edu\n", "invalid_roster", "Row 4 has more cells"),
        (PLAIN + "9,Orr, Uma\n", "invalid_roster", "Row 4 has 'Uma' for an email"),
        (PLAIN + '9,"Uma Orr,\n10,Ida Voss,\n', "invalid_roster", "Row 4 has a stray or unclosed"),
        (PLAIN + "4.41E+11,Uma Orr,\n", "invalid_roster", "rounded"),
        (PLAIN + f"9,{'Uma ' * 60},\n", "invalid_roster", "Row 4 has a cell of over"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "invalid_roster", "Save it as .xlsx"),
        (b"PK\x03\x04 cut short", "invalid_roster", "not a readable workbook"),
    ],
)
def test_a_bad_roster_is_refused_with_its_cause(data, code, said):
    refused = refusal(data)
    assert refused.code == code
    assert said in refused.message


def test_the_limits_on_rows_and_bytes_hold():
    def roster(count):
        return "id,name\n" + "".join(f"{number},Uma Orr\n" for number in range(count))

    assert len(read_roster(roster(limits.ROSTER_ROWS).encode())) == limits.ROSTER_ROWS
    assert "more than" in refusal(roster(limits.ROSTER_ROWS + 1)).message
    assert "more than" in refusal(roster(limits.ROSTER_ROWS * 2)).message
    assert "MiB" in refusal(PLAIN + "\n" * limits.ROSTER_BYTES).message


def test_a_workbook_that_unpacks_to_too_much_is_refused():
    out = io.BytesIO(saved(Workbook()))
    with zipfile.ZipFile(out, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 20 * limits.MIB)
    assert "unpacks" in refusal(out.getvalue()).message


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text('a1@,;"\n\r\t\x00 #é', max_size=40))
def test_any_text_under_a_header_gives_distinct_students_or_a_refusal(text):
    try:
        ids = [row.id for row in read_roster(f"id,name,email\n{text}".encode())]
    except Refusal as refused:
        assert refused.code in ("invalid_roster", "duplicate_id", "unknown_layout")
    else:
        assert all(ids)
        assert len(set(ids)) == len(ids)
