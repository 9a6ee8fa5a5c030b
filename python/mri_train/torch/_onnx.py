"""A trained run as an ONNX file, for one exam of any depth."""

import importlib.util
import io
import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from mri_train._calls import warn
from mri_train._core import Error
from mri_train._options import PathLike
from mri_train.torch._batch import Batch
from mri_train.torch._model import Model, load
from mri_train.torch._networks import parts_of

if TYPE_CHECKING:
    import onnx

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


def by_torch_export(exam: OneExam, inputs: dict[str, Tensor]) -> "onnx.ModelProto":
    free = tuple({0: torch.export.Dim.DYNAMIC} if name in exam.stacks else None for name in inputs)
    program = torch.onnx.export(
        exam,
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=exam.results,
        opset_version=OPSET,
        dynamic_shapes=(free,),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    return graph


def by_torchscript(exam: OneExam, inputs: dict[str, Tensor]) -> "onnx.ModelProto":
    import onnx

    traced, free = io.BytesIO(), {name: [0] for name in exam.stacks}
    settings: dict[str, Any] = {"input_names": list(inputs), "output_names": exam.results, "dynamic_axes": free}
    if torch.__version__ >= "2.5":
        settings["dynamo"] = False
    torch.onnx.export(exam, tuple(inputs.values()), traced, opset_version=OPSET, **settings)  # type: ignore[arg-type]
    return onnx.load_from_string(traced.getvalue())


def remove_annotations(graph: "onnx.GraphProto") -> None:
    """The exporters guess shapes, at times wrongly, and note lines of source with this machine's paths."""
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    for node in graph.node:
        del node.metadata_props[:]
        for branch in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            remove_annotations(branch)


def graph_of(exam: OneExam) -> "onnx.ModelProto":
    inputs = exam.example(3)
    # From 2.9 on, PyTorch deprecates TorchScript's exporter. Its successor needs a package of its own.
    is_current = torch.__version__ >= "2.9" and importlib.util.find_spec("onnxscript")
    with warnings.catch_warnings():
        # Of sizes that are fixed on purpose. check_export() finds any that is not.
        warnings.simplefilter("ignore")
        model = (by_torch_export if is_current else by_torchscript)(exam, inputs)
    remove_annotations(model.graph)
    for stack in model.graph.input[: len(exam.stacks)]:
        stack.type.tensor_type.shape.dim[0].dim_param = f"depth_of_{stack.name}"
    for output, example in zip(model.graph.output, exam(*inputs.values()), strict=True):
        sizes = output.type.tensor_type.shape.dim
        for size in example.shape:
            sizes.add(dim_value=size)
        if exam.model.facts["segments"]:
            sizes[0].dim_param = "depth"
    return model


def check_export(content: bytes, exam: OneExam) -> None:
    """Tracing can fix a depth for good without a word, and assumes that none is 1, so the file must agree at others."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for inputs in map(exam.example, (1, 5)):
        results = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        for result, expected in zip(results, exam(*inputs.values()), strict=True):
            if result.shape != expected.shape or not np.allclose(result, expected, TOLERANCE, TOLERANCE):
                raise Error(
                    f"PyTorch {torch.__version__} did not export this model faithfully, so nothing was written."
                )


def export_onnx(run: PathLike, file: PathLike) -> Path:
    """Writes a run with all its folds, after checking the result with ONNX Runtime.

    In: for each series, one exam's batch.slices, of any depth. Then, where the model needs them, batch.covariates,
    batch.slice_mm and batch.pixel_mm2. If all training scans had one spacing, that is the default of slice_mm.
    Out: what load(run) gives for that exam, and then its probabilities.
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise Error("export_onnx needs more packages: pip install onnx onnxruntime onnxscript")
    import onnx

    target = Path(file).expanduser()
    if target.exists():
        raise Error(f"{target} exists. Choose another name.")
    exam = OneExam(load(run)).eval()
    with torch.no_grad():
        graph = graph_of(exam)
        check_export(graph.SerializeToString(), exam)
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
