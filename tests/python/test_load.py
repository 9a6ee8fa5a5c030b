"""Runs as PyTorch modules and as ONNX files, against what the program predicts in fp32."""

import re
import shutil
import sys
import tarfile

import mri_train
import mri_train.torch as mt
import nibabel
import numpy as np
import onnxruntime
import pytest
import torch
from manual import ROOT
from released import STORED
from runs import table, write_table
from study import write_study

pytestmark = pytest.mark.filterwarnings("ignore::mri_train.DataWarning")
TOLERANCE = 1e-3
RIDGE = {"preset": "quick", "epochs": None, "batch_size": None}


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    """With every kind of target, and one exam that lacks a series."""
    manifest = write_study(tmp_path_factory.mktemp("exams"), size=32)
    rows = [
        row | {"age": 20 + exam * 7 % 50, "sex": "fm"[exam % 2], "stage": exam % 4, "days": 1 + exam * 5 % 16}
        for exam, row in enumerate(table(manifest))
    ]
    rows[3]["path_b"] = rows[12]["age"] = ""
    write_table(
        manifest.with_name("slices.csv"),
        [{"id": exam, "series": "a", "slice": 1, "tear": exam % 2} for exam in range(16)],
    )
    return write_table(manifest, rows)


@pytest.fixture(scope="module", autouse=True)
def current_exporter(peer):
    peer("onnxscript")


def fitted(exams, folder, **options):
    common = {"size": 32, "encoder": "small", "weights": "none", "epochs": 1, "precision": "fp32", "report": False}
    return mri_train.fit(exams, folder / "run", **common | {"batch_size": 4} | options)


def onnx_outputs(run, model, data, folder):
    """Of each exam that has all its series."""
    session = onnxruntime.InferenceSession(mt.export_onnx(run, folder / "model.onnx"))
    names = [own.name for own in (*session.get_inputs(), *session.get_overridable_initializers())]
    for exam in data:
        batch = mt.collate_fn([exam])
        if batch.depths.all():
            stacks = batch.slices.split(batch.depths.tolist())
            given = vars(batch) | dict(zip([name for name in names if name.startswith("slices")], stacks, strict=True))
            results = session.run(None, {name: given[name].numpy() for name in names})
            for result, declared in zip(results, session.get_outputs(), strict=True):
                assert [len(batch.slices) if size == "depth" else size for size in declared.shape] == [*result.shape]
            yield exam.record.index, results


def check_outputs(run, exams, folder=None):
    """With a folder, in ONNX too."""
    predicted, model = mri_train.predict(run, exams, precision="fp32"), mt.load(run)
    logits = np.transpose([predicted[name] for name in model.columns])
    probabilities = np.transpose([predicted[f"{name}_prob"] for name in model.label_names])
    assert logits.std(0).min() > 3 * TOLERANCE, "exams so alike could not show a fault"
    data = model.dataset(exams)
    for batch in mt.Loader(data, "all", batch_size=6, batching="bucketed"):
        with torch.no_grad():
            own_logits, own_probabilities = model.outputs(batch)
        np.testing.assert_allclose(own_logits, logits[batch.indices], rtol=0, atol=TOLERANCE)
        np.testing.assert_allclose(own_probabilities, probabilities[batch.indices], rtol=0, atol=TOLERANCE)
    for exam, (own_logits, own_probabilities) in onnx_outputs(run, model, data, folder) if folder else ():
        np.testing.assert_allclose(own_logits[0], logits[exam], rtol=0, atol=TOLERANCE)
        np.testing.assert_allclose(own_probabilities[0], probabilities[exam], rtol=0, atol=TOLERANCE)


def choices_of(mri, flag):
    """As the registries give them to the help."""
    choices = re.search(rf"{flag} +(\S+\|\S+)", mri("fit", "--help-all").stdout)[1].split("|")
    return [own for own in choices if own not in ("auto", "custom", "unet", "resunet")]


@pytest.mark.long
def test_every_registered_encoder_has_its_twin(mri, exams, tmp_path):
    encoders = choices_of(mri, "--encoder")
    assert {"small", "dinov2"} < set(encoders)
    for encoder in encoders:
        # A ridge head saves no optimiser, and spreads the exams however alike random weights see them.
        size = {"alexnet": 64, "dinov2": 28}.get(encoder, 32)
        run = fitted(exams, tmp_path, task="tear", series="a", encoder=encoder, size=size, **RIDGE)
        check_outputs(run, exams)
        shutil.rmtree(run.folder)


@pytest.mark.long
def test_every_registered_aggregator_and_candidate_has_its_twin(mri, exams, tmp_path):
    aggregators, heads = choices_of(mri, "--pooling"), choices_of(mri, "--head")
    assert "transformer" in aggregators and "blend" in heads
    for pooling in aggregators:
        check_outputs(fitted(exams, tmp_path / pooling, task=["tear", "cyst"], pooling=pooling, epochs=4), exams)
    needs = {"trained": {"epochs": 4}, "ridge": RIDGE, "blend": {"members": 2, "ridge_encoder": "small", "epochs": 3}}
    for head in heads:
        check_outputs(fitted(exams, tmp_path / head, task="tear", head=head, **needs[head]), exams)


@pytest.mark.long
@pytest.mark.parametrize("size", [32, 42])
def test_focal_pooling_has_its_twin(tmp_path, size):
    """On two series of the same slices, which are thin in some exams and thick in others."""
    generator, rows = np.random.default_rng(0), []
    for exam in range(12):
        rows.append({"id": exam, "tear": exam % 2, "path_a": f"{exam}a.nii", "path_b": f"{exam}b.nii" * (exam != 3)})
        for series in "ab":
            scan = generator.uniform(0, 100, (size, size, 5 + 2 * exam)).astype(np.float32)
            scan[10:18, 12:19, 2:5] += 100 * (exam % 2)
            nibabel.Nifti1Image(scan, np.diag([1, 1, 1 + exam % 3, 1])).to_filename(tmp_path / f"{exam}{series}.nii")
    exams = write_table(tmp_path / "exams.csv", rows)
    run = fitted(exams, tmp_path, size=size, spatial_pooling="focal", **RIDGE)
    assert mt.load(run).description["compares_series"]
    check_outputs(run, exams, tmp_path)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.long
@pytest.mark.parametrize(
    ("encoder", "options"),
    [
        ("resnet18", {"weights": "auto", "adjacent": True}),
        ("convnext_atto", {"weights": "auto", "spatial_pooling": "mean"}),
        ("resnet3d", {"batching": "bucketed", "epochs": 3}),
        *(slow(name, {"weights": "auto"}) for name in ("resnet50", "convnext_tiny", "efficientnet_b0")),
        *(
            slow(name, {})
            for name in ("resnet34", "convnext_femto", "convnext_pico", "convnext_nano", "convnext_small")
        ),
        slow("alexnet", {"size": 72, "lr": 1e-3}),
        slow("dinov2", {"weights": "auto", "size": 42}),
        slow("tf_efficientnetv2_s", {"weights": "auto", "size": 44}),
    ],
)
def test_encoders(exams, tmp_path, encoder, options):
    check_outputs(fitted(exams, tmp_path, task="tear", series="a", encoder=encoder, **options), exams, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["transformer", "max", "mean", "sum", "mean-max", "layout", "exam-attention"])
def test_aggregators(exams, tmp_path, pooling):
    check_outputs(fitted(exams, tmp_path, task=["tear", "cyst"], pooling=pooling, epochs=4), exams, tmp_path)


@pytest.mark.parametrize("unused", ["by_torchscript", "by_torch_export"])
def test_either_exporter_writes_a_file_that_runs_without_a_warning(exams, tmp_path, monkeypatch, capfd, unused):
    run = fitted(exams, tmp_path, task=["tear", "cyst"], pooling="attention", epochs=4)
    monkeypatch.delattr(mt._onnx, unused)
    if unused == "by_torch_export":
        monkeypatch.setitem(sys.modules, "onnxscript", None)
    capfd.readouterr()
    check_outputs(run, exams, tmp_path)
    assert "onnxruntime" not in capfd.readouterr().err
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()


ALL_TARGETS = {"task": ["tear", "grade"], "ordinal": "stage", "regress": "age", "survival": ["days", "cyst"]}


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        ALL_TARGETS | {"covariates": "sex", "folds": 2, "epochs": 4},
        {
            "task": "tear",
            "covariates": ["age", "sex"],
            "preset": "quick",
            "epochs": None,
            "batch_size": None,
            "folds": 2,
        },
        {"task": "tear", "with_masks": True, **RIDGE, "epochs": 1},
        slow({"task": "tear", "head": "blend", "members": 2, "ridge_encoder": "small", "epochs": 3}),
        slow({"task": "tear", "slice_labels": "slices.csv", "epochs": 4}),
        slow({"task": "tear", "with_masks": True, "encoder": "resunet", "batch_size": None, "epochs": 2}),
    ],
    ids=["all targets", "ridge", "measured masks", "blend", "slice labels", "with masks"],
)
def test_targets_and_heads(exams, tmp_path, monkeypatch, options):
    monkeypatch.chdir(exams.parent)
    check_outputs(fitted(exams, tmp_path, **options), exams, tmp_path)


def written_shares(masks, exam):
    maps = [nibabel.load(masks / f"probabilities/{value}/{exam}.nii.gz").get_fdata() for value in (1, 2)]
    # The stack's rows run from front to back, and its columns from right to left.
    return np.transpose(maps, (3, 0, 2, 1))[:, :, ::-1, ::-1]


@pytest.mark.long
def test_a_number_keeps_its_floor(exams, tmp_path):
    rows = [row | {"dose": exam, "amount": max(0, exam - 3)} for exam, row in enumerate(table(exams))]
    data = write_table(exams.with_name("amounts.csv"), rows)
    run = fitted(data, tmp_path, task="tear", regress="amount", covariates="dose", series="a", epochs=4)
    assert min(mri_train.predict(run, data)["amount_value"]) == 0
    check_outputs(run, data, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {"encoder": "resunet", "mirror": True, "members": 2},
        slow({"encoder": "resunet", "cascade": 2}),
        slow({"encoder": "unet", "series": "a"}),
        slow({"encoder": "resnet18", "unet_norm": "batch", "folds": 2}),
    ],
)
def test_masks(exams, tmp_path, options):
    run = fitted(exams, tmp_path, segment=True, fit="crop", size=40, **options)
    mri_train.predict(run, exams, tmp_path / "masks", precision="fp32", probabilities=True)
    model = mt.load(run)
    data = model.dataset(exams)
    for exam, (logits, shares) in onnx_outputs(run, model, data, tmp_path):
        with torch.no_grad():
            np.testing.assert_allclose(logits, model(mt.collate_fn([data[exam]])), rtol=0, atol=TOLERANCE)
        written = written_shares(tmp_path / "masks", exam)
        np.testing.assert_allclose(shares[:, 1:, 4:36, 2:38], written, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release, runs in STORED.items() for name in runs if name != "unet"]
)
def test_released_runs_and_exports_load(mri, tmp_path, release, name):
    with tarfile.open(ROOT / f"tests/stored_runs/{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    mri("export", tmp_path / name, "--out", tmp_path / "today.safetensors")
    for model in map(mt.load, (tmp_path / name, tmp_path / "today.safetensors", *tmp_path.glob(f"{name}.safetensors"))):
        batch = mt.collate_fn(list(model.dataset(tmp_path / "data/manifest.csv")))
        with torch.no_grad():
            outputs, probabilities = model(batch), model.probabilities(batch)
        if model.facts["segments"]:
            written = np.concatenate([written_shares(tmp_path / f"{name}.masks", exam) for exam in range(16)])
            np.testing.assert_allclose(probabilities[:, 1:, 4:20, 2:22], written, rtol=0, atol=1e-4)
            continue
        rows = table(tmp_path / f"{name}.csv")
        for own, columns in ((outputs, model.columns), (probabilities, [f"{one}_prob" for one in model.label_names])):
            np.testing.assert_allclose(own, [[float(row[one]) for one in columns] for row in rows], rtol=0, atol=1e-4)


def test_what_would_differ_is_refused(exams, tmp_path):
    run = fitted(exams, tmp_path, task="tear")
    with pytest.raises(mri_train.Error, match="size is 16, not 32"):
        mt.load(run)(mt.collate_fn([mri_train.Dataset(exams, size=16, task="tear")[0]]))
    with pytest.raises(mri_train.Error, match="crop-to"):
        mt.load(fitted(exams, tmp_path / "centred", task="tear", series="a", crop_to="mask"))
    damaged = shutil.copy(run.folder / "best.safetensors", tmp_path)
    with open(damaged, "r+b") as opened:
        opened.seek(-4000, 2)
        opened.write(b"flaw")
    with pytest.raises(mri_train.Error, match="is damaged"):
        mt.load(damaged)
