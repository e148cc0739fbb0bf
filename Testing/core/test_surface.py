import numpy as np
import pytest
from solids import ball, box

from SRDSLib.core.surface import lengths


def test_measures_of_a_box():
    surface = box([10, 20, 30], [11, 22, 33])
    assert surface.volume() == pytest.approx(6)
    assert surface.face_areas().sum() == surface.vertex_areas().sum() == pytest.approx(22)
    np.testing.assert_allclose(surface.centre(), [10.5, 21, 31.5])
    assert surface.transformed(np.diag([-2, 1, 1, 1])).volume() == pytest.approx(12)


def test_measures_of_a_ball():
    surface = ball(5, (1, 2, 3), points=4002)
    assert surface.size() == pytest.approx(5, rel=1e-3)
    assert lengths(surface.vertex_normals() - (surface.points - [1, 2, 3]) / 5).max() < 0.01
