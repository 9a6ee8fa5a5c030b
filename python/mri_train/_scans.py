"""One scan."""

import os
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mri_train import _core
from mri_train._calls import watched
from mri_train._options import PathLike


@dataclass(frozen=True, eq=False)
class Volume:
    """A stack as its file has it: not turned, resized or scaled."""

    array: NDArray[np.float32] = field(repr=False)
    """[slices, rows, columns], in the scanner's real values."""
    affine: NDArray[np.float64]
    """4 x 4, from (slice, row, column, 1) to millimetres towards the patient's right, front and head."""
    spacing: tuple[float, ...]
    """Between slices, rows and columns, in millimetres."""
    has_spacing: bool
    """If not, as in .npy, `affine` and `spacing` count voxels."""
    has_orientation: bool
    """If not, `affine` says nothing about anatomy."""


def read(path: PathLike, select: str = "") -> Volume:
    """Reads a DICOM folder or file, NIfTI, NRRD, MetaImage or .npy.

    Where `path` holds several stacks, `select` chooses one, as in "description=*t2*,echo=2".
    """
    scan = watched(lambda log: _core.read(os.path.expanduser(path), select, log))
    others = [axis for axis in range(3) if axis != scan["slice_axis"]]
    # A scanner's first axis runs along a row, and an array's last one.
    is_array = not scan["has_spacing"] and scan["slice_axis"] == 0
    axes = [scan["slice_axis"], *(others if is_array else reversed(others))]
    affine = np.array([*scan["affine"], [0, 0, 0, 1]])[:, [*axes, 3]]
    return Volume(
        np.ascontiguousarray(scan["values"].transpose(axes)),
        affine,
        tuple(np.linalg.norm(affine[:3, :3], axis=0).tolist()),
        scan["has_spacing"],
        scan["has_orientation"],
    )
