"""How unlike the cohort a matched shape is, judged by which way each part of its surface faces.

The asymmetry of a nearly symmetric organ lies in flats and ridges, which move points little but
turn normals much. Places and ways in which the cohort's own normals vary count for less.
"""

from collections.abc import Sequence

import numpy as np

from SRDSLib.core.surface import Array
from SRDSLib.correspondence.cohort import superimposed
from SRDSLib.correspondence.grid import grid
from SRDSLib.correspondence.prior import MODE_DEGREE, Prior
from SRDSLib.correspondence.stages import TRIAL
from SRDSLib.harmonics.basis import at_degree

_FLOOR = 0.2  # the share of the mean variance that every place has at least
_NOISE = 0.02  # radians by which normals differ between scans of one shape
_UNEXPLAINED = 0.5  # the variance that no mode explains, as a share of a typical mode's


def unlikeness(priors: Sequence[Prior], shapes: Array) -> Array:
    """For shapes (k, layers, harmonics, 3), squared Mahalanobis distances up to one factor."""
    means = at_degree(np.array([prior.mean for prior in priors]), MODE_DEGREE)
    layers = superimposed(at_degree(shapes, MODE_DEGREE), means).swapaxes(0, 1)
    return np.asarray(np.mean(list(map(_of_layer, priors, layers)), axis=0))


def _of_layer(prior: Prior, shapes: Array) -> Array:
    mean = at_degree(prior.mean, MODE_DEGREE)
    modes = (_normals(mean + prior.modes) - _normals(mean - prior.modes)) / 2
    variances = np.sum(modes**2, axis=(0, 1))
    spreads = np.sqrt(variances + _FLOOR * variances.mean() + _NOISE**2)
    modes = (modes / spreads).reshape(len(modes), -1)
    offsets = ((_normals(shapes) - _normals(mean[None])) / spreads).reshape(len(shapes), -1)
    gram, along = modes @ modes.T, modes @ offsets.T
    gram += (_UNEXPLAINED * gram.diagonal().mean() + 1) * np.eye(len(gram))
    explained = np.sum(along * np.linalg.solve(gram, along), axis=0)
    return np.asarray(1 + np.sum(offsets**2, axis=1) - explained)


def _normals(shapes: Array) -> Array:
    mesh = grid(TRIAL.points, MODE_DEGREE)
    return np.array([mesh.cloud(shape).normals for shape in shapes], np.float64)
