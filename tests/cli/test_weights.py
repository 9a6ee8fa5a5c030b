"""Our networks and weight files against torchvision, timm, transformers and the safetensors package."""

import json

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from runs import column, config
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file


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


@pytest.mark.long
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
        "--lr",
        2e-5,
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
    assert metadata["format_version"] == "3"
    save_file(load_file(best), tmp_path / "newer.safetensors", metadata | {"format_version": "4"})
    assert "newer mri-train" in mri("evaluate", tmp_path / "newer.safetensors", data, status=1).stderr


def normalised(file):
    return ((torch.from_numpy(np.load(file)) / 255 - 0.449) / 0.226)[:, None]


def reference_maps(name, file):
    """A function from slices to feature maps, in the library that publishes the weights."""
    if "dinov2" not in name:
        network = timm.create_model(name).eval()
        network.load_state_dict(load_file(file))
        if "convnext" in name:
            return lambda slices: network.head.norm(network.forward_features(slices))
        if name.startswith("tf_"):
            mean, deviation = (network.pretrained_cfg[key][0] for key in ("mean", "std"))
            return lambda slices: network.forward_features((slices * 0.226 + 0.449 - mean) / deviation)
        return network.forward_features
    settings = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    network = transformers.Dinov2Model.from_pretrained(None, config=settings, state_dict=load_file(file)).eval()
    return lambda slices: network(slices).last_hidden_state[:, 1:].transpose(1, 2)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "weights", "size"),
    [
        ("resnet18", "timm/resnet18.a1_in1k", 72),
        ("resnet50", "timm/resnet50.a1_in1k", 72),
        ("dinov2", "facebook/dinov2-small", 70),
        ("dinov2", "facebook/dinov2-small", 42),
        ("resnet34", None, 72),
        ("convnext_atto", "timm/convnext_atto.d2_in1k", 72),
        ("convnext_tiny", "timm/convnext_tiny.fb_in22k_ft_in1k", 42),
        ("efficientnet_b0", "timm/efficientnet_b0.ra_in1k", 42),
        ("tf_efficientnetv2_s", "timm/tf_efficientnetv2_s.in21k_ft_in1k", 72),
        *(
            pytest.param(f"convnext_{size}", None, 72, marks=pytest.mark.slow)
            for size in ("femto", "pico", "nano", "small")
        ),
    ],
)
def test_pretrained_features_equal_the_publishers(mri, data, tmp_path, name, weights, size):
    if not weights:
        weights = tmp_path / f"{name}.safetensors"
        # By default each block would start by adding nothing.
        start = {"ls_init_value": 1.0} if "convnext" in name else {"zero_init_last": False}
        save_file(timm.create_model(name, **start).state_dict(), weights)
    adjacent = size != 42
    options = [
        "--weights",
        weights,
        "--size",
        size,
        "--fit",
        "crop",
        "--adjacent",
        int(adjacent),
        "-p",
        "axial",
        "--freeze-encoder",
        "--augment",
        0,
        "--report",
        0,
    ]
    fit(mri, data, tmp_path / "run", *options, "--spatial-pooling", "mean", "--cache", tmp_path / "cache")
    assert config(tmp_path / "run")["encoder"] == name
    if isinstance(weights, str):
        weights = hf_hub_download(weights, "model.safetensors", cache_dir=mri.cache / "hub", local_files_only=True)

    maps, expected, margin = reference_maps(name, weights), [], (72 - size) // 2
    for file in sorted(data.glob("*/axial/*.npy")):
        grey = normalised(file)[..., margin : margin + size, margin : margin + size]
        around = torch.cat([grey[:1], grey, grey[-1:]])
        with torch.no_grad():
            expected.append(
                maps(torch.cat([around[:-2], grey, around[2:]] if adjacent else [grey] * 3, 1)).flatten(2).mean(2)
            )
    (cached,) = (tmp_path / "cache").glob("*.features")
    gap = (load_file(cached)["features"] - torch.cat(expected)).abs().max().item()
    print(f"{name} at {size}: features differ by {gap:.1e}")
    assert gap < 1e-3 < torch.cat(expected).std(0).mean()


def test_rates_fall_by_layer(mri, data, tmp_path):
    """Adam's first update moves each weight by its rate."""
    first = timm.create_model("convnext_atto", ls_init_value=1.0).state_dict()
    save_file(first, tmp_path / "convnext_atto.safetensors")
    options = ["--weights", tmp_path / "convnext_atto.safetensors", "--layer-decay", 0.8, "--weight-decay", 0]
    fit(mri, data, tmp_path / "run", *options, "--lr", 0.01, "--lr-scheduler", "constant", "--slice-budget", 99)
    saved = load_file(tmp_path / "run/best.safetensors")
    below_last = {
        "stem.0": 12,
        "stages.0.blocks.0.conv_dw": 11,
        "stages.1.downsample.1": 10,
        "stages.2.blocks.5.mlp.fc1": 2,
        "head.norm": 0,
    }
    for name, layers in below_last.items():
        step = (saved[f"encoder.{name}.weight"] - first[f"{name}.weight"]).abs().max().item()
        assert step == pytest.approx(0.01 * 0.8**layers, rel=1e-2), name


def slices_of_exams(data, cache):
    """For each validation exam, the cached features of its two stacks."""
    depths = [
        len(np.load(file))
        for exam in range(7)
        for plane in ("sagittal", "axial")
        for file in data.glob(f"*/{plane}/{exam:04d}.npy")
    ]
    stacks = load_file(next(cache.glob("*.features")))["features"].split(depths)
    return [stacks[2 * exam : 2 * exam + 2] for exam in range(4, 7)]


def by_exam_attention(head, stacks):
    def layer(name, values):
        return values @ head[f"{name}.weight"].T + head[f"{name}.bias"]

    scores = [
        layer("score", layer("content", own).tanh() * layer("gate", own).sigmoid()) + head["preference"][series]
        for series, own in enumerate(stacks)
    ]
    votes = [own @ weight.T for own, weight in zip(stacks, head["weight"].chunk(2, 1), strict=True)]
    return (torch.cat(scores).softmax(0) * torch.cat(votes)).sum(0) + head["bias"]


def by_pytorchs_transformer(head, stacks):
    tokens = []
    for series, own in enumerate(stacks):
        waves = (((torch.arange(len(own)) + 0.5) * torch.pi / len(own))[:, None] * torch.arange(8)).cos()
        normal = torch.layer_norm(own, own.shape[1:], head["norm.weight"], head["norm.bias"], 1e-6)
        content, place = normal @ head["content.weight"].T, waves @ head["place.weight"].T
        tokens.append(content + head["content.bias"] + place + head["place.bias"] + head["series"][series])
    tokens = torch.cat(tokens)
    names = {
        "self_attn.in_proj_": "qkv.",
        "self_attn.out_proj.": "output.",
        "linear1.": "expand.",
        "linear2.": "contract.",
        "norm1.": "norm1.",
        "norm2.": "norm2.",
    }
    for number in range(2):
        layer = torch.nn.TransformerEncoderLayer(128, 4, 256, 0, "gelu", 1e-6, norm_first=True)
        layer.load_state_dict(
            {
                theirs + part: head[f"layer{number}.{ours}{part}"]
                for theirs, ours in names.items()
                for part in ("weight", "bias")
            }
        )
        tokens = layer(tokens).detach()
    pooled = [part for own in tokens.split([len(own) for own in stacks]) for part in (own.mean(0), own.amax(0))]
    return head["weight"] @ torch.cat(pooled) + head["bias"]


@pytest.mark.parametrize(
    ("pooling", "reference"), [("exam-attention", by_exam_attention), ("transformer", by_pytorchs_transformer)]
)
def test_aggregators_over_all_series(mri, data, tmp_path, pooling, reference):
    options = ["--encoder", "small", "--freeze-encoder", "--augment", 0, "-p", "sagittal,axial", "--report", 0]
    fit(mri, data, tmp_path / "run", *options, "--pooling", pooling, "--lr", 0.03, "--cache", tmp_path / "cache")
    head = {name.removeprefix("head."): value for name, value in load_file(tmp_path / "run/best.safetensors").items()}
    expected = [reference(head, stacks)[0].item() for stacks in slices_of_exams(data, tmp_path / "cache")]
    assert column(tmp_path / "run/predictions.csv", "acl_logit") == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_3d_resnet_is_a_3d_convolution_and_attention_is_gated(mri, data, tmp_path):
    fit(
        mri,
        data,
        tmp_path / "run",
        "--encoder",
        "resnet3d",
        "--batching",
        "bucketed",
        "--pooling",
        "attention",
        "--lr",
        0.01,
        "-p",
        "sagittal,axial",
    )
    saved = load_file(tmp_path / "run/best.safetensors")

    def unit(maps, conv, norm, stride=1, deep=3):
        flat = saved[f"encoder.{conv}.weight"]
        kernel = flat.unflatten(1, (deep, -1)).transpose(1, 2)
        maps = torch.conv3d(maps, kernel, stride=(1, stride, stride), padding=[side // 2 for side in kernel.shape[2:]])
        parts = (saved[f"encoder.{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return torch.nn.functional.batch_norm(maps, *parts)

    def pooled(file):
        maps = torch.max_pool3d(
            unit(normalised(file).transpose(0, 1)[None], "conv1", "bn1", 2).relu(), (1, 3, 3), (1, 2, 2), (0, 1, 1)
        )
        for stage in range(1, 5):
            block, stride = f"layer{stage}.0", min(stage, 2)
            shortcut = maps if stage == 1 else unit(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2, deep=1)
            inner = unit(maps, f"{block}.conv1", f"{block}.bn1", stride).relu()
            maps = (unit(inner, f"{block}.conv2", f"{block}.bn2") + shortcut).relu()
        features = maps[0].amax((2, 3)).T

        def layer(name, values):
            return values @ saved[f"head.{name}.weight"].T + saved[f"head.{name}.bias"]

        return (
            layer("score", layer("content", features).tanh() * layer("gate", features).sigmoid()).softmax(0).T
            @ features
        )

    exams = [
        torch.cat([pooled(data / f"valid/{plane}/{exam:04d}.npy") for plane in ("sagittal", "axial")], 1)
        for exam in range(4, 7)
    ]
    expected = (torch.stack(exams) * saved["head.weight"]).sum(2) + saved["head.bias"]
    for index, label in enumerate(["acl", "meniscus"]):
        assert column(tmp_path / "run/predictions.csv", f"{label}_logit") == pytest.approx(
            expected[:, index].tolist(), rel=1e-4, abs=1e-4
        )


def test_the_default_model_is_pretrained(mri, data, tmp_path):
    fit(mri, data, tmp_path / "run", "-p", "axial", "-t", "acl", "--report", 0)
    assert config(tmp_path / "run").items() >= {"weights": "timm/resnet18.a1_in1k", "norm": "frozen"}.items()


@pytest.mark.long
def test_features_are_computed_once_and_give_the_same_model(mri, tiny, tmp_path):
    options = [
        tiny,
        "--encoder",
        "small",
        "--size",
        32,
        "--epochs",
        2,
        "--freeze-encoder",
        "--precision",
        "fp32",
        "--cache",
        tmp_path / "cache",
    ]
    assert "computed once" in mri("fit", *options, "--augment", 0, "--out", tmp_path / "first").stderr
    assert (
        "from the cache"
        in mri("fit", *options, "--augment", 0, "--out", tmp_path / "second")
        .stderr.partition("Features")[2]
        .splitlines()[0]
    )
    assert "computed once" in mri("fit", *options, "--augment", 0, "--seed", 1, "--out", tmp_path / "other").stderr
    still = [word for name in ("rotation", "shift", "scale", "contrast") for word in (f"--{name}", 0)]
    mri("fit", *options, *still, "--flip", "none", "--out", tmp_path / "uncached")
    first, second, uncached = (
        column(tmp_path / name / "predictions.csv", "lesion_logit") for name in ("first", "second", "uncached")
    )
    assert first == second == pytest.approx(uncached, abs=1e-5)


def test_damaged_weights_are_refused_and_resuming_restores_them(mri, data, tmp_path):
    fit(mri, data, tmp_path / "run", "--encoder", "small")
    best, last = tmp_path / "run/best.safetensors", tmp_path / "run/last.safetensors"
    sound = {file: file.read_bytes() for file in (best, last, tmp_path / "run/predictions.csv")}
    for damaged in (sound[best].replace(b"size = ", b"size =1"), sound[best][:-65536] + bytes(65536)):
        best.write_bytes(damaged)
        assert f"{best} is damaged" in mri("evaluate", tmp_path / "run", data, status=1).stderr
    last.unlink()
    assert "restored" in fit(mri, data, tmp_path / "run", "--encoder", "small", "--resume").stderr
    assert {file: file.read_bytes() for file in sound} == sound
    for file in [best, *(tmp_path / "run").glob("checkpoint*")]:
        file.unlink()
    assert "cannot be restored" in fit(mri, data, tmp_path / "run", "--encoder", "small", "--resume", status=1).stderr


@pytest.mark.long
def test_every_valid_header_is_accepted(mri, data, tmp_path):
    fit(mri, data, tmp_path / "first", "--encoder", "small")
    tensors = load_file(tmp_path / "first/best.safetensors")
    save_file(tensors, tmp_path / "plain.safetensors", {"checksum": "of another program"})
    types = [torch.uint16, torch.uint64, torch.float8_e4m3fn, torch.float8_e8m0fnu, torch.complex64]
    stored = save(tensors | {f"extra{index}": torch.ones(3).to(dtype) for index, dtype in enumerate(types)})
    end = 8 + int.from_bytes(stored[:8], "little")
    header = json.dumps({"__metadata__": None} | json.loads(stored[8:end]), indent=1).encode()
    (tmp_path / "odd.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + stored[end:])
    for name in ("plain", "odd"):
        fit(mri, data, tmp_path / name, "--encoder", "small", "--weights", tmp_path / f"{name}.safetensors")
    assert (tmp_path / "plain/predictions.csv").read_text() == (tmp_path / "odd/predictions.csv").read_text()
