"""What neighbouring points say of a fit, which the size of their gaps alone does not."""

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.recovery.points import Sample

_WITHIN_NOISE = 4  # standard deviations
_CLOSEST = slice(1, 4)
_BEYOND_CHANCE = 2


def folding_costs(sample: Sample, normals: Array, noise: float) -> Array:
    """What each point loses if the surface's two sides both run through the points around it.

    Two sheets lie nearer to noisy points than one does, but spread them over twice the area.
    """
    distances, others = sample.nearest
    near = distances <= _WITHIN_NOISE * noise
    alike = np.einsum("pa,pka->pk", normals, normals[others]) > 0
    return np.asarray(np.log(near.sum(axis=1) / np.maximum((near & alike).sum(axis=1), 1)))


def shared_gap(sample: Sample, offsets: Array) -> float:
    """How far in mm neighbours lie off the surface together, as they do not by noise; else 0."""
    products = np.einsum("pa,pka->pk", offsets, offsets[sample.nearest[1][:, _CLOSEST]])
    shared = products.sum() / max(products.size, 1)
    by_chance = np.sum(offsets**2) / len(offsets) ** 1.5
    return float(np.sqrt(shared)) if shared > _BEYOND_CHANCE * by_chance else 0.0
