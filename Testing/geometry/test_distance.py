import pickle
import tracemalloc

import numpy as np
import pytest
from solids import ball, below, box, hull, joined, torus

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface, lengths, unit
from SRDSLib.geometry.distance import SurfaceLocator, two_way


def to_triangles(point, corners):
    """The least of the distances to three sides and, if the point is over it, to the plane."""
    sides, offsets = np.roll(corners, -1, axis=1) - corners, point - corners
    shares = (offsets * sides).sum(axis=2) / np.maximum((sides**2).sum(axis=2), 1e-300)
    to_sides = lengths(offsets - shares.clip(0, 1)[..., None] * sides).min(axis=1)
    # A sliver's normal is mostly rounding unless its sides are first made perpendicular.
    along = unit(sides[:, 0])
    height = sides[:, 1] - along * (along * sides[:, 1]).sum(axis=1, keepdims=True)
    normals = np.cross(sides[:, 0], height)
    over = ((np.cross(sides, offsets) * normals[:, None]).sum(axis=2) > 0).all(axis=1)
    over &= lengths(normals) > 1e-12 * lengths(sides).max(axis=1) ** 2
    return np.where(over, np.abs((offsets[:, 0] * unit(normals)).sum(axis=1)), to_sides)


def soup(corners):
    return Surface(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))


def slivers(rng):
    ends = rng.normal(size=(300, 2, 3))
    thirds = ends[:, 0] + rng.uniform(-1, 2, (300, 1)) * (ends[:, 1] - ends[:, 0])
    thirds += rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-18, -1, (300, 1))
    return soup(np.concatenate([ends, thirds[:, None]], axis=1))


SURFACES = {
    "torus": lambda rng: torus(),
    "open": lambda rng: below(ball(20), 3),
    "one triangle": lambda rng: soup(rng.normal(size=(1, 3, 3))),
    "nine triangles": lambda rng: soup(rng.normal(size=(9, 3, 3))),
    "one point": lambda rng: soup(np.ones((70, 3, 3))),
    "collapsed": lambda rng: Surface(rng.normal(size=(9, 3)), rng.integers(0, 4, (40, 3))),
    "on a lattice": lambda rng: soup(rng.integers(0, 3, (30, 3, 3)).astype(float)),
    "flat": lambda rng: soup(rng.normal(size=(65, 3, 3)) * [1, 1, 0]),
    "slivers": slivers,
    "long": lambda rng: hull(unit(rng.normal(size=(400, 3))) * [1, 2, 300]),
    "uneven": lambda rng: joined(ball(0.01, (500, 0, 0)), box([-500] * 3, [500] * 3)),
    "far from the origin": lambda rng: ball(1, (1e6, -2e6, 0)),
    "single precision": lambda rng: Surface(
        torus().points.astype(np.float32), torus().faces.astype(np.int32)
    ),
}


@pytest.mark.parametrize("name", SURFACES)
def test_agrees_with_brute_force(name, rng):
    surface = SURFACES[name](rng)
    corners = surface.points[surface.faces].astype(float)
    on = np.einsum("nc,nci->ni", rng.dirichlet([0.3] * 3, 240), rng.choice(corners, 240))
    spreads = np.repeat([0, 1e-6, 1e-2, 0.3, 1, 10, 1e3, 1e7], 30)[:, None]
    points = np.vstack([on + spreads * rng.normal(size=on.shape), corners[0], on.mean(axis=0)])
    found = SurfaceLocator(surface).closest(points)
    expected = [to_triangles(point, corners).min() for point in points]
    np.testing.assert_allclose(found.distances, expected, rtol=1e-12, atol=1e-9)
    np.testing.assert_allclose(lengths(found.points - points), expected, rtol=1e-12, atol=1e-8)
    assert to_triangles(found.points[:, None], corners[found.faces]).max() < 1e-7


def test_many_points_around_a_box(rng):
    points = rng.normal(size=(30_000, 3)) * 3
    past = np.abs(points) - [1, 2, 3]
    expected = lengths(past.clip(0)) - past.max(axis=1).clip(max=0)
    found = SurfaceLocator(box([-1, -2, -3], [1, 2, 3])).closest(points)
    np.testing.assert_allclose(found.distances, expected, atol=1e-12)


def test_memory_is_bounded_when_every_triangle_is_about_as_near(rng):
    locator, points = SurfaceLocator(ball(50, points=4002)), rng.normal(size=(1000, 3)) * 1e-3
    tracemalloc.start()
    distances = locator.closest(points).distances
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    np.testing.assert_allclose(distances, 50, atol=0.05)


def test_ties_do_not_depend_on_the_other_points(rng):
    locator = SurfaceLocator(ball())
    points = np.vstack([ball(2).points, ball(1).points, np.zeros((40, 3))])
    order = rng.permutation(len(points))[:400]
    together, apart = locator.closest(points), locator.closest(points[order])
    np.testing.assert_array_equal(together.faces[order], apart.faces)
    np.testing.assert_array_equal(together.points[order], apart.points)


@pytest.mark.parametrize("bound", [0, 0.2, 1.5, np.inf])
def test_beyond_gives_exactly_the_farther_points(bound, rng):
    locator = SurfaceLocator(torus())
    points = torus().points + rng.normal(size=torus().points.shape)
    everything, (far, found) = locator.closest(points), locator.beyond(points, bound)
    np.testing.assert_array_equal(far, np.flatnonzero(everything.distances > bound))
    np.testing.assert_array_equal(found.points, everything.points[far])
    np.testing.assert_array_equal(found.distances, everything.distances[far])


def test_two_way_between_boxes_after_pickling():
    truth = pickle.loads(pickle.dumps(SurfaceLocator(box([-1, -1, -1], [4, 5, 13]))))
    error = pickle.loads(pickle.dumps(two_way(box([0, 0, 0], [1, 1, 1]), truth)))
    backward = lengths(np.where(truth.surface.points > 0, truth.surface.points - 1, 1))
    np.testing.assert_allclose(np.sort(error.forward), [1] * 7 + [2])
    np.testing.assert_allclose(error.backward, backward)
    assert error.hausdorff == pytest.approx(13)
    assert error.p95 == pytest.approx(np.percentile(backward, 95))
    assert error.mean == pytest.approx((9 / 8 + backward.mean()) / 2)


def test_no_points():
    assert SurfaceLocator(ball()).closest(np.empty((0, 3))).points.shape == (0, 3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_wild_coordinates_cannot_pass_a_bound(bad):
    with pytest.raises(SRDSError, match="not numbers"):
        SurfaceLocator(ball()).beyond(np.array([[0, bad, 0]]), 1)
    with pytest.raises(SRDSError, match="not numbers"):
        SurfaceLocator(ball(1, (0, bad, 0)))


def test_no_triangles():
    with pytest.raises(SRDSError, match="no triangles"):
        SurfaceLocator(Surface(np.zeros((3, 3)), np.empty((0, 3), int)))
