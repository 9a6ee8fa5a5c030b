"""From a prepared stack's grid back to its scan's."""

import numpy as np
from numpy.typing import NDArray

from mri_train import _core


def classes_on_own_grid(shares: NDArray[np.float32], stack: _core.Stack) -> NDArray[np.intp]:
    """Interpolates [classes, depth, size, size] as the program does, and then takes the likeliest.

    The result has the scan's axes from the last to the first. What the network did not see is class 0.
    """
    shape, to_source = _core.place_in_scan(stack)
    # Each of the prepared columns, rows and slices runs along one axis of the scan.
    axes = np.abs(np.array(to_source)[:, :3]).argmax(0).tolist()
    columns, rows, slices = (
        (np.arange(shape[axis]) - to_source[axis][3]) / to_source[axis][role] for role, axis in enumerate(axes)
    )

    def weights(places: NDArray[np.float64]) -> NDArray[np.float32]:
        within = places.clip(0, stack.size - 1)
        near = (1 - np.abs(within[:, None] - np.arange(stack.size))).clip(0)
        return np.asarray(near * (np.abs(places - within) <= 0.501)[:, None], np.float32)

    down, across = weights(rows), weights(columns).T
    classes = np.stack([(down @ shares[:, round(place)] @ across).argmax(0) for place in slices])
    return classes.transpose([2 - axes.index(axis) for axis in (2, 1, 0)])
