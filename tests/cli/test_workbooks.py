"""Workbooks and other encodings give the result of the same table in UTF-8."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
import xlsxwriter
from exam_files import inspect, save_npy, stopping
from runs import QUICK, rows_of

ROWS = [
    ["id", "path", "patient", "split", "Läsion"],
    ["0007", "scans/Knöchel.npy", "Müller €", "train", 1],
    ["0008", "scans/b.npy", "b & <c>", "train", 0],
    ["0009", "scans/c.npy", "12345678901", "valid", 0.25],
    ["0010", "scans/d.npy", "12345678901", "valid", None],
]


def as_text(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def with_openpyxl(file, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return book


@pytest.fixture
def exams(mri, tmp_path):
    """Reads a table's exams. `exams.clean` are those of ROWS as CSV."""
    for row in ROWS[1:]:
        save_npy(tmp_path / row[1])

    def read(file, *options):
        report = inspect(mri, file, "--task", "Läsion", *options)
        assert stopping(report) == []
        return report["exams"]

    (tmp_path / "clean.csv").write_text(as_text(ROWS))
    read.clean = read(tmp_path / "clean.csv")
    return read


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
def test_a_byte_order_mark_announces_the_encoding(mri, exams, tmp_path, encoding):
    (file := tmp_path / "a.txt").write_bytes(("\ufeff" + as_text(ROWS, "\t")).encode(encoding))
    assert exams(file) == exams(file, "--encoding", "windows-1252") == exams.clean
    assert "--encoding does not apply" in mri("inspect", file, "--encoding", "windows-1252").stderr


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16le", "gb18030"])
def test_other_encodings_are_named_and_never_guessed(mri, exams, tmp_path, encoding):
    (file := tmp_path / "a.csv").write_bytes(as_text(ROWS).encode(encoding))
    assert exams(file, "--encoding", encoding) == exams.clean
    assert "--encoding" in mri("inspect", file, "--task", "Läsion", status=1).stderr
    assert "no encoding that this system knows" in mri("inspect", file, "--encoding", "excel", status=1).stderr
    assert "is not ascii text in line" in mri("inspect", file, "--encoding", "ascii", status=1).stderr


@pytest.mark.parametrize("inline", [False, True], ids=["shared text", "inline text"])
def test_cells_of_every_kind(exams, tmp_path, inline):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"constant_memory": inline}) as book:
        book.add_worksheet("Read me").write(0, 0, "Labels are on the next sheet")
        sheet, zeros = book.add_worksheet(), book.add_format({"num_format": "0000"})
        sheet.write(0, 1, "Knee study")
        sheet.write_row(2, 1, ROWS[0])
        sheet.write_row(3, 1, [*ROWS[1][:4], True, None, "a remark"])
        sheet.write(4, 1, 8, zeros)
        sheet.write_formula(4, 2, '="scans/"&"b.npy"', None, "scans/b.npy")
        sheet.write_rich_string(4, 3, "b ", book.add_format({"bold": True}), "&", " <c>")
        sheet.write(4, 4, " train ")
        sheet.write_formula(4, 5, "=1-1", None, 0)
        sheet.write_row(6, 1, [*ROWS[3][:2], 12345678901, "valid"])
        sheet.write(6, 5, 0.25, book.add_format({"num_format": "0%"}))
        sheet.write_row(7, 1, ROWS[4][:4])
        sheet.write_formula(7, 5, "=NA()", None, "#N/A")
    assert exams(tmp_path / "a.xlsx") == exams.clean


def test_merged_cells_dates_and_formulas_without_a_value(mri, exams, tmp_path):
    book = with_openpyxl(file := tmp_path / "a.xlsx", ROWS)
    book.active.merge_cells("C4:C5")
    book.active.merge_cells("D2:D3")
    book.save(file)
    assert exams(file) == exams.clean
    book.active["A2"] = datetime.date(2024, 2, 29)
    book.save(file)
    assert exams(file)[0]["id"] == "2024-02-29"
    book.active["E2"] = "=1*1"
    book.save(file)
    assert 'row 2: exam 2024-02-29 has "=1*1"' in stopping(inspect(mri, file, "--task", "Läsion"))[0]


def test_several_sheets(mri, exams, tmp_path):
    book = with_openpyxl(file := tmp_path / "a.xlsx", ROWS[:2])
    book.active.sheet_state = "hidden"
    for name, rows in {"All": ROWS, "Some": ROWS[:3]}.items():
        for row in rows:
            (book[name] if name in book else book.create_sheet(name)).append(row)
    book.save(file)
    assert exams(file) == exams.clean
    assert len(exams(file, "--sheet", "some")) == 2
    assert '"All", "Some", and only the first is read' in mri("inspect", file).stderr
    assert "It has: Sheet, All, Some" in mri("inspect", file, "--sheet", "none", status=1).stderr


def rewritten(file, part, change):
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, change(data) if name.endswith(part) else data)
    return file


def with_rows(rows):
    return lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda xml: xml[:-20], "damaged"),
        (lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml[xml.index(b"<worksheet") :], "damaged"),
        (with_rows(b"<a>" * 100 + b"</a>" * 100), "damaged"),
        (with_rows(b'<row><c t="s"><v>99</v></c></row>'), "text is missing"),
        pytest.param(lambda xml: xml + b" " * 2**28, "limit", marks=pytest.mark.slow),
        pytest.param(with_rows(b'<row><c r="XFD1"><v>1</v></c></row>' * 2000), "limit", marks=pytest.mark.slow),
    ],
)
def test_damaged_and_vast_workbooks_are_refused(mri, tmp_path, change, words):
    with_openpyxl(tmp_path / "a.xlsx", ROWS)
    said = mri("inspect", rewritten(tmp_path / "a.xlsx", "sheet1.xml", change), status=1).stderr
    assert "a.xlsx" in said and words in said


def test_other_workbooks_get_the_remedy(mri, tmp_path):
    (tmp_path / "a.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", "<a/>")
    for name in ("a.xls", "a.ods"):
        assert "or as CSV" in mri("inspect", tmp_path / name, status=1).stderr


def test_each_copy_of_a_manifest_gives_the_same_run(mri, tiny, tmp_path):
    rows = [["id", "path", "split", "Läsion", "site"]]
    for index, row in enumerate(rows_of(tiny)):
        rows.append(
            [f"ü{row['id']}", str(row["path"]), row["split"], int(row["lesion"]), ["Zürich", "Genève"][index % 2]]
        )
    with_openpyxl(tmp_path / "a.xlsx", rows)
    (tmp_path / "a.csv").write_text(as_text(rows))
    (tmp_path / "a.txt").write_text(as_text(rows, "\t"), "utf-16")
    (tmp_path / "b.csv").write_text(as_text(rows, ";"), "cp1252")
    results = set()
    for name, *options in (["a.csv"], ["a.xlsx"], ["a.txt"], ["b.csv", "--encoding", "windows-1252"]):
        run = tmp_path / f"run-{name}"
        mri("fit", tmp_path / name, *QUICK, *options, "--by", "site", "--epochs", 1, "--report", 0, "--out", run)
        results.add(tuple((run / file).read_bytes() for file in ("predictions.csv", "splits.csv", "best.safetensors")))
    assert len(results) == 1 and "Genève" in (run / "predictions.csv").read_text()
