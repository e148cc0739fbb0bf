"""The one connectivity of meshes that already correspond, laid on the sphere."""

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.harmonics.basis import degree_of, harmonic_count
from SRDSLib.harmonics.transform import HarmonicTransform

# Nearer one vertex a harmonic, least squares swings wildly between the vertices.
VERTICES_PER_HARMONIC = 1.35
# By content, because each task that a worker receives brings its own copy of the template.
_transforms: OrderedDict[tuple[bytes, int], HarmonicTransform] = OrderedDict()


@dataclass(frozen=True, eq=False)
class SharedMesh:
    """A closed mesh at unit `directions`. Its first `vertices` and `triangles` are not caps."""

    directions: Array
    faces: Array
    vertices: int
    triangles: int

    @property
    def highest_degree(self) -> int:
        return degree_of(int(len(self.directions) / VERTICES_PER_HARMONIC))

    def transform(self, degree: int) -> HarmonicTransform:
        if degree > self.highest_degree:
            raise SRDSError(
                f"The meshes' {self.vertices} vertices are too few for degree {degree}, which has "
                f"{harmonic_count(degree)} harmonics. Use --degree {self.highest_degree} or less, "
                "or --method map."
            )
        key = self.directions.tobytes(), degree
        if key not in _transforms:
            _transforms[key] = HarmonicTransform(self.directions, degree)
        _transforms.move_to_end(key)
        if len(_transforms) > 12:
            _transforms.popitem(last=False)
        return _transforms[key]

    def sampling(self, degree: int) -> Sampling:
        return Sampling(self.transform(degree), self.faces[: self.triangles], self.vertices)


def winding(faces: Array, other: Array) -> int:
    """1 for the same triangles in any order, -1 for the same ones turned over, and else 0."""
    if faces.shape != other.shape:
        return 0
    if np.array_equal(faces, other):
        return 1
    ours = _in_order(faces)
    return next((s for s in (1, -1) if np.array_equal(ours, _in_order(other[:, ::s]))), 0)


def _in_order(faces: Array) -> Array:
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return np.asarray(faces[np.lexsort(faces.T)])
