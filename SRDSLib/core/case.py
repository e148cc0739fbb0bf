"""One organ as the user gave it: a mask or a mesh for each layer."""

import hashlib
import pickle
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, lengths


@dataclass(frozen=True, eq=False)
class Mask:
    """Boolean `voxels` indexed [k, j, i], and the 4 x 4 matrix from (i, j, k) to LPS millimetres.

    A mask may be a crop of its image, if the crop keeps an empty voxel on every side that the
    image had room for: an organ that touches the mask's edge touches the image's.
    """

    voxels: Array
    voxel_to_world: Array

    def __post_init__(self) -> None:
        if self.voxels.dtype != bool or self.voxels.ndim != 3:
            raise SRDSError(
                "A mask's voxels are a three-dimensional boolean array. Choose the organ with a "
                "comparison, such as `labels == 1`."
            )
        if self.voxel_to_world.shape != (4, 4):
            raise SRDSError("A mask's matrix is 4 x 4, from (i, j, k, 1) to LPS millimetres.")

    @property
    def spacing(self) -> Array:
        """The voxel's size along i, j and k, in mm."""
        return lengths(self.voxel_to_world[:3, :3].T)


ONLY_LAYER = "surface"


@dataclass(frozen=True, eq=False)
class Case:
    """A name, and a mask or mesh for each layer. A one-walled organ's layer is `ONLY_LAYER`.

    `side` is "left", "right" or empty, and `phase` names one of a `subject`'s scans. `covariates`
    are its other columns in a cohort table, as text. `landmarks` are named points on the organ and
    `neighbours` the centroids of its file's other labels, each (3,) in LPS millimetres. `notes`
    say what was changed in reading it.
    """

    name: str
    layers: dict[str, Mask | Surface]
    subject: str = ""
    group: str = ""
    side: str = ""
    notes: tuple[str, ...] = ()
    _: KW_ONLY
    phase: str = ""
    covariates: dict[str, str] = field(default_factory=dict)
    landmarks: dict[str, Array] = field(default_factory=dict)
    neighbours: dict[str, Array] = field(default_factory=dict)

    # With these a case in memory stands wherever a case on disk does.
    paths: ClassVar[tuple[()]] = ()

    def read(self, settings: object) -> "Case":
        return self

    def digest(self) -> str:
        return hashlib.sha256(
            pickle.dumps((self.layers, self.landmarks, self.neighbours))
        ).hexdigest()
