"""A trained run as an ONNX file, for one exam of any depth."""

import importlib.util
import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mri_train._calls import warn
from mri_train._core import Error
from mri_train._options import PathLike
from mri_train.torch._batch import Batch
from mri_train.torch._model import Model, load
from mri_train.torch._networks import parts_of

OPSET = 18  # the first with a maximum by segments
TOLERANCE = 1e-3


class OneExam(nn.Module):
    """Takes each stack's slices, and then whichever of a batch's other tensors the model needs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, description = model, model.description
        self.stacks = ["slices"] if model.channels == len(model.series) else [f"slices_{name}" for name in model.series]
        measures = description["measurements"] + description["decoders"] > 0
        integrates = any(own["aggregator"] in ("sum", "layout") for own in parts_of(description))
        needed = {"covariates": description["covariates"], "slice_mm": measures or integrates, "pixel_mm2": measures}
        self.others = [name for name, is_needed in needed.items() if is_needed]
        self.results = ["logits"] + ["probabilities"] * bool(model.label_names or model.facts["segments"])

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        stacks, others = inputs[: len(self.stacks)], dict(zip(self.others, inputs[len(self.stacks) :], strict=True))
        ones = [torch.ones_like(stack[:, 0, 0, 0], dtype=torch.long) for stack in stacks]
        batch = Batch(
            slices=torch.cat(stacks),
            owners=torch.cat([own * owner for owner, own in enumerate(ones)]),
            depths=torch.stack([own.sum() for own in ones]),
            series=len(stacks),
            covariates=others.get("covariates", Tensor()),
            slice_mm=others.get("slice_mm", Tensor()),
            pixel_mm2=others.get("pixel_mm2", Tensor()),
        )
        if self.model.facts["segments"]:
            return (masks := self.model.masks(batch)), masks.exp()
        return self.model.outputs(batch)[: len(self.results)]

    def example(self, depth: int) -> dict[str, Tensor]:
        generator, size = torch.Generator().manual_seed(depth), self.model.size
        shapes: dict[str, tuple[int, ...]] = {
            name: (depth + place, self.model.channels, size, size) for place, name in enumerate(self.stacks)
        }
        for name in self.others:
            shapes[name] = (1, self.model.description["covariates"]) if name == "covariates" else (len(self.stacks),)
        return {name: torch.rand(shape, generator=generator) for name, shape in shapes.items()}


def spacing_of_training(model: Model) -> list[float] | None:
    """By series, if all training stacks of each had the same."""
    found = []
    for series in zip(*(json.loads(own.get("training_scans", "[]")) for own in model.metadata), strict=False):
        ends = [fold.get("slice_spacing", {}).get(end, 1) for fold in series for end in ("low", "high")]
        found.append(ends[0] if max(ends) - min(ends) < 1e-5 * ends[0] else None)
    return [float(own) for own in found if own] if found and all(found) else None


def check_export(content: bytes, exam: OneExam) -> None:
    """Tracing can fix a depth for good without a word, so the file must agree at another one."""
    import onnxruntime

    inputs, options = exam.example(5), onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    results = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    for result, expected in zip(results, exam(*inputs.values()), strict=True):
        if result.shape != expected.shape or not np.allclose(result, expected, TOLERANCE, TOLERANCE):
            raise Error(f"PyTorch {torch.__version__} did not export this model faithfully, so nothing was written.")


def export_onnx(run: PathLike, file: PathLike) -> Path:
    """Writes a run with all its folds, after checking the result with ONNX Runtime.

    In: for each series, one exam's batch.slices, of any depth. Then, where the model needs them, batch.covariates,
    batch.slice_mm and batch.pixel_mm2. If all training scans had one spacing, that is the default of slice_mm.
    Out: what load(run) gives for that exam, and then its probabilities.
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise Error("export_onnx needs two more packages: pip install onnx onnxruntime")
    import onnx

    target = Path(file).expanduser()
    if target.exists():
        raise Error(f"{target} exists. Choose another name.")
    exam, traced = OneExam(load(run)).eval(), io.BytesIO()
    inputs = exam.example(3)
    free = {name: {0: f"depth_of_{name}"} for name in exam.stacks}
    free |= {name: {0: "depth"} for name in exam.results if exam.model.facts["segments"]}
    with torch.no_grad(), warnings.catch_warnings():
        # Of sizes that are fixed on purpose. check_export() finds any that is not.
        warnings.simplefilter("ignore")
        settings: dict[str, Any] = {"input_names": list(inputs), "output_names": exam.results, "dynamic_axes": free}
        torch.onnx.export(exam, tuple(inputs.values()), traced, opset_version=OPSET, dynamo=False, **settings)  # type: ignore[arg-type]
        check_export(traced.getvalue(), exam)

    graph = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(
        graph, {"columns": json.dumps(exam.model.columns), "config": exam.model.metadata[0]["config"]}
    )
    if "slice_mm" in exam.others and (spacing := spacing_of_training(exam.model)):
        default = np.array(spacing[: len(exam.stacks)], np.float32)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(default, "slice_mm"))
        warn(f"This model depends on the slice spacing. Pass slice_mm for a scan whose spacing is not {spacing} mm.")
    target.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(graph, target)
    return target
