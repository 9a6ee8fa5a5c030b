"""Our networks and weight files against torchvision and the safetensors package."""

import numpy as np
import pytest
import torch
import torchvision
from runs import column
from safetensors import safe_open
from safetensors.torch import load_file, save_file


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """MRNet's layout. A tenth of each stack is 0 and a tenth 255, so intensity scaling is division by 255."""
    root, random = tmp_path_factory.mktemp("mrnet"), np.random.default_rng(0)
    for split, ids in (("train", range(4)), ("valid", range(4, 7))):
        for plane in ("sagittal", "axial"):
            (root / split / plane).mkdir(parents=True)
            for i in ids:
                stack = random.integers(-32, 288, (random.integers(2, 5), 72, 72)).clip(0, 255)
                np.save(root / split / plane / f"{i:04d}.npy", stack.astype(np.uint8))
        for task, step in (("acl", 1), ("meniscus", 2)):
            (root / f"{split}-{task}.csv").write_text("".join(f"{i:04d},{i // step % 2}\n" for i in ids))
    return root


def features_of(network):
    return network.features if hasattr(network, "features") else torch.nn.Sequential(*list(network.children())[:-2])


def fit(mri, data, out, *options, status=0):
    return mri("fit", data, "--size", 72, "--epochs", 1, "--precision", "fp32", *options, "--out", out, status=status)


@pytest.mark.parametrize(("encoder", "within", "over"), [("alexnet", "mean", "max"), ("resnet18", "max", "mean")])
def test_logits_equal_torchvisions(mri, data, tmp_path, encoder, within, over):
    torch.manual_seed(0)
    network = getattr(torchvision.models, encoder)(num_classes=2)
    if encoder == "alexnet":
        network.classifier = torch.nn.Linear(2, 2)
    features_of(network)(torch.randn(4, 3, 72, 72))  # gives BatchNorm statistics of its own
    first = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    save_file(first, tmp_path / "first.safetensors")
    fit(
        mri,
        data,
        tmp_path / "run",
        "--encoder",
        encoder,
        "--weights",
        tmp_path / "first.safetensors",
        "-p",
        "sagittal,axial",
        "-t",
        "meniscus,acl",
        "--spatial-pooling",
        within,
        "--pooling",
        over,
    )

    saved = load_file(tmp_path / "run/best.safetensors")
    learned = {name.removeprefix("encoder."): tensor for name, tensor in saved.items() if name.startswith("encoder.")}
    assert learned.keys() == {name for name in first if not name.startswith(("fc.", "classifier."))}
    for name, tensor in learned.items():
        assert torch.allclose(tensor, first[name], atol=1e-3)
        assert torch.equal(tensor, first[name]) == ("running" in name or "tracked" in name), name

    network.load_state_dict(learned, strict=False)
    reduce = {"mean": torch.mean, "max": torch.amax}

    def pooled(plane, exam):
        grey = torch.from_numpy(np.load(data / f"valid/{plane}/{exam:04d}.npy")) / 255
        maps = features_of(network.eval())(((grey - 0.449) / 0.226)[:, None].repeat(1, 3, 1, 1))
        return reduce[over](reduce[within](maps, (2, 3)), 0)

    with torch.no_grad():
        exams = torch.stack([torch.cat([pooled("sagittal", exam), pooled("axial", exam)]) for exam in range(4, 7)])
        expected = exams @ saved["head.weight"].T + saved["head.bias"]
    for index, label in enumerate(["meniscus", "acl"]):
        assert column(tmp_path / "run/predictions.csv", f"{label}_logit") == pytest.approx(
            expected[:, index].tolist(), abs=1e-5
        )


def test_weights_that_do_not_fit_are_refused(mri, data, tmp_path):
    save_file(torchvision.models.resnet34().state_dict(), tmp_path / "deeper.safetensors")
    torch.save({"conv1.weight": torch.ones(1)}, tmp_path / "pickled.pth")
    for name, words in [("deeper.safetensors", "has no place in the network"), ("pickled.pth", "save_file")]:
        said = fit(mri, data, tmp_path / "run", "--weights", tmp_path / name, status=1).stderr
        assert name in said and words in said


def test_a_newer_format_is_refused(mri, data, tmp_path):
    fit(mri, data, tmp_path / "run", "--encoder", "small")
    best = tmp_path / "run/best.safetensors"
    with safe_open(best, "pt") as opened:
        metadata = opened.metadata()
    assert metadata["format_version"] == "1"
    save_file(load_file(best), tmp_path / "newer.safetensors", metadata | {"format_version": "2"})
    assert "newer mri-train" in mri("evaluate", tmp_path / "newer.safetensors", data, status=1).stderr
