"""`labhour roster import`, for a file whose layout is not known."""

import json

COLUMNS = ["--column", "id=Numero", "--column", "name=2"]


def test_a_preview_leads_to_an_import_that_leaves_out_the_teacher(stack):
    file = stack.folder / "kurssi.csv"
    file.write_text("Numero;Nimi\nk1;Kaisa Test\nk2;Opettaja Test\nTotal: 2;\n")
    refused = stack.labhour("roster", "import", file, expect=None)
    assert refused.returncode and "--preview" in refused.stderr and "unknown_layout" in refused.stderr

    shown = stack.labhour("roster", "import", file, "--preview", *COLUMNS).stdout
    assert ["2", "Nimi", "name", "Kaisa", "Test"] in [line.split() for line in shown.splitlines()]
    assert "no column of roles" in shown and "Row 4 gets no key (a total)" in shown

    made = stack.labhour("roster", "import", file, *COLUMNS, "--leave-out", "k2", "--json")
    assert [(row["id"], bool(row["key"])) for row in json.loads(made.stdout)] == [("k1", True)]
    stack.labhour("roster", "revoke", "k1")
    assert "(revoked)" in stack.labhour("roster", "import", file, *COLUMNS, "--leave-out", "k2").stdout
