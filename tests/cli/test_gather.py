"""`gather`, the join of a second table, and predicting on a study as the scanner left it."""

import re
import shutil

import nibabel
import numpy as np
import pytest
from exports import PROTOCOLS, protocol, study_of, write_series, write_study
from runs import QUICK, config, figures, table, write_table
from scan_files import enhanced, noise, save

CONTRASTS = ["t1", "t1c", "t2", "flair", "adc"]
SECRETS = [b"4711", b"ACC9", b"20200311", b"2020-03", b"Quixote", b"19470929", b"1.2.826"]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Twelve studies of eleven patients, of which the last three lie in one flat folder."""
    root, truth = tmp_path_factory.mktemp("hospital") / "export", {}
    for number in range(12):
        study = study_of(number, max(number, 1), "20190102" if number == 0 else "20200311")

        def folder_of(series, number=number):
            return root / ("flat" if number > 8 else f"st{number}/se{series}")

        own = truth[study["AccessionNumber"]] = write_study(folder_of, study, without=["flair"] * (number % 4 == 1))
        t2 = PROTOCOLS[study["Manufacturer"]]["t2"]
        if number % 2:
            own["t2"] = write_series(folder_of(20), study, 20, t2)
            write_series(folder_of(21), study, 21, t2, depth=2)
            write_series(folder_of(22), study, 22, t2, depth=6, lost=[2])
    rows = [{"MRN": 4711001, "seen": "2019-01-20", "relapse": 0, "Surname": "Quixote"}] + [
        {"MRN": 4711000 + patient, "seen": "2020-03-01", "relapse": patient % 2, "Surname": "Quixote"}
        for patient in range(1, 13)
    ]
    return root, write_table(root.with_name("clinic.csv"), rows), truth


@pytest.fixture(scope="module")
def gathered(mri, export):
    root, clinic, _ = export
    out = root.with_name("exams.csv")
    return out, mri("gather", root, "--labels", clinic, "--join", "patient=MRN,date=seen", "--out", out)


@pytest.mark.long
def test_an_export_becomes_the_right_table(mri, export, gathered, tmp_path):
    (out, done), truth = gathered, export[2]
    rows, keys = table(out), {row["id"]: row for row in table(out.with_name("exams.key.csv"))}
    paths = [f"{kind}_{name}" for name in CONTRASTS for kind in ("path", "select")]
    assert list(rows[0]) == ["id", "patient", *paths, "age", "sex", "site", "scanner", "field", "relapse"]
    assert (len(rows), len({row["patient"] for row in rows})) == (12, 11)
    for row in rows:
        accession = keys[row["id"]]["accession"]
        number = int(accession[4:])
        assert (row["relapse"], row["age"], row["field"]) == (str(number % 2), str(40 + max(number, 1)), "3")
        assert [name for name in CONTRASTS if row[f"path_{name}"]] == list(truth[accession])
        for name in ("t1c", "t2") if number in (2, 3, 11) else ():
            converted = tmp_path / f"{number}{name}"
            mri("convert", out.parent / row[f"path_{name}"], "--select", row[f"select_{name}"], "--out", converted)
            (file,) = converted.iterdir()
            assert np.array_equal(nibabel.load(file).get_fdata().T, truth[accession][name])
    assert out.with_name("exams.key.csv").stat().st_mode & 0o777 == 0o600
    assert "(1): row 14" in done.stderr and "within 90 days" in done.stderr
    for reason, name in (("localiser", "AAHead_Scout"), ("derived", "t1_mprage_MPR"), ("neither", "Series 12")):
        assert re.search(rf'^not placed: .*{reason}.*\n +12  "{name}"', done.stdout, re.MULTILINE)


@pytest.mark.long
def test_a_run_finds_its_series_in_a_new_study_and_holds_no_identifier(mri, export, gathered, tmp_path):
    (out, _), run = gathered, tmp_path / "run"
    options = ["--task", "relapse", "--covariates", "age", "--series", "t1c,t2,flair", "--cache", tmp_path / "cache"]
    mri("fit", out, *QUICK, *options, "--epochs", 1, "--out", run)
    mri("export", run, "--out", tmp_path / "model.safetensors")
    for file in (out, *(own for own in tmp_path.rglob("*") if own.is_file())):
        text = re.sub(rb"[0-9a-f]{12,}|\d\.\d+|base64,[^\"]+", b"", file.read_bytes())
        assert not [secret for secret in [b"4711001", *SECRETS[1:]] if secret in text], file
    mri("predict", run, out, "--out", tmp_path / "table.csv")
    ids = {row["accession"]: row["id"] for row in table(out.with_name("exams.key.csv"))}
    logits = {row["id"]: float(row["relapse_logit"]) for row in table(tmp_path / "table.csv")}
    for folder, numbers in (("st5", [5]), ("flat", [9, 10, 11])):
        done = mri("predict", tmp_path / "model.safetensors", export[0] / folder, "--out", tmp_path / f"{folder}.csv")
        assert folder == "flat" or re.search("several series match .*t2.* series 20,", done.stderr)
        found = sorted(float(row["relapse_logit"]) for row in table(tmp_path / f"{folder}.csv"))
        assert found == pytest.approx(sorted(logits[ids[f"ACC9{number:05}"]] for number in numbers), abs=1e-4)
    mri("predict", run, export[0] / "st5", "--covariate-values", "age=90", "--out", tmp_path / "older.csv")
    assert table(tmp_path / "older.csv")[0]["relapse_logit"] != table(tmp_path / "st5.csv")[0]["relapse_logit"]


def test_ids_stay_when_the_export_grows_and_an_overrule_is_remembered(mri, export, gathered, tmp_path):
    root, out = shutil.copytree(export[0], tmp_path / "export"), tmp_path / "exams.csv"
    mri("gather", root, "--out", out)
    before = {row["id"]: row["patient"] for row in table(out)}
    assert before == {row["id"]: row["patient"] for row in table(gathered[0])}
    write_study(lambda series: root / f"004711002/{series}", study_of(30, 2, "20100101"))
    said = mri("gather", root, "--select", "pd:description=Series 1?,none:description=*ADC|dADC", "--out", out).stderr
    rows = table(out)
    assert before.items() < {row["id"]: row["patient"] for row in rows}.items() and len(set(before.values())) == 11
    assert {row["patient"] for row in rows} == set(before.values()) and "hold an identifier for 1 studies" in said
    assert all(row["path_pd"] and "path_adc" not in row for row in rows) and (tmp_path / "exams.csv.1.bak").exists()
    write_table(out, [row | {"y": place % 2} for place, row in enumerate(rows)])
    mri("fit", out, *QUICK, "--task", "y", "--series", "pd,t1", "--epochs", 1, "--report", 0, "--out", tmp_path / "run")
    assert "lacks series" not in mri("predict", tmp_path / "run", root / "st4", "--out", tmp_path / "new.csv").stderr


@pytest.mark.parametrize(
    ("rows", "join", "said"),
    [
        ([(4711002, "2020-03-01", 0), (4711002, "2020-03-01", 1)], "patient=MRN", "ambiguous"),
        ([(4711002, "2020-03-01", 0), (4711002, "2020-03-21", 1)], "patient=MRN,date=seen", "ambiguous"),
        ([(4711002, "03/04/2020", 0)], "patient=MRN,date=seen", "day or with the month"),
        ([(4711002, "2021-03-01", 0)], "patient=MRN,date=seen", "No row"),
        ([(4711002, "", 0)], "name=MRN", "--join takes"),
    ],
)
def test_a_doubtful_join_stops(mri, export, tmp_path, rows, join, said):
    sheet = write_table(tmp_path / "a.csv", [dict(zip(("MRN", "seen", "y"), row, strict=True)) for row in rows])
    done = mri("gather", export[0] / "st2", "--labels", sheet, "--join", join, "--out", tmp_path / "b.csv", status=1)
    assert said in done.stderr and not (tmp_path / "b.csv").exists()


def test_physics_come_before_names(mri, tmp_path):
    cases = {
        "pd_fs": protocol("t2", "SE", 3000, 30, ScanOptions="FS"),
        "stir": protocol("", ["SE", "IR"], 4000, 60, InversionTime=160),
        "t2_fs": protocol("T2W_SPAIR", ["SE", "IR"], 4000, 80, InversionTime=180),
        "swi": protocol("x", "GR", 28, 20, FlipAngle=15, MRAcquisitionType="3D"),
        "dwi": protocol("x", ["EP", "SE"], 4000, 70, DiffusionBValue=1000.0),
        "t1c_fs": protocol("vibe +C", "GR", 4.5, 2.1, FlipAngle=10, ScanOptions="FS"),
        "t1": protocol("T1 pre", "SE", 500, 10, ContrastBolusAgent="Gd"),
        "tof": protocol("TOF_3D", "GR", 21, 3.5, FlipAngle=18),
        "bold": protocol("t2", ["EP", "GR"], 2000, 30),
        "balanced": protocol("x", "GR", 3.4, 1.7, FlipAngle=60),
        "star": protocol("T2*", "GR", 700, 20, FlipAngle=20),
    }
    for number, (name, own) in enumerate(cases.items()):
        write_series(tmp_path / "export" / name, study_of(0, 0), number, own)
    timing = {
        "MRTimingAndRelatedParametersSequence": {"RepetitionTime": 9000},
        "MREchoSequence": {"EffectiveEchoTime": 90},
    }
    timing["MRModifierSequence"] = {"InversionRecovery": "YES", "InversionTimes": [2400.0]}
    study = study_of(0, 0) | {"StudyID": None, "EchoPulseSequence": "SPIN"}
    save(tmp_path / "export/flair", [enhanced(noise(), [(index, timing) for index in range(4)], **study)])
    mri("gather", tmp_path / "export", "--out", tmp_path / "a.csv")
    placed = {
        name[5:]: cell.split("/")[1] for name, cell in table(tmp_path / "a.csv")[0].items() if name.startswith("path_")
    }
    assert placed == {name: name for name in [*list(cases)[:7], "flair"]}


def test_a_series_in_three_planes_is_a_localiser_whatever_its_name(mri, tmp_path):
    planes = [[1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]]
    write_series(tmp_path / "export", study_of(0, 0), 2, protocol("x", "SE", 4000, 100))
    write_series(
        tmp_path / "export",
        study_of(0, 0),
        1,
        protocol("y", "SE", 500, 10, ImageOrientationPatient=lambda index: planes[index]),
        depth=3,
    )
    said = mri("gather", tmp_path / "export", "--out", tmp_path / "a.csv").stdout
    assert [name for name in table(tmp_path / "a.csv")[0] if name.startswith("path")] == [
        "path_t2"
    ] and "localiser" in said


def test_names_in_other_languages_tell_before_from_after_the_agent(mri, tmp_path):
    before = ["t1_tse_vor_KM", "T1 prae KM", "T1 avant gado", "T1 no contrast", "T1 zonder contrast", "T1 造影前"]
    before += ["T1 posterior fossa", "T1 post-op", "T1 SAG+COR", "T1 ДО КОНТРАСТА"]
    after = ["T1 sin +Gd", "T1+C", "t1 pre-op KM", "T1 post", "T1 造影", "T1 sans coupe +gado"]
    for number, name in enumerate([*before, *after, "Localizador", "T1Map"]):
        own = protocol(name, "SE", 500, 10, SpecificCharacterSet="ISO_IR 192")
        write_series(tmp_path / f"export/{number:02}", study_of(number, number), 1, own)
    mri("gather", tmp_path / "export", "--out", tmp_path / "a.csv")
    placed = sorted((row["path_t1"] or row["path_t1c"], bool(row["path_t1c"])) for row in table(tmp_path / "a.csv"))
    assert [is_after for _, is_after in placed] == [False] * len(before) + [True] * len(after)


def test_a_nameless_damaged_file_spares_the_other_studies_of_a_flat_folder(mri, export, tmp_path):
    flat = shutil.copytree(export[0] / "flat", tmp_path / "flat")
    file = min(flat.iterdir())
    file.write_bytes(file.read_bytes()[:140])
    assert file.name in mri("gather", flat, "--out", tmp_path / "a.csv").stderr
    assert len(table(tmp_path / "a.csv")) == 3


def test_dates_and_first_names_of_a_sheet_stay_out_and_shared_words_stay_in(mri, tmp_path):
    rows = []
    for number, name in enumerate(["Small^Amelie", "Berg^Bruno", "Lopez^Carmen"]):
        study = study_of(number, number) | {"PatientName": name}
        write_series(tmp_path / f"export/{number}", study, 1, protocol("t2", "SE", 3000, 90))
        rows.append(
            {"MRN": study["PatientID"], "Prénom": name.split("^")[1], "born": f"9/2{number}/47"}
            | {"surgery": f"0{number + 1}-Sep-2019", "histology": "small cell", "Site": "Heidelberg"}
        )
    join = ["gather", tmp_path / "export", "--join", "patient=MRN", "--out", tmp_path / "a.csv", "--labels"]
    assert '"Site" of --labels replaces' in mri(*join, write_table(tmp_path / "sheet.csv", rows)).stderr
    row = table(tmp_path / "a.csv")[0]
    assert (row["histology"], row["site"]) == ("small cell", "Heidelberg") and not {"Prénom", "born", "surgery"} & set(
        row
    )
    twice = write_table(tmp_path / "twice.csv", [row | {"Histology": "x"} for row in rows])
    assert "two columns" in mri(*join, twice, status=1).stderr


# Model-labelled, from the headers. The other cases are localisers, maps, perfusion, time series, b=0 or derived.
REAL_CONTRASTS = {
    "canon_enhanced_4d_jpegls": "dwi",
    "uih_mosaic": "dwi",
    "ts_jpeg2000": "flair",
    "ge_ax_oblique_t1": "t1",
    "ge_dwi_ax_oblique_4d": "dwi",
    "ge_sag_oblique_implicit": "t1",
    "ge_single_slice": "t1",
    "enhanced_no_geometry": "t1",
    "hitachi_shoulder_oblique": "pd",
    "philips_cor_implicit": "flair",
    "philips_enhanced_anat": "t1",
    "upstream_jpeg": "flair",
    "upstream_jpegls": "flair",
    "upstream_rle": "flair",
}


def test_no_real_series_gets_a_wrong_contrast(mri, shared, tmp_path):
    corpus = shared / "data/scanner_corpus"
    mri("gather", corpus, "--out", tmp_path / "a.csv")
    placed = {
        (re.search(r"scanner_corpus/(\w+)", cell)[1], re.sub("path_|_axial|_coronal|_sagittal|_unknown", "", name))
        for row in table(tmp_path / "a.csv")
        for name, cell in row.items()
        if name.startswith("path_") and cell
    }
    assert len(placed) >= 6 and all(REAL_CONTRASTS.get(case) == contrast for case, contrast in placed), placed


def test_selectors_take_or_not_and_times(mri, export, tmp_path):
    for text, numbers in (
        ("te>60,ti<1", [3, 5]),
        ("description=*dark*|*KM", [2, 4]),
        ("te<5,type!=MPR,description!=*scout|*KM", [1]),
        ("not te>5 ; not series=6|7 ; tr=2300", [1, 2]),
        ("contrast=flair", [4]),
    ):
        out = tmp_path / str(abs(hash(text)))
        said = mri("convert", export[0] / "st6", "--select", text, "--out", out).stdout
        assert sorted(map(int, re.findall(r"series (\d+)", said))) == numbers, text


def test_labels_join_any_table_and_a_pattern_may_miss_a_series(mri, tmp_path):
    for exam in range(10):
        for name in ["a", "b"][: 1 + (exam != 3)]:
            np.save(tmp_path / f"{exam:03}{name}.npy", noise(seed=10 * exam + ord(name)))
    data = write_table(tmp_path / "exams.csv", [{"id": f"{exam:03}"} for exam in range(10)])
    sheet = write_table(tmp_path / "sheet.csv", [{"Case": exam, "y": exam % 2} for exam in range(11, 0, -1)])
    options = ["--labels", sheet, "--join", "id=Case", "--path-pattern", "{id}{series}.npy", "--series", "a,b"]
    said = mri("fit", data, *options, *QUICK, "--epochs", 1, "--report", 0, "--out", tmp_path / "run").stderr
    assert '(1): "000"' in said and "(2): row 2, row 3" in said and "lack series b" in said
    assert config(tmp_path / "run")["labels"] == str(sheet)
    mri("predict", tmp_path / "run", data, "--out", tmp_path / "out.csv")
    assert [row["y_true"] for row in table(tmp_path / "out.csv")] == ["", *"101010101"]
    mri(
        "predict",
        tmp_path / "run",
        shutil.copy(data, tmp_path / "others.csv"),
        *options[4:6],
        "--out",
        tmp_path / "others-out.csv",
    )
    assert not any(row.get("y_true") for row in table(tmp_path / "others-out.csv"))


def test_one_site_is_held_out_at_a_time_under_its_name(mri, tiny, tmp_path):
    rows = [row | {"path": tiny.parent / row["path"], "split": ""} for row in table(tiny)]
    label = "lesion"
    lone = next(row for row in rows if row[label] == "1")
    for place, row in enumerate(rows):
        row |= {"patient": row["id"], "site": "Tiny" if row is lone else ["Zürich", "=Bern"][place % 2]}
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    command = ["fit", data, *QUICK, "--task", label, "--epochs", 1, "--folds", "site", "--out", run]
    assert 'In site "Tiny"' in mri(*command).stderr and config(run)["folds"] == "site"
    sites = {row["id"]: row["site"] for row in rows}
    for file in ("predictions.csv", "splits.csv"):
        assert {row["id"]: row["fold"].lstrip("'") for row in table(run / file)} == sites
    assert [row["Fold"].lstrip("'") for row in table(run / "tables/folds.csv")] == ["=Bern", "Tiny", "Zürich"]
    assert "one site at a time (=Bern, Tiny, Zürich)" in (run / "report.html").read_text()
    assert "finished already" in mri(*command, "--resume").stderr
    assert figures(mri, "score", run / "predictions.csv")["exams"] == len(rows)
