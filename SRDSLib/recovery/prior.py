"""A model's likely shapes, on a mesh of fixed size that points are matched to."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, degree_of, real_harmonics
from SRDSLib.model.model import Model
from SRDSLib.registration.matching import MeshMatcher
from SRDSLib.registration.procrustes import centroid_size
from SRDSLib.statistics.gaussian_process import ShapeProcess, joined_layers

_POINTS = 4002
_PROBES = 1002
_DEGREE = 60  # about the most that those points carry


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """`mesh` is the mean with all layers joined and no caps; `basis` (vertices, 3, atoms) moves it.

    `size` is the organ's radius.
    `probes` are fewer vertices, and `shown` has three near probes, with their shares, for each of
    a layer's own vertices.
    """

    atoms: ShapeProcess
    mesh: MeshMatcher
    basis: Array
    size: float
    area: float
    probes: Array
    shown: tuple[tuple[Array, Array], ...]

    def surface(self, weights: Array) -> MeshMatcher:
        """The mesh of a shape, in the model's frame."""
        moves = self.basis.reshape(-1, len(weights)) @ weights.astype(np.float32)
        return self.mesh.deformed(moves.reshape(-1, 3))

    def shape(self, weights: Array) -> Array:
        shape = self.atoms.mean.copy()
        shape[:, : self.atoms.atoms.shape[1]] += self.atoms.atoms @ weights
        return shape

    def by_layer(self, values: Array) -> tuple[Array, ...]:
        """Values at the probes, taken to each layer's own vertices."""
        return tuple(np.sum(values[nearest] * shares, axis=1) for nearest, shares in self.shown)


@lru_cache(maxsize=1)
def shape_prior(model: Model) -> ShapePrior:
    """The prior of a model. It takes about half a second, so the last one is kept."""
    atoms = model.recovery_prior
    directions = icosphere(_POINTS).points
    whole = joined_layers(at_degree(atoms.mean, min(model.degree, _DEGREE)), _POINTS)
    anatomy = np.concatenate([_is_anatomy(directions, sampling) for sampling in model.samplings])
    kept, faces = np.unique(whole.faces[anatomy[whole.faces].any(axis=1)], return_inverse=True)
    mesh = Surface(whole.points[kept], faces.reshape(-1, 3))
    layers, harmonics = atoms.atoms.shape[:2]
    flat = atoms.atoms.reshape(layers, harmonics, -1)
    basis = (real_harmonics(directions, degree_of(harmonics)) @ flat).reshape(
        -1, 3, len(atoms.variances)
    )

    coarse = cKDTree(directions).query(icosphere(_PROBES).points)[1]
    probes = np.flatnonzero(np.isin(kept % _POINTS, coarse))
    shown = []
    for layer, sampling in enumerate(model.samplings):
        own = np.flatnonzero(kept[probes] // _POINTS == layer)
        tree = cKDTree(directions[kept[probes[own]] % _POINTS])
        distances, nearest = tree.query(sampling.transform.directions[: sampling.vertices], 3)
        shares = 1 / (distances + 1e-9)
        shown.append((own[nearest], shares / shares.sum(axis=1, keepdims=True)))
    return ShapePrior(
        atoms=atoms,
        mesh=MeshMatcher.of(mesh),
        basis=basis[kept].astype(np.float32),
        size=centroid_size(atoms.mean),
        area=float(mesh.face_areas().sum()),
        probes=probes,
        shown=tuple(shown),
    )


def _is_anatomy(directions: Array, sampling: Sampling) -> Array:
    return np.asarray(
        cKDTree(sampling.transform.directions).query(directions)[1] < sampling.vertices
    )
