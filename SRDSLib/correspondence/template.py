"""What a cohort's cases are matched to. It is stored in the model, so later shapes match too."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.sampling import Sampling, SharedMesh
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.registration.pose import AXES, SURE, Cue

Run = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Item = TypeVar("Item")
Result = TypeVar("Result")

SCANNER_AXES = {name: Cue(axis, np.radians(15), SURE) for name, axis in AXES.items()}
"""The cues of a template that lies as its organs do: people lie in scanners much alike."""
OTHER_SIDE = 0.01
"""The probability that a case of a one-sided cohort is a mirror image all the same."""


@dataclass(frozen=True, eq=False)
class Template:
    """A cohort's mean shape, `means` (layers, harmonics, 3), and what settles a case's pose.

    `cues` are directions in the mean's frame, and `landmarks` places in it. With `mirror` the
    cohort has both sides; `side` is then the template's own, if a case's side is to decide.
    `meshes` are those of the method "given", which is `vouched` for if the user asked for it.
    """

    method: str
    means: Array
    cues: Mapping[str, Cue]
    landmarks: Mapping[str, Array] = field(default_factory=dict)
    mirror: bool = False
    side: str = ""
    meshes: tuple[SharedMesh, ...] = ()
    vouched: bool = False

    @property
    def layer_count(self) -> int:
        return len(self.means)

    @property
    def anatomical(self) -> bool:
        """Whether the cohort's organs lie alike in their scanners."""
        return all(name in self.cues and self.cues[name].trust == SURE for name in AXES)

    def mirror_prior(self, side: str) -> float:
        """The probability that a case of this side, or of none known, is a mirror image."""
        if side and self.side:
            return float(side != self.side)
        return 0.5 if self.mirror else OTHER_SIDE

    def samplings(self, degree: int, points: int) -> tuple[Sampling, ...]:
        """Each layer's mesh: an icosphere, or for "given" the user's own, whatever `points` is."""
        if self.meshes:
            return tuple(mesh.sampling(degree) for mesh in self.meshes)
        sampling = Sampling(icosphere_transform(points, degree), icosphere(points).faces, points)
        return (sampling,) * self.layer_count

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays for a file; `from_arrays` takes them back."""
        cues = [[*cue.direction, cue.spread, cue.trust] for cue in self.cues.values()]
        arrays = {
            name: np.array(getattr(self, name)) for name in ("method", "mirror", "side", "vouched")
        }
        arrays |= {
            "means": self.means,
            "cue_names": np.array(list(self.cues), str),
            "cues": np.reshape(cues, (-1, 5)),
            "landmark_names": np.array(list(self.landmarks), str),
            "landmarks": np.reshape(list(self.landmarks.values()), (-1, 3)),
        }
        for layer, mesh in enumerate(self.meshes):
            arrays[f"directions_{layer}"] = mesh.directions
            arrays[f"faces_{layer}"] = mesh.faces.astype(np.int32)
            arrays[f"anatomy_{layer}"] = np.array([mesh.vertices, mesh.triangles])
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Template":
        """The inverse of `to_arrays`. It also takes format 1's, whose only cues are the axes."""
        method, mirror, side = (arrays[name].item() for name in ("method", "mirror", "side"))
        if "anatomical" in arrays:
            cues, landmarks = SCANNER_AXES if arrays["anatomical"] else {}, {}
        else:
            rows = zip(arrays["cue_names"].tolist(), arrays["cues"], strict=True)
            cues = {name: Cue(row[:3], *row[3:].tolist()) for name, row in rows}
            landmarks = dict(
                zip(arrays["landmark_names"].tolist(), arrays["landmarks"], strict=True)
            )
        meshes = tuple(
            SharedMesh(
                arrays[f"directions_{layer}"],
                arrays[f"faces_{layer}"].astype(np.int64),
                *arrays[f"anatomy_{layer}"].tolist(),
            )
            for layer in range(len(arrays["means"]) if method == "given" else 0)
        )
        vouched = bool(arrays.get("vouched", False))
        return cls(method, arrays["means"], cues, landmarks, mirror, side, meshes, vouched)


def survivors(run: Run, step: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results of the items that the step can take. It raises only if it can take none."""
    outcomes = list(run(partial(_attempt, step), items))
    results = [outcome for outcome in outcomes if not isinstance(outcome, SRDSError)]
    if not results:
        raise outcomes[0]
    return results


def _attempt(step: Callable[[Item], Result], item: Item) -> Result | SRDSError:
    try:
        return step(item)
    except SRDSError as error:
        return error
