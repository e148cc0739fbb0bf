"""What is kept of the distances between a case's surfaces and its input's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.distance import TwoWay, error_map


@dataclass(frozen=True, eq=False)
class Distances:
    """One layer's errors in mm: at each vertex `both_ways` and `forward` alone, and in sum."""

    both_ways: Array
    forward: Array
    worst_point: Array
    hausdorff: float
    p95: float
    mean: float


def keep_distances(
    surfaces: Sequence[Surface], truths: Sequence[Surface], errors: Sequence[TwoWay]
) -> tuple[Distances, ...]:
    """Each layer's, in a small share of the memory that the closest points take."""
    return tuple(_kept(*layer) for layer in zip(surfaces, truths, errors, strict=True))


def _kept(surface: Surface, truth: Surface, error: TwoWay) -> Distances:
    forward, backward = error.forward, error.backward
    if forward.max() >= backward.max():
        worst = surface.points[forward.argmax()]
    else:
        worst = truth.points[backward.argmax()]
    return Distances(
        both_ways=error_map(surface, forward, backward, error.from_truth.faces).astype(np.float32),
        forward=forward.astype(np.float32),
        worst_point=worst.copy(),
        hausdorff=error.hausdorff,
        p95=error.p95,
        mean=error.mean,
    )
