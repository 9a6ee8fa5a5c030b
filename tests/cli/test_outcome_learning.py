"""Numbers, grades, survival, covariates and slice labels are learned from real scans and faint phantoms."""

import importlib
import sys

import nibabel
import numpy as np
import pytest
from runs import figures, rows_of, table, write_table
from scipy.ndimage import gaussian_filter

pytestmark = pytest.mark.slow
HIPPOCAMPUS = ["--encoder", "small", "--size", 64, "--spacing", 1, "--folds", 5, "--threads", 1]


@pytest.fixture(scope="module")
def exams(shared, tmp_path_factory):
    """Each mask's volume and its quartile, an age, and survival from the age with a log-hazard that falls by
    0, 1 or 2 for each deviation of the volume."""
    folder, generator = shared / "data/hippocampus", np.random.default_rng(0)
    rows = rows_of(folder / "manifest.csv")
    ml = np.array([np.count_nonzero(nibabel.load(folder / row["mask"]).dataobj) / 1000 for row in rows])
    age = generator.normal(65, 10, len(rows))
    columns = {"ml": ml, "quartile": 1 + np.searchsorted(np.quantile(ml, [0.25, 0.5, 0.75]), ml), "age": age}
    for name, of_volume in (("weakly", 1), ("aged", 0), ("both", 2)):
        time = generator.exponential(36 / np.exp(0.07 * (age - 65) - of_volume * (ml - ml.mean()) / ml.std()))
        follow_up = generator.uniform(24, 96, len(rows))
        columns |= {name: np.minimum(time, follow_up), f"{name}_died": (time <= follow_up).astype(int)}
    rows = [
        {name: row[name] for name in ("id", "path", "patient")} | {name: own[i] for name, own in columns.items()}
        for i, row in enumerate(rows)
    ]
    return write_table(tmp_path_factory.mktemp("outcomes") / "exams.csv", rows)


def out_of_fold(mri, exams, run, *options):
    mri("fit", exams, *HIPPOCAMPUS, *options, "--out", run)
    return figures(mri, "score", run / "predictions.csv")["labels"]


def test_the_volume(mri, exams, tmp_path):
    scores = out_of_fold(mri, exams, tmp_path / "run", "--regress", "ml")["ml"]
    print("volume:", {name: round(scores[name], 3) for name in ("pearson", "mae", "r2", "coverage")})
    assert scores["pearson"] >= 0.6 and 0.86 <= scores["coverage"] <= 0.94


def test_its_quartile(mri, exams, tmp_path):
    kappa = out_of_fold(mri, exams, tmp_path / "run", "--ordinal", "quartile")["quartile"]["kappa"]
    print(f"quartile: kappa {kappa:.3f}")
    assert kappa >= 0.5


@pytest.mark.parametrize(("name", "verdict"), [("both", "add to the covariates"), ("aged", "add nothing")])
def test_what_the_scans_add_to_age(mri, exams, tmp_path, name, verdict):
    out_of_fold(mri, exams, tmp_path / "run", "--survival", f"{name},{name}_died", "--covariates", "age")
    print(table(tmp_path / "run/tables/covariates.csv"))
    assert f"the scans {verdict}" in (tmp_path / "run/report.html").read_text()


def test_a_weaker_link_with_the_volume_still_raises_the_concordance(mri, exams, tmp_path):
    out_of_fold(mri, exams, tmp_path / "run", "--survival", "weakly,weakly_died", "--covariates", "age")
    print(row := table(tmp_path / "run/tables/covariates.csv")[0])
    assert float(row["Scans and covariates"]) > float(row["Covariates alone"])


def test_slice_labels_help_with_few_faint_exams(mri, shared, tmp_path):
    sys.path.insert(0, str(shared / "checks"))
    draw = importlib.import_module("phantoms").stack
    exams, slices = [], []
    for exam in range(180):
        depth, sick = 17 + exam * 7 % 25, exam % 3 == 0
        voxels = draw(np.random.default_rng(exam), depth, 64, 50 * sick)
        np.save(tmp_path / f"{exam}.npy", voxels)
        exams.append({"id": exam, "path": f"{exam}.npy", "split": "valid" if exam >= 60 else "train", "y": int(sick)})
        # The same draws with a lesion that no one could miss show which slices hold it.
        plain = draw(np.random.default_rng(exam), depth, 64, 255 * sick).astype(float)
        holds = gaussian_filter(plain - voxels, (0, 1, 1)).max((1, 2)) > 20
        slices += [{"id": exam, "slice": index, "y": int(one)} for index, one in enumerate(holds) if exam < 60]
    data, labels = write_table(tmp_path / "exams.csv", exams), write_table(tmp_path / "slices.csv", slices)

    def auc(seed, *more):
        run = tmp_path / f"run{seed}{len(more)}"
        options = ["--encoder", "small", "--size", 64, "--keep", "last", "--report", 0, "--threads", 1, "--seed", seed]
        mri("fit", data, *options, *more, "--out", run)
        return figures(mri, "score", run / "predictions.csv")["labels"]["y"]["auc"]

    without, with_labels = ([auc(seed, *more) for seed in range(5)] for more in ([], ["--slice-labels", labels]))
    print("AUC without slice labels", np.round(without, 3), "and with", np.round(with_labels, 3))
    assert np.median(with_labels) > np.median(without)
