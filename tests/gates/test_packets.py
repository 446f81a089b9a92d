import io
import random
import tracemalloc
import zipfile

import pytest

from labhour_core.errors import Refusal
from labhour_core.labs.packets import pack, read_packet, read_zip
from labhour_core.limits import FILE_BYTES, MIB, PACKET_BYTES, PACKET_ENTRIES, PACKET_FILES
from tests.gates.kit import CATALOG, GONE, LABS, graded, reference, select, write

ENVELOPES = CATALOG.get("session-envelope")


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def refusal(data):
    with pytest.raises(Refusal) as raised:
        read_zip(ENVELOPES, data)
    return raised.value.code


@pytest.mark.parametrize("name", LABS)
def test_a_folder_and_every_usual_zip_give_the_same_files(tmp_path, name):
    lab, files = CATALOG.get(name), reference(name)
    litter = {".env": b"KEY=1", ".DS_Store": b"", "refused/._a.json": b"\0", "broken/.git/report.json": b""}
    write(tmp_path, files | litter)
    wrapped = {f"My lab/{path}": data for path, data in (files | litter).items()}
    mac = wrapped | {"My lab/": b"", ".DS_Store": b""} | {f"__MACOSX/{path}": b"\0" for path in wrapped}
    windows = {f"outer/{path}".replace("/", "\\"): data for path, data in wrapped.items()}
    assert read_packet(lab, tmp_path) == files
    for data in (
        pack(files),
        zipped(mac),
        zipped(windows),
        zipped({f"./{path}": files[path] for path in files}),
    ):
        assert read_zip(lab, data) == files


def test_a_packets_own_folder_is_not_taken_for_a_wrapper():
    files = {"run/report.json": b"{}", "run/diff.patch": b""}
    lab = CATALOG.get("tryout-plate")
    assert (
        read_zip(lab, zipped(files))
        == read_zip(lab, zipped({f"run/{path}": files[path] for path in files}))
        == files
    )


def test_an_upload_without_folders_finds_them_where_only_one_can_be_meant():
    files = reference("tool-receipt")
    assert (
        select(CATALOG.get("tool-receipt"), {path.rpartition("/")[2]: files[path] for path in files}) == files
    )
    assert select(ENVELOPES, {"note.txt": b"", "stray.json": b"{}"}) == {"note.txt": b""}


def test_packing_does_not_depend_on_order_or_time():
    assert pack({"a": b"1", "b": b"2"}) == pack({"b": b"2", "a": b"1"})
    assert zipfile.ZipFile(io.BytesIO(pack({"a": b""}))).getinfo("a").date_time[0] == 1980


@pytest.mark.parametrize("name", ["../note.txt", "a/../../x", "..\\x", "/etc/x", "C:\\x"])
def test_an_entry_that_points_outside_is_refused(name):
    assert refusal(zipped({"note.txt": b"", name: b""})) == "invalid_packet"


def test_a_zip_that_cannot_be_read_one_way_is_refused():
    assert refusal(b"not a zip") == "invalid_packet"
    assert refusal(zipped({"note.txt": b"a", "./note.txt": b"b"})) == "invalid_packet"
    assert refusal(zipped({"note.txt": b"a"}, zipfile.ZIP_BZIP2)) == "invalid_packet"


def test_a_zip_past_a_limit_is_refused():
    assert refusal(b"\0" * (PACKET_BYTES + 1)) == "packet_too_large"
    assert refusal(zipped({f"x{n}": b"" for n in range(PACKET_ENTRIES + 1)})) == "packet_too_large"
    assert refusal(zipped({f"refused/{n}.json": b"" for n in range(PACKET_FILES + 1)})) == "packet_too_large"
    assert refusal(zipped({f"refused/{n}.json": bytes(22 * MIB) for n in range(3)})) == "packet_too_large"


def test_a_bomb_is_never_unpacked():
    asked_for, not_asked_for = (zipped({name: bytes(40 * MIB)}) for name in ("note.txt", "other"))
    tracemalloc.start()
    try:
        assert refusal(asked_for) == "packet_too_large"
        assert read_zip(ENVELOPES, not_asked_for) == {}
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


def test_a_damaged_zip_is_refused_or_read_and_never_a_crash():
    rng, whole, refused = random.Random(1), zipped(reference("session-envelope")), 0
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        try:
            read_zip(ENVELOPES, bytes(data))
        except Refusal:
            refused += 1
    assert refused > 500


SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: f"\n{text}\n\n".replace("}\n{", "}\n \n\n{").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", LABS)
def test_files_as_students_save_them_give_the_clean_verdict(name, form):
    saved = {path: SAVED[form](data.decode()) for path, data in reference(name).items()}
    assert graded(name, saved) == graded(name)
    assert graded(name).verdict == "pass"


@pytest.mark.parametrize("name", LABS)
def test_a_file_left_out_or_unreadable_is_a_fail_and_never_an_error(name):
    for path in reference(name).keys() - {"note.txt"}:
        for content in (GONE, bytes(range(256)), b" " * (FILE_BYTES + 1)):
            assert graded(name, {path: content}).verdict == "fail", path


def test_check_reads_a_zip_and_cannot_check_what_is_not_there(labhour):
    assert labhour("check", "two-clock", "p.zip", files={"p.zip": pack(reference("two-clock"))})[:2] == (
        0,
        "PASS\n",
    )
    ran = labhour("check", "two-clock", "nowhere", "--json")
    assert (ran.status, ran.json["reasons"]) == (3, ["file_missing"])
