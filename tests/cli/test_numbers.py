"""Numbers and survival as people write them: each is read as what it means, or refused by its cause."""

import csv
import datetime
import json

import numpy as np
import pytest
import xlsxwriter
from exam_files import inspect, save_npy, stopping
from runs import figures, metrics, table, write_columns
from test_workbooks import rewritten

BRIEF = ["--encoder", "small", "--size", 16, "--precision", "fp32", "--threads", 1, "--epochs", 1, "--report", 0]
EXAMS = 30
AGES = [20 + exam * 37 % 60 for exam in range(EXAMS)]
DAYS = [30 + exam * 211 % 870 for exam in range(EXAMS)]
DEAD = [int(exam % 3 > 0) for exam in range(EXAMS)]
SURVIVAL = ["--survival", "days,dead"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Writes a manifest with these columns. A short one repeats."""
    folder = tmp_path_factory.mktemp("cohort")
    for exam in range(EXAMS):
        save_npy(folder / f"{exam}.npy")

    def write(**columns):
        own = {name: (list(cells) * EXAMS)[:EXAMS] for name, cells in columns.items()}
        paths = [folder / f"{exam}.npy" for exam in range(EXAMS)]
        return write_columns(folder / "exams.csv", {"id": range(EXAMS), "path": paths} | own)

    return write


def read(mri, data, *options):
    """Each outcome's and covariate's values, where nothing is warned of."""
    done = mri("inspect", data, "--json", "--size", 8, *options)
    report = json.loads(done.stdout)
    assert stopping(report) == [] and "warning" not in done.stderr
    return {name: [exam["values"][name] for exam in report["exams"]] for name in report["exams"][0]["values"]}


def values(mri, data, name, *options):
    return read(mri, data, *options)[name]


def refusal(mri, data, *options):
    return mri("inspect", data, "--size", 8, *options, status=1).stderr


def with_cells(cells, changes):
    return [changes.get(place, cell) for place, cell in enumerate(cells)]


# A column's cells, another column's, and what the first are. None: there is no telling.
NOTATIONS = [
    (["1.250", "980"], ["12,5"], [1250, 980]),
    (["1.250", "980,5"], ["1"], [1250, 980.5]),
    (["1.250,5", "1.020", "1.000.000"], ["1"], [1250.5, 1020, 1e6]),
    (["1,020", "980"], ["12.5"], [1020, 980]),
    (["1,020", "2,5"], ["1"], [1.02, 2.5]),
    (["1,125", "2"], ["12,5"], [1.125, 2]),
    (["1.125", "2", "3.375"], ["1"], [1.125, 2, 3.375]),
    (["1.250", "0.980"], ["12,5"], [1.25, 0.98]),
    (["1 250", "1\u202f020,5", "2'000", "\u22123", "+1e-2"], ["1"], [1250, 1020.5, 2000, -3, 0.01]),
    (["061Y", "018M", "45"], ["1"], [61, 1.5, 45]),
    (["55%", "60,5 %"], ["1"], [55, 60.5]),
    (["61 kg", "70KG", "0"], ["1"], [61, 70, 0]),
    (["1,250 ml", "980.5 cc"], ["1"], [1250, 980.5]),
    (["1.250", "980"], ["1"], None),
    (["1,020", "980"], ["1"], None),
    (["1,020", "1,980"], ["1"], None),
    (["1.125", "2,5"], ["1"], None),
    (["61 kg", "150 lb"], ["1"], None),
    (["55%", "0.6"], ["1"], None),
]


@pytest.mark.long
@pytest.mark.parametrize(("cells", "other", "expected"), NOTATIONS, ids=[" ".join(a + b) for a, b, _ in NOTATIONS])
def test_every_command_reads_a_number_alike(mri, cohort, tmp_path, cells, other, expected):
    data, count = cohort(x=cells, twin=cells, other=other), len(cells)
    scores = {"id": range(count), "x_true": cells, "x_value": [0] * count, "other": other * count}
    scored = write_columns(tmp_path / "scores.csv", scores)
    uses = ["--regress", "x", "--covariates", "twin"]
    if expected is None:
        for said in (refusal(mri, data, *uses), mri("score", scored, status=1).stderr):
            assert "decimals or thousands" in said or "in one unit" in said
        return
    found = read(mri, data, *uses)
    assert found["x"][:count] == found["twin"][:count] == pytest.approx(expected)
    assert figures(mri, "score", scored)["labels"]["x"]["mae"] == pytest.approx(np.abs(expected).mean())


@pytest.mark.parametrize("cells", [["1a", "1b", "2a", "3d"], ["1 mild", "2 moderate", "3 severe"], ["40-49", "50-59"]])
def test_names_that_start_with_a_number_stay_categories(mri, cohort, cells):
    found = values(mri, cohort(x=cells, y=[0, 1]), "x", "--task", "y", "--covariates", "x")
    assert found[: len(cells)] == [cell.replace(" ", "_").replace("-", "_") for cell in cells]


def test_amounts_with_units_are_no_classes_unless_a_run_has_stored_them_so(mri, cohort):
    assert "--regress" in refusal(mri, cohort(age=[f"{age:03}Y" for age in AGES[:15]]), "--task", "age")
    options = ["--task", "y", "--covariates", "x", "--categories", "x:1.5t,3t"]
    assert values(mri, cohort(x=["1.5T", "3T"], y=[0, 0, 1]), "x", *options)[:2] == ["1.5t", "3t"]


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (AGES, {3: -9999, 9: "-9999.0"}),
        (AGES, {3: 999}),
        (AGES, {3: -1}),
        (AGES, {3: 888, 4: 999}),
        (range(EXAMS), {3: 99}),
        ([day / 400 - 1 for day in DAYS], {3: -99}),
    ],
)
def test_a_code_for_a_missing_value_is_named(mri, cohort, tmp_path, usual, codes):
    cells, listed = with_cells(usual, codes), ",".join(dict.fromkeys(f"{float(code):g}" for code in codes.values()))
    data = cohort(x=cells, twin=cells)
    uses = ["--regress", "x", "--covariates", "twin"]
    assert f'--unknown "x:{listed}"' in refusal(mri, data, *uses)
    found = read(mri, data, *uses, "--unknown", f"x:{listed},twin:none")
    assert found == {"x": with_cells(usual, dict.fromkeys(codes)), "twin": list(map(float, cells))}
    scored = write_columns(tmp_path / "scores.csv", {"id": range(EXAMS), "x_true": cells, "x_value": usual})
    assert "code for a missing value" in mri("score", scored, status=1).stderr


ORDINARY = {
    "an age of 99": with_cells(AGES, {3: 99, 4: 99, 5: 88}),
    "one old among the young": with_cells([18 + age // 4 for age in AGES], {3: 99}),
    "skewed volumes": with_cells(np.random.default_rng(0).lognormal(2, 2, EXAMS).round(3), {3: 48211.5}),
    "long survival": with_cells([9 * day for day in DAYS], {3: 999, 4: 9999, 5: 0}),
    "large amounts": with_cells([30_011 * day for day in DAYS], {3: 20200311}),
    "counts": with_cells([2, 0, 1] * 10, {3: 9}),
}


def test_ordinary_numbers_pass_without_a_word(mri, cohort):
    data = cohort(**ORDINARY, dead=DEAD)
    assert read(mri, data, "--regress", ",".join(ORDINARY)) == ORDINARY
    times = ",".join(f"{name},dead" for name in ORDINARY)
    assert read(mri, data, "--survival", times) == ORDINARY | {"dead": DEAD}


def test_a_covariate_is_checked_as_an_outcome_is(mri, cohort):
    data = cohort(y=[0, 1], age=with_cells(AGES, {3: 999}), seen=[20200301 + exam for exam in range(EXAMS)])
    assert '--unknown "age:999"' in refusal(mri, data, "--covariates", "age")
    assert "look like dates" in refusal(mri, data, "--covariates", "seen")


@pytest.mark.parametrize(
    "form", ["%Y%m%d", "%d%m%Y", "%y%m%d", "%Y%m%d%H%M%S", "%Y", "%Y-%m-%d", "%d.%m.%Y", "serial", "of deaths"]
)
def test_dates_are_no_times(mri, cohort, tmp_path, form):
    dates = [datetime.date(2018, 1, 1) + datetime.timedelta(day) for day in DAYS]
    cells = {
        "serial": [43101 + day for day in DAYS],
        "of deaths": with_cells(DAYS, {1: 20200311, 2: 20190704}),
    }.get(form, [date.strftime(form) for date in dates])
    assert "look like dates" in refusal(mri, cohort(days=cells, dead=DEAD), *SURVIVAL)
    scored = write_columns(tmp_path / "t.csv", {"id": range(EXAMS), "t_true": cells, "t_event": DEAD, "t_risk": AGES})
    assert "look like dates" in mri("score", scored, status=1).stderr


@pytest.mark.long
def test_survivors_are_not_lost_to_empty_cells(mri, cohort, tmp_path):
    for lost in (range(0, EXAMS, 3), range(0, EXAMS, 6)):
        days = with_cells(DAYS, dict.fromkeys(lost, ""))
        words = f"{len(lost)} of the 10 exams that are censored"
        assert words in refusal(mri, cohort(days=days, dead=DEAD), *SURVIVAL, "--skip-bad")
    scored = write_columns(tmp_path / "t.csv", {"id": range(EXAMS), "t_true": days, "t_event": DEAD, "t_risk": AGES})
    assert words in mri("score", scored, status=1).stderr
    zeros = [day * dead for day, dead in zip(DAYS, DEAD, strict=True)]
    assert "10 of the 10 exams that are censored" in refusal(mri, cohort(days=zeros, dead=DEAD), *SURVIVAL)
    only_deaths = cohort(days=[day or "" for day in zeros], dead=[dead or "" for dead in DEAD])
    assert "20 events, 10 empty cells and no censored" in refusal(mri, only_deaths, *SURVIVAL)
    blank = cohort(days=DAYS, dead=[dead or "" for dead in DEAD])
    assert "10 exams have a time" in refusal(mri, blank, *SURVIVAL)
    assert values(mri, blank, "dead", *SURVIVAL, "--negative", "NA") == DEAD
    few = cohort(days=with_cells(DAYS, {0: "", 1: ""}), dead=with_cells(DEAD, {2: ""}))
    assert values(mri, few, "dead", *SURVIVAL) == with_cells(DEAD, {2: None})


def test_an_unknown_0_for_a_covariate_spares_the_outcome(mri, cohort):
    days = with_cells(DAYS, {1: 0})
    data, options = cohort(days=days, dead=DEAD, age=with_cells(AGES, {4: 0})), ["--covariates", "age", "--unknown"]
    assert read(mri, data, *SURVIVAL, *options, 0) == {"dead": DEAD, "days": days, "age": with_cells(AGES, {4: None})}
    assert '--unknown "age:0"' in refusal(mri, data, "--regress", "days", *options, 0)
    assert values(mri, data, "days", "--regress", "days", *options, "age:0") == days


@pytest.mark.parametrize("name", ["CNSR", "censored", "is_censored", "OS.censor", "alive"])
def test_a_column_named_for_censoring_needs_its_codes(mri, cohort, name):
    data = cohort(days=DAYS, tear=[0, 1], **{name: [1 - dead for dead in DEAD]})
    options = ["--survival", f"days,{name}", "--task", "tear"]
    assert "--positive 0 --negative 1" in refusal(mri, data, *options)
    exams = inspect(mri, data, *options, "--positive", 0, "--negative", 1)["exams"]
    assert [(exam["values"][name], exam["labels"]["tear"]) for exam in exams] == [
        (dead, exam % 2) for exam, dead in enumerate(DEAD)
    ]


def test_codes_reach_the_event_and_spare_a_label(mri, cohort, tmp_path):
    data = cohort(days=DAYS, dead=[1 + dead for dead in DEAD], tear=[0, 1])
    said = mri("fit", data, *BRIEF, *SURVIVAL, "--skip-bad", "--out", tmp_path / "run", status=1).stderr
    assert '"2" in 20 rows' in said and "--skip-bad" not in said
    said = mri("fit", data, *BRIEF, *SURVIVAL, "--positive", 2, "--negative", 1, "--out", tmp_path / "run").stderr
    assert "20 events, 10 censored" in said and "warning" not in said
    mri("predict", tmp_path / "run/best.safetensors", data, "--out", tmp_path / "new.csv")
    assert [int(row["days_event"]) for row in table(tmp_path / "new.csv")] == DEAD
    exams = inspect(mri, data, *SURVIVAL, "--task", "tear", "--positive", 2, "--negative", 1)["exams"]
    assert [exam["labels"]["tear"] for exam in exams] == [0, 1] * 15


def test_codes_of_the_event_spare_slice_labels(mri, cohort, tmp_path):
    slices = write_columns(tmp_path / "slices.csv", {"id": [0, 0, 0], "slice": [0, 1, 2], "spot": [1, 0, 0]})
    options = [*BRIEF, "--survival", "days,CNSR", "--slice-labels", slices]
    # The same events, written both ways round, train the same weights.
    for name, cells, event in (("a", DEAD, 1), ("b", [1 - dead for dead in DEAD], 0)):
        codes = ["--positive", event, "--negative", 1 - event]
        mri(
            "fit",
            cohort(days=DAYS, CNSR=cells, split=["train"] * 4 + ["valid"]),
            *options,
            *codes,
            "--out",
            tmp_path / name,
        )
    assert metrics(tmp_path / "a")[0]["train_loss"] == metrics(tmp_path / "b")[0]["train_loss"]


def test_codes_for_a_label_spare_the_event(mri, cohort):
    data = cohort(days=DAYS, dead=DEAD, grade=[0, 1, 2, 3], well=[0, 1])
    assert values(mri, data, "dead", *SURVIVAL, "--task", "grade", "--positive", "2,3", "--negative", "0,1") == DEAD
    options = [*SURVIVAL, "--task", "well"]
    assert "Name the one" in refusal(mri, data, *options, "--positive", 0, "--negative", 1)
    exams = inspect(mri, data, *options, "--positive", "well:0", "--negative", "well:1")["exams"]
    assert [exam["labels"]["well"] for exam in exams] == [1, 0] * 15
    assert [exam["values"]["dead"] for exam in exams] == DEAD


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"y": with_cells([0, 1] * 15, dict.fromkeys([3, 4, 5], "maybe"))}, [], 'that has "maybe" in column "y"'),
        ({"y": [1, 1, 1] + [0] * 27}, [], 'that is positive for "y"'),
        ({"y": [0, 1], "site": ["a"] * 3 + ["b"] * 27}, ["--by", "site"], 'with "a" in column "site"'),
        ({"y": [0, 1], "days": DAYS, "dead": [0] * 3 + [1] * 27}, SURVIVAL, 'that is censored in "dead"'),
    ],
)
def test_skipping_never_removes_a_whole_kind_of_exam(mri, cohort, tmp_path, columns, options, words):
    data = cohort(**columns)
    for exam in range(3):
        data.write_text(data.read_text().replace(f"/{exam}.npy", "/gone.npy"))
    for skip in ([], ["--skip-bad"]):
        said = mri("fit", data, *BRIEF, "--task", "y", *options, *skip, "--out", tmp_path / "run", status=1).stderr
        assert f"every exam {words} (3) would be left out" in said and "--skip-bad" not in said


def workbook(cohort, file, write_cell, **options):
    """The cohort with the columns y and x, whose cells `write_cell` fills."""
    with open(cohort(y=[0, 1], x=[""])) as text, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(csv.reader(text)):
            sheet.write_row(place, 0, row)
            if place:
                write_cell(book, sheet, place)
    return file


@pytest.mark.long
def test_formulas_that_were_never_calculated_are_no_zeros(mri, cohort, tmp_path):
    file = workbook(cohort, tmp_path / "a.xlsx", lambda _, sheet, row: sheet.write(row, 3, f"=A{row + 1}*2"))
    for use in (["--regress", "x"], ["--task", "x"], ["--covariates", "x"], ["--patient-column", "x"], ["--by", "x"]):
        assert '"=A2*2" in column "x", a formula that was never calculated' in refusal(mri, file, *use)
    assert list(inspect(mri, file)["labels"]) == ["y"]
    calculated = rewritten(file, "workbook.xml", lambda xml: xml.replace(b' fullCalcOnLoad="1"', b""))
    assert values(mri, calculated, "x", "--regress", "x") == [0] * EXAMS
    given = workbook(cohort, file, lambda _, sheet, row: sheet.write_formula(row, 3, "=A2", None, (row - 1) * 1.125))
    assert values(mri, given, "x", "--regress", "x") == [exam * 1.125 for exam in range(EXAMS)]


def test_a_1904_workbook_of_a_later_excel_keeps_its_dates(mri, cohort, tmp_path):
    def write_date(book, sheet, row):
        sheet.write_datetime(row, 0, datetime.date(2020, 3, row), book.add_format({"num_format": "yyyy-mm-dd"}))

    later = b'<extLst><ext xmlns:x15="urn:x15"><x15:workbookPr chartTrackingRefBase="1"/></ext></extLst></workbook>'
    file = workbook(cohort, tmp_path / "a.xlsx", write_date, date_1904=True)
    rewritten(file, "xl/workbook.xml", lambda xml: xml.replace(b"</workbook>", later))
    assert inspect(mri, file)["exams"][10]["id"] == "2020-03-11"
