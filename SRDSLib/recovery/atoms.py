"""A few hundred smooth deformations that carry the covariance of a model's shapes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, degree_of, place, real_harmonics
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.model.model import Model
from SRDSLib.recovery.covariance import Places, learn_covariance
from SRDSLib.registration.procrustes import shape_size

_POINTS = 1002
_DEGREE = 20
_LANDMARKS = 700
_COUNT = 160
_MOST_CASES = 500
# Fine detail also slides along the surface, which the moves along the mean's normals do not show.
_SLIPPING = 2.5
_STILL_SHARE = 0.1  # of the surface
_STILL = 0.8  # of the usual deformation


@dataclass(frozen=True, eq=False)
class Atoms:
    """Shapes at their true size: `mean` + `coefficients` @ weights that are standard normal.

    `variances` are the atoms' mean squares along the normal in mm^2, and `leftover` is what none
    spans. Nine errors in ten are within `bound` standard deviations.

    A cohort is `steady` if a part of it stays put while the rest deforms, as one patient's organ
    does on its bed. Its shapes keep their poses, as aligning would spread each dent over the whole.
    """

    mean: Array
    coefficients: Array
    variances: Array
    leftover: float
    bound: float
    steady: bool

    def __len__(self) -> int:
        return len(self.variances)

    def shape(self, weights: Array) -> Array:
        """Coefficients (layers, harmonics, 3)."""
        shape = self.mean.copy()
        shape[:, : self.coefficients.shape[1]] += self.coefficients @ weights
        return shape


def learn_atoms(model: Model) -> Atoms:
    """Atoms in the order of how far they move the surface along its normal."""
    cases = slice(None, None, -(-len(model.shapes) // _MOST_CASES))
    shapes, steady = _training_shapes(model, cases)
    mean = shapes.mean(axis=0)
    size = shape_size(mean)
    places = _places(shapes / size)
    chosen = farthest_points(places.points, _LANDMARKS)
    landmarks = places[chosen]
    covariance = learn_covariance(landmarks, model.subjects[cases], steady=steady)
    between = covariance.between(places, landmarks) * size**2
    among = np.einsum("pa,paq->pq", landmarks.normals, between[chosen])
    values, vectors = eigh(among, subset_by_index=[len(among) - _COUNT, len(among) - 1])
    values, vectors = values[::-1], vectors[:, ::-1]
    fields = between.reshape(-1, len(among)) @ (vectors / np.sqrt(values))

    harmonics = real_harmonics(icosphere(_POINTS).points, min(model.degree, _DEGREE))
    analysis = np.linalg.solve(harmonics.T @ harmonics, harmonics.T)
    coefficients = analysis @ fields.reshape(len(mean), _POINTS, -1)
    leftover = (np.trace(among) - values.sum()) / len(among) + covariance.roughness * size**2
    return Atoms(
        mean=mean,
        coefficients=coefficients.reshape(len(mean), -1, 3, _COUNT),
        variances=values / len(among),
        leftover=float(_SLIPPING * leftover),
        bound=covariance.bound,
        steady=steady,
    )


def joined_layers(shape: Array, points: int) -> Surface:
    """One mesh of all layers (layers, harmonics, 3), each on an icosphere of this many points."""
    layers = icosphere_transform(points, degree_of(shape.shape[1])).synthesise(shape)
    faces = icosphere(points).faces + points * np.arange(len(shape))[:, None, None]
    return Surface(layers.reshape(-1, 3), faces.reshape(-1, 3))


def farthest_points(points: Array, count: int) -> Array:
    """Indices of points that are evenly spread, however many of the first are taken."""
    chosen = np.empty(min(count, len(points)), np.int64)
    gaps = 1e9 + lengths(points - points.mean(axis=0))
    for turn in range(len(chosen)):
        chosen[turn] = gaps.argmax()
        np.minimum(gaps, lengths(points - points[chosen[turn]]), out=gaps)
    return chosen


def _training_shapes(model: Model, cases: slice) -> tuple[Array, bool]:
    shapes, back = model.shapes[cases], model.frame.pose.inverse()
    aligned = shapes * model.scales[cases, None, None, None]
    poses = [back @ Similarity.from_matrix(matrix) for matrix in model.poses[cases]]
    lying = np.array([place(*case) for case in zip(shapes, poses, strict=True)])
    moved, deformed = (_places(s).outward.std(axis=0) for s in (lying, aligned))
    steady = bool(np.quantile(moved, _STILL_SHARE) < _STILL * deformed.mean())
    return (lying if steady else aligned), steady


def _places(shapes: Array) -> Places:
    degree = min(degree_of(shapes.shape[2]), _DEGREE)
    shapes = at_degree(shapes, degree)
    mean = shapes.mean(axis=0)
    surface = joined_layers(mean, _POINTS)
    moves = real_harmonics(icosphere(_POINTS).points, degree) @ (shapes - mean)
    return Places(surface.points, surface.vertex_normals(), moves.reshape(len(shapes), -1, 3))
