import numpy as np
import pytest

from SRDSLib.core.errors import SRDSError
from SRDSLib.geometry.icosphere import icosphere


@pytest.mark.parametrize("points", [12, 42, 92, 1002, 4002])
def test_is_a_closed_outward_sphere(points):
    sphere = icosphere(points)
    assert sphere.points.shape == (points, 3)
    assert len(sphere.faces) == 2 * points - 4
    np.testing.assert_allclose(np.linalg.norm(sphere.points, axis=1), 1)
    assert (np.sum(sphere.face_normals() * sphere.face_centres(), axis=1) > 0).all()
    edges = {(f[i], f[i - 1]) for f in sphere.faces.tolist() for i in range(3)}
    assert edges == {(b, a) for a, b in edges}


def test_measures_match_the_unit_sphere():
    sphere = icosphere(4002)
    assert sphere.volume() == pytest.approx(4 * np.pi / 3, rel=3e-3)
    assert sphere.vertex_areas().sum() == pytest.approx(4 * np.pi, rel=2e-3)
    assert sphere.size() == pytest.approx(1, rel=2e-3)
    np.testing.assert_allclose(sphere.vertex_normals(), sphere.points, atol=0.01)
    assert sphere.face_areas().max() < 1.3 * sphere.face_areas().min()


def test_other_sizes_are_refused():
    with pytest.raises(SRDSError, match="4000 is not"):
        icosphere(4000)
