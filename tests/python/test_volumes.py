"""What a 3D network of one's own needs: dense batches, augmentation, Dice, and masks back on their scans."""

import mri_train
import mri_train.torch as mt
import nibabel
import numpy as np
import pytest
import torch
from exports import study_of, write_study
from runs import figures, table, write_table
from scipy import ndimage
from sklearn.metrics import f1_score

pytestmark = pytest.mark.filterwarnings("ignore::mri_train.DataWarning")
STRONGEST = {
    "random_gamma": 1,
    "bias_field": 1,
    "noise": 0.5,
    "blur": 4,
    "low_resolution": 0.9,
    "warp": 0.1,
    "tilt": 30,
}
NO_MOVES = {"move_share": 0, "contrast": 0}


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    """Of many depths and shapes, stored along any axes. The classes are 2 and 5, and each is as bright as its value."""
    folder, generator, rows = tmp_path_factory.mktemp("volumes"), np.random.default_rng(0), []
    for exam in range(12):
        mask = np.zeros((generator.integers(24, 33), 28, generator.integers(4, 12)), np.uint8)
        mask[3:15, 4:13, 1:], mask[16:22, 15:25, :3] = 2, 5
        turn = np.c_[generator.permutation(3), generator.choice([-1, 1], 3)]
        for name, values in (("scan", generator.normal(50.0 * mask, 1).astype(np.float32)), ("mask", mask)):
            nibabel.Nifti1Image(values, np.diag([1.0, 1, 3, 1])).as_reoriented(turn).to_filename(
                folder / f"{name}{exam}.nii"
            )
        rows.append(
            {
                "id": f"e{exam}",
                "patient": exam // 2,
                "path": f"scan{exam}.nii",
                "mask": f"mask{exam}.nii",
                "y": exam % 2,
            }
        )
    return write_table(folder / "exams.csv", rows)


@pytest.fixture(scope="module")
def data(exams):
    return mri_train.Dataset(exams, segment=True, size=32, spacing=1)


@pytest.mark.parametrize("batching", ["packed", "bucketed"])
def test_a_dense_batch_holds_each_exam_and_says_which_slices_are_real(data, batching):
    for batch in mt.Loader(data, "all", batch_size=4, batching=batching):
        dense = batch.dense(multiple=8)
        assert dense.volumes.shape == (len(batch), 1, 8 if batch.depths.max() <= 8 else 16, 32, 32)
        for place, exam in enumerate(data[index] for index in batch.indices):
            real = dense.real[place]
            np.testing.assert_allclose(dense.volumes[place, 0, real], exam.stacks[0], atol=1e-5)
            assert np.array_equal(dense.masks[place, real], exam.masks[0]) and not dense.masks[place, ~real].any()


def test_series_of_different_depths_lie_side_by_side(exams):
    rows = table(exams)
    columns = {
        "id": [0, 1],
        "y": [0, 1],
        "path_a": [exams.parent / row["path"] for row in rows[:2]],
        "path_b": [exams.parent / rows[2]["path"], None],
    }
    data = mri_train.Dataset(columns | {"split": ["train"] * 2}, size=32)
    (batch,) = mt.Loader(data, "all", batch_size=4)
    dense = batch.dense()
    for place, index in enumerate(batch.indices):
        assert dense.real[place].sum() == data.depths[index].max()
        for series, stack in enumerate(data[index].stacks):
            np.testing.assert_allclose(dense.volumes[place, series, : len(stack)], stack, atol=1e-5)


def by_exam(loader):
    return {
        name: (batch.slices[batch.owners == own, 0], batch.masks[batch.owners == own])
        for batch in loader
        for own, name in enumerate(batch.ids)
    }


@pytest.mark.parametrize("name", STRONGEST)
def test_each_augmentation_of_fit_changes_some_stacks_and_keeps_masks_on_them(data, name):
    options, plain = {"augment": NO_MOVES | {name: STRONGEST[name]}}, by_exam(mt.Loader(data, "all"))
    changed, again = (by_exam(mt.Loader(data, "all", batch_size=size, **options)) for size in (2, 5))
    assert 1 <= sum(not torch.allclose(plain[exam][0], slices, atol=0.02) for exam, (slices, _) in changed.items()) <= 9
    for exam, (slices, mask) in changed.items():
        assert torch.allclose(slices, again[exam][0], atol=1e-4)
        if name not in ("warp", "tilt"):
            assert torch.equal(mask, plain[exam][1])
            continue
        threshold = (plain[exam][0][plain[exam][1] == 1].mean() + plain[exam][0].min()) / 2
        assert f1_score((mask > 0).flatten(), (slices > threshold).flatten()) > 0.85
    with pytest.raises(mri_train.Error, match="--" + name.replace("_", "-")):
        next(iter(mt.Loader(data, augment={name: 99})))


def test_a_transform_comes_last(data):
    def negate(batch):
        batch.slices = -batch.slices
        return batch

    ours, plain = (by_exam(mt.Loader(data, **options)) for options in ({"transform": negate}, {}))
    assert all(torch.equal(ours[exam][0], -slices) for exam, (slices, _) in plain.items())
    with pytest.raises(mri_train.Error, match="must return"):
        next(iter(mt.Loader(data, transform=lambda batch: None)))


def test_the_dice_meter_is_scikit_learns_f1_by_exam(data):
    packed, dense, expected = mt.DiceMeter(), mt.DiceMeter(), []
    torch.manual_seed(0)
    for batch in mt.Loader(data, "all", batch_size=4, batching="bucketed"):
        batch.slices = torch.randn(len(batch.slices), 3, 32, 32) + 2 * (
            batch.masks[:, None] == torch.arange(3)[:, None, None]
        )
        batch.masks[:, :6] = 255
        batch.annotated[0, 1] = False
        packed.add(batch.slices, batch)
        dense.add(batch.dense(4).volumes, batch.dense(4))
        for own in range(len(batch)):
            truth, ours = (
                values[batch.owners == own][:, 6:].flatten() for values in (batch.masks, batch.slices.argmax(1))
            )
            expected.append(f1_score(truth, ours, labels=[1, 2], average=None) * [1, 1 if own else np.nan])
    assert packed.value().tolist() == dense.value().tolist() == pytest.approx(np.nanmean(expected, 0))


def test_a_mask_goes_back_onto_its_scan_and_into_a_report(exams, data, tmp_path):
    for exam in data:
        shares = torch.nn.functional.one_hot(torch.as_tensor(exam.masks[0]).long(), 3).permute(3, 0, 1, 2).float()
        if exam.id == "e0":
            shares[:, 0] = torch.tensor([1.0, 0, 0])[:, None, None]
        given = [shares, shares[1:], torch.nn.functional.pad(9 * shares - 4, (0, 0, 0, 0, 0, 3))][exam.record.index % 3]
        written, truth = (
            nibabel.load(data.write_mask(exam.id, given, tmp_path / f"masks/{exam.id}.nii.gz")),
            nibabel.load(exams.parent / f"mask{exam.id[1:]}.nii"),
        )
        assert np.array_equal(written.affine, truth.affine)
        if nibabel.as_closest_canonical(truth).shape[0] % 2 == 0:  # or the prepared pixels lie between the scan's
            assert np.array_equal(written.dataobj, truth.dataobj) == (exam.id != "e0")
    with pytest.raises(mri_train.Error, match="new file"):
        data.write_mask(exam.id, given, tmp_path / f"masks/{exam.id}.nii.gz")
    pairs = [
        [
            np.asarray(nibabel.load(file).dataobj).ravel()
            for file in (exams.parent / f"mask{exam}.nii", tmp_path / f"masks/e{exam}.nii.gz")
        ]
        for exam in range(12)
    ]
    expected = np.mean([f1_score(*pair, labels=[2, 5], average=None) for pair in pairs], 0)
    scored = mri_train.score(tmp_path / "masks", data)["labels"]
    assert [scored[name]["dice"] for name in "25"] == pytest.approx(expected) and 0.9 < min(expected) < 1
    assert "12 MRI exams of 6 patients" in mri_train.report(tmp_path / "masks", tmp_path / "tested", data).read_text()


def test_new_exams_keep_their_classes_with_or_without_the_background(exams, data, tmp_path):
    new = mri_train.Dataset(exams, task="y", size=32, spacing=1)
    shares = np.eye(3)[data[1].masks[0]].transpose(3, 0, 1, 2)
    whole, short = (
        nibabel.load(new.write_mask("e1", own, tmp_path / f"{len(own)}.nii")).get_fdata()
        for own in (shares, shares[1:])
    )
    assert np.array_equal(whole, short) and whole.max() == 2


def test_arrays_of_masks_are_scored_as_their_files(mri, tmp_path):
    generator = np.random.default_rng(1)
    smooth = [ndimage.gaussian_filter(generator.normal(size=(depth, 20, 16)), 2) for depth in (4, 7, 5, 6)]
    truths, ours = ([np.digitize(own, [cut, 0.08]).astype(np.uint8) for own in smooth] for cut in (0, 0.02))
    for name, masks in (("true", truths), ("ours", ours)):
        (tmp_path / name).mkdir()
        for exam, mask in enumerate(masks):
            nibabel.Nifti1Image(mask.T, np.diag([0.5, 1, 3, 1])).to_filename(tmp_path / f"{name}/{exam}.nii")
    expected = figures(mri, "score", tmp_path / "ours", tmp_path / "true")["labels"]
    scored = mri_train.score(truths, [torch.as_tensor(own) for own in ours], spacing=(3, 1, 0.5), names=["rim", "core"])
    assert scored["labels"]["rim"] == pytest.approx(expected["1"]) and scored["labels"]["rim"]["volume_bias"] < 0
    truths[0][ours[0] != truths[0]] = 255
    assert mri_train.score(truths[0], ours[0])["labels"]["1"]["dice"] == 1
    with pytest.raises(mri_train.Error, match="argmax"):
        mri_train.score(truths, smooth)


def test_anyones_table_gets_a_report_and_a_rank(tmp_path):
    ids, generator = np.arange(60), np.random.default_rng(2)
    tables = [
        {"id": ids, "y_true": ids % 2, "y_logit": gain * (ids % 2) + generator.normal(size=60)} for gain in (1, 0, 4)
    ]
    page = mri_train.report(tables[0], tmp_path / "tested", against=tables[1:]).read_text()
    assert "it ranks 2 of 3" in page and "against 2" in page and "/tmp" not in page


def test_gather_and_measure_give_what_the_commands_do(mri, exams, tmp_path):
    write_study(lambda series: tmp_path / f"export/{series}", study_of(1, 1))
    mri("gather", tmp_path / "export", "--out", tmp_path / "program.csv")
    labels = {"MRN": [4711001], "relapse": [1]}
    ours = table(mri_train.gather(tmp_path / "export", tmp_path / "ours.csv", labels=labels, join="patient=MRN"))
    assert ours == [row | {"relapse": "1"} for row in table(tmp_path / "program.csv")]
    mri("measure", exams, "--out", tmp_path / "measures.csv")
    columns, rows = mri_train.measure(exams), table(tmp_path / "measures.csv")
    last = list(columns)[-1]
    assert columns["id"] == [row["id"] for row in rows] and columns[last] == [float(row[last]) for row in rows]


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 2},
        {"pooling": "attention"},
        {"preset": "quick", "spatial_pooling": "focal", "folds": 2},
        {"preset": "quick", "with_masks": True},
    ],
    ids=str,
)
def test_a_loaded_models_features_are_those_of_predict(exams, tmp_path, options):
    common = {"task": "y", "encoder": "small", "size": 32, "epochs": 1, "precision": "fp32", "report": False}
    run = mri_train.fit(exams, tmp_path / "run", **common | options)
    mri_train.predict(run, exams, features=tmp_path / "features.csv", precision="fp32")
    expected = {row.pop("id"): list(map(float, row.values())) for row in table(tmp_path / "features.csv")}
    model = mt.load(run)
    for batch in mt.Loader(model.dataset(exams), "all", batch_size=5):
        np.testing.assert_allclose(
            model.features(batch).detach(), [expected[name] for name in batch.ids], rtol=0.01, atol=0.002
        )
