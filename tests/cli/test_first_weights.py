"""Starting from an earlier run, and the encoders that a blend's ridge head can have."""

import numpy as np
import pytest
from runs import column, table, write_table
from safetensors.numpy import load_file
from study import write_study

TINY = ["--size", 16, "--epochs", 1, "--report", 0, "--series", "a"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    manifest = write_study(tmp_path_factory.mktemp("study"))
    return write_table(manifest, [row | {"age": 20 + exam * 7 % 50} for exam, row in enumerate(table(manifest))])


def test_a_unets_encoder_starts_a_classifier(mri, study, tmp_path):
    mri("fit", study, *TINY, "--segment", "--encoder", "small", "--out", tmp_path / "unet")
    frozen = ["--task", "tear", "--weights", tmp_path / "unet", "--freeze-encoder", "--adjacent"]
    mri("fit", study, *TINY, *frozen, "--out", tmp_path / "labels")
    given, taken = (load_file(tmp_path / name / "best.safetensors") for name in ("unet", "labels"))
    # It saw one slice, and now sees that between its neighbours.
    given["encoder.conv1.weight"] = np.pad(given["encoder.conv1.weight"], [(0, 0), (1, 1), (0, 0), (0, 0)])
    names = [name for name in taken if name.startswith("encoder.")]
    assert len(names) > 10 and all(np.array_equal(given[name], taken[name]) for name in names)


@pytest.mark.parametrize("encoder", ["resunet", "unet", "custom"])
def test_a_ridge_head_is_offered_only_encoders(mri, study, tmp_path, encoder):
    said = mri("fit", study, "--head", "blend", "--ridge-encoder", encoder, "--out", tmp_path / "run", status=1).stderr
    assert "--ridge-encoder takes one of" in said and said.count(encoder) == 1


def test_a_blend_learns_a_number_in_two_folds(mri, study, tmp_path):
    blend = ["--head", "blend", "--members", 2, "--encoder", "small", "--weights", "none"]
    mri("fit", study, *TINY, *blend, "--regress", "age", "--folds", 2, "--out", tmp_path / "run")
    ages = column(tmp_path / "run/predictions.csv", "age_value")
    assert len(ages) == 16 and np.mean(ages) == pytest.approx(np.mean(column(study, "age")), abs=10)
