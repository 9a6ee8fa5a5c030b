"""No option that was given, and no file of a run, is dropped in silence."""

import pytest
from runs import QUICK, config, table, write_columns


def test_a_second_file_is_refused_by_name(mri, tmp_path):
    a, b, c = (write_columns(tmp_path / name, {"id": "pq", "x_true": [0, 1], "x_prob": [0.2, 0.7]}) for name in "abc")
    said = mri("score", a, "--validation", b, "--validation", c, status=1).stderr
    assert f'--validation takes one value, and was given "{b}" and "{c}"' in said
    for option in ("--against", "--validation"):
        assert mri("score", a, option, b, option, b).stdout == mri("score", a, option, b).stdout


def test_a_config_file_sets_an_option_once(mri, tiny, tmp_path):
    (tmp_path / "a.toml").write_text("batch-size = 2\nbatch_size = 3\n")
    options = [*QUICK, "--epochs", 1, "--config", tmp_path / "a.toml"]
    said = mri("fit", tiny, *options, "--out", tmp_path / "run", status=1).stderr
    assert "sets --batch-size a second time" in said


@pytest.mark.long
def test_an_override_is_told_and_predict_spares_the_files_of_any_run(mri, tiny, tmp_path):
    run, options = tmp_path / "run", ["--folds", 2, "--epochs", 5, "--epochs", 1]
    said = mri("fit", tiny, *QUICK, *options, "--out", run).stderr
    assert '--epochs takes one value, and was given "5" and "1". The last holds.' in said and config(run)["epochs"] == 1

    before = {file: file.read_bytes() for file in run.rglob("*.csv")}
    assert {"baselines", "fold-0", "tables"} < {file.parent.name for file in before}
    (tmp_path / "link").symlink_to(run / "baselines")
    absent = [run / "covariates-alone.csv", run / "masks.csv"]
    for target in (
        *run.glob("baselines/*"),
        run / "fold-1/predictions.csv",
        run / "tables/../predictions.csv",
        tmp_path / "link/ridge-on-pixels.csv",
        *absent,
    ):
        assert "a file of its own. Choose another --out" in mri("predict", run, tiny, "--out", target, status=1).stderr
    assert before == {file: file.read_bytes() for file in run.rglob("*.csv")}
    for split, count in (("valid", 9), ("test", 6)):
        mri("predict", run, tiny, "--split", split, "--out", run / "new.csv")
        assert len(table(run / "new.csv")) == count
