import numpy as np
import pytest
from scipy.spatial import KDTree
from SRDSLib.correspondence.cloud import Cloud
from SRDSLib.correspondence.grid import grid
from SRDSLib.correspondence.pairing import Pairing

from SRDSLib.core.surface import lengths, unit
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.transform import icosphere_transform

RADII = np.array([0.5, 1.4, 0.8])


def scattered(rng, count, shift):
    directions = unit(rng.normal(size=(count, 3)))
    areas = np.full(count, 9 / count)
    return Cloud.of((directions * RADII + shift).T, (directions / RADII).T, areas)


@pytest.mark.parametrize("counts", [(252, 150), (1002, 700), (4002, 2300), (9002, 40)])
@pytest.mark.parametrize("shift", [0, 0.2, -4])
def test_partners_are_the_nearest_however_far(rng, counts, shift):
    model, target = scattered(rng, counts[0], shift), scattered(rng, counts[1], 0)
    forward, backward = Pairing(target, 0.1).nearest(model)
    ours, theirs = (np.vstack([c.points, 0.1 * c.normals]).T for c in (model, target))
    for queries, points, found in ((ours, theirs, forward), (theirs, ours, backward)):
        least = KDTree(points).query(queries)[0]
        np.testing.assert_allclose(lengths(queries - points[found]), least, atol=1e-4)


def test_a_grid_gives_the_normals_of_an_ellipsoid():
    directions = icosphere(1002).points
    cloud = grid(1002, 12).cloud(icosphere_transform(1002, 12).analyse(directions * RADII))
    assert lengths(cloud.normals.T - unit(directions / RADII)).max() < np.radians(2)
