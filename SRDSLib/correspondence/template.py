"""What a cohort's cases are matched to. It is stored in the model, so later shapes match too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.correspondence.prior import Prior
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.correspondence.shared_mesh import SharedMesh
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.transform import icosphere_transform

NARROWEST_TIE = 1.4
_SCALARS = ("method", "mirror", "side", "anatomical", "tie", "badness")


@dataclass(frozen=True, eq=False)
class Template:
    """A mean shape of size 1 with its modes, one prior for each layer.

    It lies as the cohort's organs do, and `anatomical` says whether they agree on that. Poses whose
    costs are within the factor `tie` are tied. With `mirror` a case may be its mirror image; `side`
    is then the template's own, if known. `badness` is that of a typical case's fit. `meshes` are
    those of the method "given".
    """

    method: str
    priors: tuple[Prior, ...]
    mirror: bool = False
    side: str = ""
    anatomical: bool = True
    tie: float = NARROWEST_TIE
    badness: float = 1e-4
    meshes: tuple[SharedMesh, ...] = ()

    @property
    def layer_count(self) -> int:
        return len(self.priors)

    @cached_property
    def without_modes(self) -> "Template":
        return replace(self, priors=tuple(Prior.around(prior.mean) for prior in self.priors))

    def samplings(self, degree: int, points: int) -> tuple[Sampling, ...]:
        """Each layer's mesh: an icosphere, or for "given" the user's own, whatever `points` is."""
        if self.meshes:
            return tuple(mesh.sampling(degree) for mesh in self.meshes)
        sampling = Sampling(icosphere_transform(points, degree), icosphere(points).faces, points)
        return (sampling,) * self.layer_count

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays for a file; `from_arrays` takes them back."""
        arrays = {name: np.array(getattr(self, name)) for name in _SCALARS}
        arrays["means"] = np.array([prior.mean for prior in self.priors])
        arrays["modes"] = np.array([prior.modes for prior in self.priors])
        for layer, mesh in enumerate(self.meshes):
            arrays[f"directions_{layer}"] = mesh.directions
            arrays[f"faces_{layer}"] = mesh.faces.astype(np.int32)
            arrays[f"anatomy_{layer}"] = np.array([mesh.vertices, mesh.triangles])
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Template":
        """The inverse of `to_arrays`."""
        scalars = {name: arrays[name].item() for name in _SCALARS}
        priors = tuple(map(Prior, arrays["means"], arrays["modes"]))
        meshes = tuple(
            SharedMesh(
                arrays[f"directions_{layer}"],
                arrays[f"faces_{layer}"].astype(np.int64),
                *arrays[f"anatomy_{layer}"].tolist(),
            )
            for layer in range(len(priors) if scalars["method"] == "given" else 0)
        )
        return cls(priors=priors, meshes=meshes, **scalars)
