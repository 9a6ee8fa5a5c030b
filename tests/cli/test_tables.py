"""A table as people save it gives the result of the clean one, or a message that names the cause."""

import pytest
from exam_files import depths, inspect, save_npy, stopping

CLEAN = """id,path,patient,split,acl_tear
0007,scans/0007.npy,a,train,1
0008,scans/0008.npy,b,train,0
0009,scans/0009.npy,c,valid,1
0010,scans/0010.npy,c,valid,
"""
EXAMS = [
    ("0007", "a", "train", 1, 2),
    ("0008", "b", "train", 0, 3),
    ("0009", "c", "valid", 1, 4),
    ("0010", "c", "valid", None, 5),
]


def each_cell(text, change, separator=","):
    return "".join(separator.join(map(change, line.split(","))) + "\n" for line in text.splitlines())


def labels_as(one, zero, unknown="", separator=","):
    spelling = {"1": one, "0": zero, "": unknown}
    return lambda text: each_cell(text, lambda cell: spelling.get(cell, cell), separator)


ANY_TABLE = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": labels_as("1,0", "0,0", separator=";"),
    "decimal points": labels_as("1.0", "0.00", "NaN"),
    "yes and no": labels_as("Yes", "no", "NA"),
    "true and false": labels_as("TRUE", "False", "n/a"),
    "positive and negative": labels_as("Positive", "NEGATIVE"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "quotes": lambda text: each_cell(text, '"{}"'.format, ", "),
    "spaces": lambda text: each_cell(text, " {}\u00a0".format),
    "blank rows": lambda text: text.replace("\n", "\n\n ,,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Knee study; export, final\n\n" + text,
}
MANIFEST_ONLY = {
    "clean": lambda text: text,
    "header in words": lambda text: text.replace("id,path,patient,split,acl_tear", "ID, Path ,PATIENT,Split,ACL Tear"),
    "backslashes": lambda text: text.replace("/", "\\"),
    "split in words": lambda text: text.replace("train", "Training").replace("valid", "VAL"),
    "reversed columns": lambda text: "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines()),
    "notes on two lines": lambda text: text.replace("\n", ',"see; the\n""note"""\n'),
}
MRNET_ONLY = {
    "header": lambda text: "case,label\n" + text,
    "zeros stripped": lambda text: text.replace("000", "").replace("0010", "10"),
}


@pytest.fixture
def table(tmp_path):
    for name, *_, depth in EXAMS:
        save_npy(tmp_path / f"scans/{name}.npy", depth=depth)

    def write(text):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "table.csv"

    return write


def exams_of(report):
    assert stopping(report) == []
    return [
        (e["id"], e["patient"], e["split"], e["labels"]["acl_tear"], e["stacks"]["scan"]["depth"])
        for e in report["exams"]
    ]


@pytest.mark.parametrize("variant", ANY_TABLE | MANIFEST_ONLY)
def test_manifest_variants(mri, table, variant):
    assert exams_of(inspect(mri, table((ANY_TABLE | MANIFEST_ONLY)[variant](CLEAN)))) == EXAMS


@pytest.mark.parametrize("variant", ANY_TABLE | MRNET_ONLY)
def test_mrnet_label_file_variants(mri, tmp_path, variant):
    for name, *_, depth in EXAMS:
        save_npy(tmp_path / f"train/axial/{name}.npy", depth=depth)
    text = (ANY_TABLE | MRNET_ONLY)[variant]("0007,1\n0008,0\n0009,1\n0010,\n")
    (tmp_path / "train-acl.csv").write_bytes(text.encode())
    report = inspect(mri, tmp_path)
    assert stopping(report) == []
    found = [(exam["id"], exam["labels"]["acl"], exam["stacks"]["axial"]["depth"]) for exam in report["exams"]]
    assert found == [(name, label, depth) for name, _, _, label, depth in EXAMS]


def test_options_name_columns(mri, table):
    path = table(CLEAN.replace("id,path,patient,split", "Case,File,Subject ID,Set"))
    assert "--id-column" in mri("inspect", path, status=1).stderr
    located = ["--id-column", "case", "--path-column", "file"]
    assert '--patient-column "Subject ID"' in mri("inspect", path, *located).stderr
    assert 'no column "subjet"' in mri("inspect", path, *located, "--patient-column", "subjet", status=1).stderr
    assert exams_of(inspect(mri, path, *located, "--patient-column", "subject_id", "--split-column", "set")) == EXAMS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b,train,0", "b,train,maybe", 'row 3: exam 0008 has "maybe" in column "acl_tear"'),
        ("b,train,0", "b,train,2", 'row 3: exam 0008 has "2"'),
        ("b,train,0", "b,train,0,5", "row 3: exam 0008 has 6 cells"),
        ("b,train,0", "b,tr", "row 3: exam 0008 has 4 cells"),
        ("b,train,0", "b,trian,0", 'row 3: exam 0008 has "trian"'),
        ("b,train,0", "b,,0", "row 3: exam 0008 has no split"),
        ("b,train,0", "c,train,0", 'its patient "c" is also in valid (table.csv, row 4)'),
        ("0008,", "0007,", "row 3: exam 0007 has the same id as table.csv, row 2"),
        ("0008,", ",", 'row 3: exam "" has no id'),
        ("scans/0008.npy", "", "row 3: exam 0008 has no path"),
        (",b,", ",Müller,", "row 3: exam 0008 has an id or patient that is not UTF-8"),
    ],
)
def test_bad_rows_are_named(mri, table, old, new, message):
    assert message in "\n".join(stopping(inspect(mri, table(CLEAN.replace(old, new).encode("cp1252")))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16le"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace(",b,", ',"b,'), "row 3: a quotation mark"),
        (CLEAN.replace("patient", "Split"), 'two columns called "split"'),
    ],
)
def test_bad_tables_are_named(mri, table, content, message):
    error = mri("inspect", table(content), status=1).stderr
    assert "table.csv" in error and message in error


def test_only_binary_columns_are_labels(mri, table):
    extras = ["site,grade,fold,mask,later,effusion", "x,0,0,,,0", "z,2,1,,,1", "x,3,0,,,1", "z,1,1,,,0"]
    path = table("".join(f"{row},{extra}\n" for row, extra in zip(CLEAN.splitlines(), extras, strict=True)))
    assert 'site (not binary: "x"), grade (not binary: "2"), later (empty).' in mri("inspect", path).stderr
    assert list(inspect(mri, path)["labels"]) == ["acl_tear", "effusion"]
    assert "Name 1 in" in mri("inspect", path, "--task", "grade", "--positive", "2,3", status=1).stderr
    graded = inspect(mri, path, "--task", "grade", "--positive", "2,3", "--negative", "1")
    assert [exam["labels"]["grade"] for exam in graded["exams"]] == [0, 1, 1, 0]
    assert 'no column "acl"' in mri("inspect", path, "--task", "acl", status=1).stderr


def test_stripped_zeros_are_restored_only_where_one_file_fits(mri, table, tmp_path):
    path, pattern = table("id,y\n7,1\n10,0\n"), ["--path-pattern", "scans/{id}.npy"]
    assert depths(inspect(mri, path, *pattern)) == {"0007": {"scan": 2}, "0010": {"scan": 5}}
    assert "7 is read as 0007" in mri("inspect", path, *pattern).stderr
    save_npy(tmp_path / "scans/07.npy")
    assert "exam 7 could be 07 or 0007" in stopping(inspect(mri, path, *pattern))[0]


def with_column(name, cells):
    """A table for the fixture's scans, which repeat."""
    rows = [f"e{row},scans/{EXAMS[row % 4][0]}.npy,train,{cell}\n" for row, cell in enumerate(cells)]
    return f"id,path,split,{name}\n" + "".join(rows)


def labels_in(report):
    return [exam["labels"] for exam in report["exams"]]


@pytest.mark.parametrize(
    "classes",
    [
        {"-1": "-1", "0": "0", "1": "1"},
        {"\u22122": "-2", "2.0": "2"},
        {"-": "-", "--": "--", "+": "+", "++": "++", "+/-": "+/-"},
        {"HER2-": "her2-", "HER2": "her2", "HER2+": "her2+", "non-mass": "non_mass"},
        {"grade -1": "grade_-1", "grade 1": "grade_1"},
        {"positive": "positive", "negative": "negative", "equivocal": "equivocal"},
    ],
    ids=lambda classes: " ".join(classes.values()),
)
def test_classes_keep_their_signs(mri, table, classes):
    report = inspect(mri, table(with_column("y", 2 * list(classes))), "--task", "y")
    names = classes.values()
    assert labels_in(report) == 2 * [{f"y_{name}": int(name == own) for name in names} for own in names]


def test_names_that_an_earlier_run_stored_without_their_signs_still_match(mri, table):
    report = inspect(mri, table(with_column("ER-", ["a-", "a+"])), "--task", "er_", "--classes", "a_,a+")
    assert labels_in(report) == [{"er__a_": 1, "er__a+": 0}, {"er__a_": 0, "er__a+": 1}]


def test_a_value_can_be_called_unknown(mri, table):
    path = table(with_column("y", ["1", "-1", "0", "-1.0", "?"]))
    assert labels_in(inspect(mri, path, "--unknown", "-1,?")) == [{"y": value} for value in (1, None, 0, None, None)]
    assert "and so does" in mri("inspect", path, "--unknown", "-1", "--negative", "-1", status=1).stderr
    report = inspect(mri, table(with_column("y", "a9b9ab")), "--task", "y", "--unknown", 9)
    assert labels_in(report)[:2] == [{"y_a": 1, "y_b": 0}, {"y_a": None, "y_b": None}]


def test_the_columns_taken_as_labels_are_named(mri, table):
    path = table(with_column("tear,female", ["0,1", "1,0"]))
    assert (
        "warning: Without --task, every binary column is a label to learn: tear, female" in mri("inspect", path).stderr
    )
    assert "Without --task" not in mri("inspect", path, "--task", "tear").stderr


@pytest.mark.parametrize("name", ["id", "y_prob", "Y Logit", "other_true", "fold"])
def test_a_column_of_by_that_clashes_is_refused(mri, table, name):
    path = table(with_column("y" if name == "id" else f"y,{name}", ["1" if name == "id" else "1,a"]))
    assert "would clash" in mri("inspect", path, "--task", "y", "--by", name, status=1).stderr
