"""Points taken from a known surface, as a probe, a camera or a few slices would give them."""

import numpy as np

from SRDSLib.core.similarity import umeyama
from SRDSLib.geometry.distance import SurfaceLocator, two_way

FRONT = np.array([0.0, -1.0, 0.0])


def half(surface, direction):
    """The faces on one side of the plane through the centre."""
    return (surface.face_centres() - surface.centre()) @ direction > 0


def facing(surface, direction):
    """The faces whose normals point that way."""
    return surface.face_normals() @ direction > 0


def probe(surface, count, rng, faces=True, noise=0.0):
    """Points spread at random over some faces, with normal errors on each axis."""
    areas = surface.face_areas() * faces
    corners = surface.points[surface.faces[rng.choice(len(areas), count, p=areas / areas.sum())]]
    points = np.einsum("pc,pca->pa", rng.dirichlet([1, 1, 1], count), corners)
    return points + rng.normal(0, noise, points.shape)


def contours(surface, axis, count):
    """Where the edges cross evenly spaced planes."""
    low, high = surface.points[:, axis].min(), surface.points[:, axis].max()
    first, second = (surface.points[surface.faces[:, corner]] for corner in (0, 1))
    found = []
    for level in np.linspace(low, high, count + 2)[1:-1]:
        a, b = first[:, axis] - level, second[:, axis] - level
        cut = a * b < 0
        found.append(first[cut] + (second - first)[cut] * (a[cut] / (a - b)[cut])[:, None])
    return np.concatenate(found)


def with_outliers(points, surface, count, rng):
    """The points, and then outliers anywhere in a box three radii wide."""
    return np.vstack(
        [points, surface.centre() + rng.uniform(-1.5, 1.5, (count, 3)) * surface.size()]
    )


def score(recovered, truths):
    """The mean two-way error in mm, and the share of vertices within their stated bound."""
    errors = [two_way(*pair) for pair in zip(recovered.surfaces, truths, strict=True)]
    within = np.concatenate([e.forward for e in errors]) <= np.concatenate(recovered.uncertainty)
    return np.mean([error.mean for error in errors]), within.mean()


def hidden_error(surface, truth):
    """The mean distance to the truth from the vertices behind the centre."""
    behind = (surface.points - truth.centre()) @ FRONT < 0
    return SurfaceLocator(truth).closest(surface.points[behind]).distances.mean()


def rigid_icp(surface, points, rounds=50):
    """The pose that moves the surface onto the points by ICP, from where it lies."""
    locator, moved = SurfaceLocator(surface), points
    for _ in range(rounds):
        pose = umeyama(locator.closest(moved).points, points, scaling=False)
        moved = pose.inverse()(points)
    return pose


def rigidly_placed(surface, points):
    return surface.transformed(rigid_icp(surface, points).matrix)
