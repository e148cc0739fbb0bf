"""A spoon that varies in exactly two modes, as in the minimal deformations paper."""

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib import Case, Runner, Settings, Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.statistics.shape_space import vertices
from SRDSLib.workflows.train import fit_cohort

DEVIATIONS = np.array([2.0, 1.2])  # mm, root mean square: the handle's bend and the bowl's width
OPTIONS = {"method": "given", "degree": 10}


def spoon():
    """The mean, 100 mm long, and its two modes (2, points, 3): of 1 mm, and free of similarity."""
    sphere = icosphere(642)
    along, across, up = sphere.points.T
    bowl = 1 / (1 + np.exp(-8 * (along - 0.2)))
    dip = 6 * bowl * (1 - along**2 - across**2) * along
    points = np.column_stack([50 * along, (6 + 16 * bowl) * across, 4 * up - dip + 3 * along**2])
    bend = np.outer((1 - bowl) * along**2, [0, 0, 1])
    width = np.outer(bowl * across, [0, 1, 0])
    columns = np.column_stack([similarity_directions(points), bend.ravel(), width.ravel()])
    modes = np.linalg.qr(columns)[0][:, 7:].T.reshape(2, -1, 3) * np.sqrt(len(points))
    return Surface(points, sphere.faces), modes


def similarity_directions(points):
    """Orthonormal columns (3 * points, 7): small shifts, turns and changes of size."""
    centred = points - points.mean(axis=0)
    moves = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    moves += [np.cross(axis, centred) for axis in np.eye(3)] + [centred]
    return np.linalg.qr(np.reshape(moves, (7, -1)).T)[0]


def spoon_case(name, weights, *, turn=(0, 0, 0), shift=(0, 0, 0), scale=1.0, **details):
    """The spoon at `weights` mm along its modes, then moved."""
    mean, modes = spoon()
    points = scale * Rotation.from_rotvec(turn).apply(mean.points + np.tensordot(weights, modes, 1))
    return Case(name, {"surface": Surface(points + shift, mean.faces)}, **details)


def posed_spoons(count, rng):
    """Spoons under random similarities, and their true weights."""
    weights = rng.normal(0, DEVIATIONS, (count, 2))
    cases = [
        spoon_case(
            f"spoon_{index:03}",
            weight,
            turn=rng.normal(0, 0.1, 3),
            shift=rng.normal(0, 3, 3),
            scale=np.exp(rng.normal(0, 0.08)),
        )
        for index, weight in enumerate(weights)
    ]
    return cases, weights


def shifted_spoons(count, rng):
    """Spoons with one mode of similarity, a shift, which is larger than both modes of shape."""
    return [
        spoon_case(f"spoon_{index:03}", rng.normal(0, DEVIATIONS), shift=(0, rng.normal(0, 3), 0))
        for index in range(count)
    ]


def fitted(cases, **options):
    return fit_cohort(cases, Settings(**OPTIONS | options), Runner())


def similarity_shares(found, count=3):
    """The share of each of the first modes that a similarity accounts for; 0 past the last."""
    samplings = found.samplings
    directions = similarity_directions(vertices(samplings, found.mean))
    moves = np.array([vertices(samplings, mode).ravel() for mode in found.modes[:count]])
    shares = np.sum((moves @ directions) ** 2, axis=1) / np.sum(moves**2, axis=1)
    # A mode that only rounding made has no direction worth the name.
    shares[found.deviations[:count] < 0.05 * found.deviations[0]] = 0
    return np.pad(shares, (0, count - len(shares)))
