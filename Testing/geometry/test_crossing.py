import numpy as np
import pytest
from solids import ball, below, hull, revolved, torus

from SRDSLib.geometry.distance import crossing_depth


@pytest.mark.parametrize(
    ("radius", "offset", "depth"),
    [(5, 0, 0), (5, 4.9, 0), (5, 6, 1), (5, 13, 2), (5, 15.1, 0), (10, 0.3, 0.3)],
)
def test_balls(radius, offset, depth):
    a, b = ball(10, points=2562), ball(radius, (0, 0, -offset), points=1002)
    assert crossing_depth(a, b) == crossing_depth(b, a) == pytest.approx(depth, abs=0.04)


@pytest.mark.parametrize(("offset", "depth"), [(0, 0), (-1.9, 0), (-3, 1)])
def test_cup_in_a_cup_and_over_its_rim(offset, depth):
    inner, outer = below(ball(8, (0, 0, offset), 2562), 5), below(ball(10, points=2562), 0)
    assert crossing_depth(inner, outer) == pytest.approx(depth, abs=0.04)


def test_a_rivet_through_a_hole_is_on_both_sides_and_does_not_cross():
    washer = revolved(np.linspace(3, 9, 7), np.zeros(7), closed=False)
    rivet = revolved(
        np.array([7, 5, 1, 1, 1, 5, 7]), np.array([-2] * 3 + [0] + [2] * 3), closed=False
    )
    assert crossing_depth(washer, rivet) == 0


def test_a_ball_in_the_hole_of_a_torus():
    assert crossing_depth(torus(), ball(5.9)) == 0
    assert crossing_depth(torus(), ball(6.5, points=2562)) == pytest.approx(0.5, abs=0.04)


def test_the_sides_of_a_sharp_point_are_told_apart():
    spike = hull([[0, 0, 9], [1, 0, 0], [-1, 0.3, 0], [-1, -0.3, 0]])
    assert crossing_depth(spike, ball(0.9, (0, 0, 10))) == 0
    assert crossing_depth(spike, ball(12)) == 0


def test_walls_that_coincide_only_touch():
    assert crossing_depth(torus(), below(torus(), 1)) < 1e-12
