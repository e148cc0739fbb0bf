"""An image file whose header has been read, and whose voxels can be."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.limits import MAX_FRAMES, MAX_VOXELS
from SRDSLib.core.surface import Array, lengths
from SRDSLib.geometry.repair import FARTHEST
from SRDSLib.io.files import damaged

SLAB_VOXELS = 2**19  # small enough to stay in the processor's cache


@dataclass(frozen=True)
class Segment:
    """Voxels of one `layer` that have this `value`, or any but 0 if it is None."""

    number: int
    name: str
    layer: int
    value: int | None


@dataclass(frozen=True, eq=False)
class Volume:
    """`depth` images of one `shape` [k, j, i]: the layers of `segments` if any, or else frames.

    `slabs(n)` gives image n as flat pieces of `slab_size(shape)` voxels. `is_vector` says that
    the images are the components of a colour, or of a vector in `vector_space`.
    """

    shape: tuple[int, int, int]
    voxel_to_world: Array
    depth: int
    slabs: Callable[[int], Iterator[Array]]
    is_vector: bool = False
    segments: tuple[Segment, ...] = ()
    notes: tuple[str, ...] = ()
    vector_space: str = "LPS"

    def __post_init__(self) -> None:
        if min(*self.shape, self.depth) < 1:
            raise damaged("its header gives it no voxels")
        if math.prod(self.shape) * self.depth > MAX_VOXELS or self.depth > MAX_FRAMES:
            raise SRDSError(
                f"it has over {MAX_VOXELS:,} voxels or {MAX_FRAMES:,} frames. Crop it to the organ."
            )
        axes = self.voxel_to_world[:3, :3]
        if not (
            np.all(np.abs(self.voxel_to_world) < FARTHEST)
            and abs(np.linalg.det(axes)) > max(1e-3 * lengths(axes.T).prod(), FARTHEST**-3)
        ):
            raise SRDSError(
                "its header gives no usable voxel size, direction or origin. Export it again."
            )

    @property
    def frames(self) -> int:
        """How many cases it holds."""
        return 1 if self.segments or self.is_vector else self.depth


def slab_size(shape: tuple[int, int, int]) -> int:
    """The voxels in a slab, which is whole rows."""
    return max(SLAB_VOXELS // shape[2], 1) * shape[2]
