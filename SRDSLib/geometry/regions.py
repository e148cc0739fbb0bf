"""Connected regions of a binary image, found on its runs, which are far fewer than its voxels."""

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.geometry.topology import components

Box = tuple[slice, ...]


class Regions:
    """The face-connected regions of `voxels` [k, j, i], full and empty alike.

    The image's outermost voxels must be empty. Region 0 is the space around everything.
    """

    def __init__(self, voxels: Array) -> None:
        self._shape = voxels.shape
        flat = voxels.ravel()
        self._starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        self._lengths = np.diff(self._starts, append=flat.size)
        pairs = [self._touching(step) for step in (self._shape[2], voxels[0].size)]
        self._regions = components(len(self._starts), *np.concatenate(pairs, axis=1))
        self.sizes = np.bincount(self._regions, self._lengths)
        self.full = np.unique(self._regions[1::2])
        self.cavities = np.unique(self._regions[::2])[1:]

    def voxels_of(self, regions: Array | int) -> Array:
        """A boolean image of these regions."""
        return np.repeat(np.isin(self._regions, regions), self._lengths).reshape(self._shape)

    def first_voxels(self, regions: Array) -> Array:
        """The flat index of one voxel in each of these regions."""
        return np.asarray(self._starts[np.unique(self._regions, return_index=True)[1][regions]])

    def centres(self, regions: Array) -> Array:
        """(n, 3) centroids as (i, j, k), of regions other than region 0."""
        k, j, i = np.unravel_index(self._starts, self._shape)
        middles = (i + (self._lengths - 1) / 2, j, k)
        sums = np.column_stack([np.bincount(self._regions, m * self._lengths) for m in middles])
        return np.asarray(sums[regions] / self.sizes[regions, None])

    def _touching(self, step: int) -> Array:
        """(2, n) runs of one kind that lie `step` voxels apart somewhere."""
        places = np.concatenate([self._starts, np.maximum(self._starts - step, 0)])
        runs = np.searchsorted(self._starts, [places, places + step], side="right") - 1
        return np.asarray(runs[:, runs[0] % 2 == runs[1] % 2])


def bounding_box(voxels: Array, margin: int = 0) -> Box | None:
    """The slices that hold every true voxel and a margin where there is room; None if empty."""
    slices = np.flatnonzero(voxels.any(axis=(1, 2)))
    if not slices.size:
        return None
    shadow: Array = np.asarray(voxels[slices[0] : slices[-1] + 1].any(axis=0))
    used = (slices, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0)))
    return tuple(
        slice(max(int(indices[0]) - margin, 0), min(int(indices[-1]) + 1 + margin, size))
        for indices, size in zip(used, voxels.shape, strict=True)
    )


def moved_origin(voxel_to_world: Array, corner: tuple[float, ...]) -> Array:
    """The matrix of a crop that starts at `corner` [k, j, i]."""
    moved = np.array(voxel_to_world, dtype=float)
    moved[:3, 3] += moved[:3, :3] @ corner[::-1]
    return moved
