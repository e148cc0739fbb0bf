"""The minimal deformation of a displacement field (Zikic et al. 2008).

A field moves x to x + d(x). That is split as S(x + u(x)), with the similarity S that leaves the
smallest u. The voxels are visited a slice at a time, since a field may fill much of the memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.case import Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.similarity import Similarity, umeyama_from_moments
from SRDSLib.core.surface import Array


@dataclass(frozen=True, eq=False)
class MinimalDeformation:
    """The `similarity` S, and the `vectors` u [k, j, i, 3] that remain, in LPS mm.

    The rest describes the `voxels` that were counted: their `centre`, and the root mean square
    length in mm of the given field (`before`) and of what remains (`after`).
    """

    similarity: Similarity
    vectors: Array
    voxel_to_world: Array
    voxels: int
    centre: Array
    before: float
    after: float

    @property
    def angle(self) -> float:
        """The similarity's turn, in degrees."""
        rotation = self.similarity.rotation
        sine = np.linalg.norm(rotation - rotation.T) / np.sqrt(8)
        return float(np.degrees(np.arctan2(sine, (np.trace(rotation) - 1) / 2)))

    @property
    def shift(self) -> float:
        """How far the similarity moves the centre, in mm."""
        return float(np.linalg.norm(self.similarity(self.centre) - self.centre))


def minimal_deformation(
    vectors: Array, voxel_to_world: Array, mask: Mask | None = None, *, scaling: bool = True
) -> MinimalDeformation:
    """Split `vectors` [k, j, i, 3]. Only voxels in the `mask`, which has its own grid, count.

    Without `scaling` only a rigid motion is taken out.
    """
    if vectors.ndim != 4 or vectors.shape[3] != 3 or not np.isfinite(vectors).all():
        raise SRDSError("A displacement field needs three finite numbers in each voxel of a grid.")
    counted = np.ones(vectors.shape[:3], bool)
    # Sums are taken about a point of the grid, so that a far origin costs no digits.
    origin = np.tile(voxel_to_world[:3, 3], 2)
    sums, products = np.zeros(6), np.zeros((6, 6))
    for k, points in enumerate(_slices(vectors.shape, voxel_to_world)):
        if mask is not None:
            counted[k] = _inside(mask, points)
        pairs = np.concatenate([points, points + vectors[k]], axis=-1)[counted[k]] - origin
        sums += pairs.sum(axis=0)
        products += pairs.T @ pairs
    count = int(np.count_nonzero(counted))
    if not count:
        raise SRDSError(
            "The mask holds none of the field's voxels. Give a mask that lies on the field's grid, "
            "which for a registration is the fixed image's."
        )
    if mask is not None and (share := _share_in_field(mask, vectors.shape, voxel_to_world)) < 0.5:
        raise SRDSError(
            f"{1 - share:.0%} of the mask lies outside the field. Give a mask in the field's own "
            "space, which for a registration is the fixed image's."
        )
    covariance = products / count - np.outer(sums, sums) / count**2
    centre, moved_centre = np.split(sums / count + origin, 2)
    back = umeyama_from_moments(
        moved_centre, centre, covariance[:3, 3:], np.trace(covariance[3:, 3:]), scaling=scaling
    )
    remaining = np.empty(vectors.shape)
    for k, points in enumerate(_slices(vectors.shape, voxel_to_world)):
        remaining[k] = back(points + vectors[k]) - points
    before, after = (_root_mean_square(field, counted) for field in (vectors, remaining))
    return MinimalDeformation(
        back.inverse(), remaining, voxel_to_world, count, centre, before, after
    )


def _slices(shape: tuple[int, ...], voxel_to_world: Array) -> Iterator[Array]:
    """The world positions [j, i, 3] of each slice's voxels."""
    j, i = np.indices(shape[1:3])[..., None]
    along_i, along_j, along_k, origin = voxel_to_world[:3].T
    first = origin + i * along_i + j * along_j
    return (first + k * along_k for k in range(shape[0]))


def _share_in_field(mask: Mask, shape: tuple[int, ...], voxel_to_world: Array) -> float:
    field = Mask(np.broadcast_to(True, shape[:3]), voxel_to_world)
    slices = zip(_slices(mask.voxels.shape, mask.voxel_to_world), mask.voxels, strict=True)
    inside = sum(int(_inside(field, points[chosen]).sum()) for points, chosen in slices)
    return inside / int(np.count_nonzero(mask.voxels))


def _inside(mask: Mask, points: Array) -> Array:
    to_voxel = np.linalg.inv(mask.voxel_to_world)
    nearest = np.floor(points @ to_voxel[:3, :3].T + to_voxel[:3, 3] + 0.5).astype(int)[..., ::-1]
    inside = np.asarray(((nearest >= 0) & (nearest < mask.voxels.shape)).all(axis=-1))
    inside[inside] = mask.voxels[tuple(nearest[inside].T)]
    return inside


def _root_mean_square(vectors: Array, counted: Array) -> float:
    squares = sum(
        np.sum(np.square(v[c], dtype=float)) for v, c in zip(vectors, counted, strict=True)
    )
    return float(np.sqrt(squares / np.count_nonzero(counted)))
