"""From shapes that correspond to their mean and modes."""

import numpy as np

from SRDSLib.core.similarity import best_rotation
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.prior import MODE_DEGREE, Prior
from SRDSLib.harmonics.basis import at_degree

_MOST_MODES = 10


def superimposed(shapes: Array, reference: Array) -> Array:
    """Shapes (..., layers, harmonics, 3) at size 1 on the origin, turned to face the reference."""
    centred = shapes.copy()
    centred[..., 0, :] -= shapes[..., 0, :].mean(axis=-2, keepdims=True)
    centred /= np.sqrt(np.sum(centred**2, axis=(-3, -2, -1), keepdims=True) / shapes.shape[-3])
    turns = best_rotation(np.einsum("...lhi,lhj->...ij", centred, reference))
    return np.asarray(centred @ turns[..., None, :, :])


def priors_of(shapes: Array) -> tuple[Prior, ...]:
    """One for each layer of shapes (cases, layers, harmonics, 3) that lie in one frame."""
    mean = shapes.mean(axis=0)
    priors = []
    for layer, middle in enumerate(mean):
        offsets = at_degree(shapes[:, layer] - middle, MODE_DEGREE)
        _, sizes, axes = np.linalg.svd(offsets.reshape(len(shapes), -1), full_matrices=False)
        count = min(_MOST_MODES, len(shapes) // 2)
        scaled = (sizes[:, None] * axes)[:count] / np.sqrt(len(shapes))
        priors.append(Prior(middle, scaled.reshape(count, *offsets.shape[1:])))
    return tuple(priors)
