"""Where a cohort's surfaces are sampled on the sphere, and how their vertices are joined."""

from collections.abc import Sequence
from dataclasses import dataclass

from SRDSLib.core.surface import Array, Surface
from SRDSLib.harmonics.transform import HarmonicTransform


@dataclass(frozen=True, eq=False)
class Sampling:
    """One layer's mesh. The transform's first `vertices` directions are anatomy; the rest, caps."""

    transform: HarmonicTransform
    faces: Array
    vertices: int

    def surface(self, coefficients: Array, *, mirrored: bool = False) -> Surface:
        """The surface of coefficients (harmonics, 3), without caps."""
        points = self.transform.synthesise(coefficients)[: self.vertices]
        return Surface(points, self.faces[:, ::-1] if mirrored else self.faces)


def layer_surfaces(
    samplings: Sequence[Sampling], coefficients: Array, *, mirrored: bool = False
) -> tuple[Surface, ...]:
    """Each layer's surface, from coefficients (layers, harmonics, 3)."""
    return tuple(
        sampling.surface(layer, mirrored=mirrored)
        for sampling, layer in zip(samplings, coefficients, strict=True)
    )
