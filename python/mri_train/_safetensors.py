"""Our weight files, with their checksums."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mri_train import _core

Arrays = dict[str, NDArray[Any]]
TYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "I64": np.int64}
CHECKSUM = "mri_train_checksum"


def read_header(file: Path) -> tuple[dict[str, str], dict[str, Any], int]:
    """The metadata, each tensor's entry, and where their bytes begin."""
    try:
        with open(file, "rb") as opened:
            length = int.from_bytes(opened.read(8), "little")
            entries = dict(json.loads(opened.read(min(length, file.stat().st_size))))
    except (OSError, ValueError, TypeError) as failure:
        reason = failure.strerror if isinstance(failure, OSError) else "its header is damaged"
        raise _core.Error(f"Cannot read {file} as safetensors: {reason}.") from None
    return entries.pop("__metadata__", {}), entries, 8 + length


def hash_of_text(text: str, seed: int = 0) -> int:
    return _core.hash(np.frombuffer(text.encode(), np.uint8), seed)


def hash_of_arrays(arrays: Mapping[str, NDArray[Any]], seed: int = 0) -> str:
    for name, array in sorted(arrays.items()):
        seed = _core.hash(array.reshape(-1).view(np.uint8), hash_of_text(f"{name}{list(array.shape)}", seed))
    return f"{seed:016x}"


def read_safetensors(file: Path) -> tuple[dict[str, str], Arrays]:
    metadata, entries, start = read_header(file)
    content = np.fromfile(file, np.uint8, offset=start)
    try:
        arrays = {
            name: content[slice(*entry["data_offsets"])].view(TYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in entries.items()
        }
    except (KeyError, ValueError, TypeError):
        raise _core.Error(
            f"Cannot read {file}: it is truncated, or holds other types than {', '.join(TYPES)}."
        ) from None
    if CHECKSUM in metadata:
        summed = metadata | {CHECKSUM: "".join(entries[name]["dtype"] for name in sorted(entries))}
        summed.pop("format_version", None)
        text = json.dumps(summed, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        if hash_of_arrays(arrays, hash_of_text(text)) != metadata[CHECKSUM]:
            raise _core.Error(f"{file} is damaged: its contents do not match its checksum. Copy it again.")
    return metadata, arrays


def read_models(run: Path) -> list[tuple[dict[str, str], Arrays]]:
    """Each fold of a run, a weight file or an export. What folds share is the same array in each."""
    models, encoders = [], {}
    for file in _core.weight_files(run):
        metadata, arrays = read_safetensors(file)
        if "shared_file" in metadata:
            shared = (file.resolve().parent / metadata["shared_file"]).resolve()
            if shared not in encoders:
                encoders[shared] = read_safetensors(shared)[1] if shared.is_file() else {}
            if hash_of_arrays(encoders[shared]) != metadata.get("shared_hash"):
                raise _core.Error(f"{file} needs its run's encoder in {shared}, which is missing or another's.")
            arrays |= encoders[shared]
        if "folds" not in metadata:
            models.append((metadata, arrays))
            continue
        common = {name: array for name, array in arrays.items() if not name.startswith("fold")}
        for fold, own in enumerate(json.loads(metadata["folds"])):
            models.append((own, common | under(f"fold{fold}.", arrays)))
    return models


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
