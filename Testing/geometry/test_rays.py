import numpy as np
import pytest
from solids import ball, below, box, hull, joined, torus

from SRDSLib.core.surface import Surface, lengths, unit
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.rays import cast_rays


def brute_force(surface, origin, directions):
    """A ray meets a triangle if it is a positive mix of the directions to its corners."""
    mixes = directions @ np.linalg.inv(surface.points[surface.faces] - origin)
    met = (mixes > 0).all(axis=2)
    return met.sum(axis=0), np.fmax.reduce(np.where(met, 1 / mixes.sum(axis=2), np.nan))


@pytest.mark.parametrize("origin", [(0.1, 0.2, 0.3), (10, 0.4, 1), (13.9, 0.1, 0), (3, 40, 9)])
@pytest.mark.parametrize(
    "surface",
    [torus(), below(torus(), 1), joined(ball(2, (10, 0, 0)), box([-99, -14, -1], [14, 99, 2]))],
    ids=["torus", "open", "uneven"],
)
def test_agrees_with_brute_force(surface, origin, rng):
    directions = unit(rng.normal(size=(1000, 3)))
    counts, farthest = brute_force(surface, origin, directions)
    hits = cast_rays(surface, np.array(origin), directions * 3)
    assert counts.any()
    np.testing.assert_array_equal(hits.counts, counts)
    np.testing.assert_allclose(hits.points, origin + farthest[:, None] * directions, atol=1e-9)


@pytest.mark.parametrize("origin", [(0, 0, 0), (0.1, -0.2, 0.3)])
@pytest.mark.parametrize("shape", ["ball", "box", "octahedron", "long", "fine"])
def test_rays_through_vertices_and_edges_count_once(shape, origin, rng):
    surface = {
        "ball": lambda: ball(7),
        "box": lambda: box([-1, -1, -1], [1, 1, 1]),
        "octahedron": lambda: hull(np.vstack([np.eye(3), -np.eye(3)])),
        "long": lambda: hull(unit(rng.normal(size=(300, 3))) * [1, 2, 200]),
        "fine": lambda: ball(7, points=16_002),
    }[shape]()
    corners = surface.points[surface.faces]
    on_edges = ((corners + np.roll(corners, 1, axis=1)) / 2).reshape(-1, 3)
    targets = np.vstack([surface.points, on_edges])
    hits = cast_rays(surface, np.array(origin), targets - origin)
    assert (hits.counts == 1).all()
    np.testing.assert_allclose(hits.points, targets, atol=1e-9)


def test_rays_that_graze_keep_their_parity():
    surface = torus()
    for origin, parity in (([0, 0, 0], 0), ([10, 0, 0], 1), ([0, 0, 4], 0)):
        hits = cast_rays(surface, np.array(origin), surface.points - origin)
        assert (hits.counts % 2 == parity).all()


def test_nested_walls_and_collapsed_triangles():
    walls = joined(ball(1), ball(3))
    faces = np.vstack([walls.faces, walls.faces[:, [0, 1, 1]], walls.faces[:, [0, 0, 0]]])
    hits = cast_rays(Surface(walls.points, faces), np.zeros(3), icosphere(642).points)
    assert (hits.counts == 2).all()
    np.testing.assert_allclose(lengths(hits.points), 3)


def test_misses():
    hits = cast_rays(ball(1, (5, 0, 0)), np.zeros(3), np.array([[-1, 0, 0], [0, 0, 0], [1, 0, 0]]))
    assert hits.counts.tolist() == [0, 0, 2]
    assert np.isnan(hits.points[:2]).all()
