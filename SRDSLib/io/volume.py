"""Moved to images.py."""

from typing import Any

import numpy as np

from SRDSLib.io.images import array_volume


def Volume(shape: Any, matrix: Any, depth: int, slabs: Any, is_vector: bool) -> Any:
    voxels = np.concatenate(list(slabs(0)))
    return array_volume(voxels.reshape(*shape, *voxels.shape[1:]), matrix)


def slab_size(shape: Any) -> int:
    return 2**30
