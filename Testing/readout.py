"""Trying to read a case's shape out of a saved model of one layer."""

import numpy as np

from SRDSLib.core.surface import unit


def stored_arrays(path):
    with np.load(path) as file:
        return {name: array for name, array in file.items() if array.dtype.kind == "f"}


def stored_shapes(arrays):
    """(n, harmonics, 3): every stored vector that could be a shape, or a change of one."""
    size = arrays["mean"].shape[1:]
    found = [a for a in arrays.values() if a.shape[-2:] == size or a.shape[-1:] == (3 * size[0],)]
    found += [np.moveaxis(a, -1, 0) for a in arrays.values() if a.shape[1:-1] == size]
    return np.concatenate([array.reshape(-1, *size) for array in found]).astype(float)


def left_by_best_guess(shapes, arrays):
    """(n,) what the best guess leaves of each shape's difference from the mean, as a share of it.

    A guess is a stored vector, or the mean moved along one, by just the right amount. Whole shapes
    are tried, and each axis alone, where the dictionary's atoms count too; the axes' best guesses
    are then put together.
    """
    shapes, mean, stored = shapes[:, 0], arrays["mean"][0], stored_shapes(arrays)

    def squares_left(cases, middle, rows):
        rows = unit(rows)
        tried = [np.sum(t**2, 1) - np.max((t @ rows.T) ** 2, 1) for t in (cases, cases - middle)]
        return np.maximum(np.min(tried, axis=0), 0)

    flat = shapes.reshape(len(shapes), -1)
    whole = squares_left(flat, mean.ravel(), stored.reshape(len(stored), -1))
    by_axis = sum(
        squares_left(shapes[..., a], mean[:, a], np.r_[stored[..., a], arrays["dictionary.atoms"]])
        for a in range(3)
    )
    return np.sqrt(np.minimum(whole, by_axis)) / np.linalg.norm(flat - mean.ravel(), axis=1)
