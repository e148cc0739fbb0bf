import numpy as np
import pytest
from scipy import special

from SRDSLib.core.surface import unit
from SRDSLib.harmonics.basis import real_harmonics


def scipy_harmonic(degree, order, polar, azimuth):
    if hasattr(special, "sph_harm_y"):
        return special.sph_harm_y(degree, order, polar, azimuth)
    return special.sph_harm(order, degree, azimuth, polar)


@pytest.mark.parametrize("degree", [0, 1, 2, 7, 20, 80])
def test_agrees_with_scipy(degree, rng):
    directions = np.vstack([unit(rng.normal(size=(50, 3))), [[0, 0, 1], [0, 0, -1]]])
    polar, azimuth = np.arccos(directions[:, 2]), np.arctan2(directions[:, 1], directions[:, 0])
    basis = real_harmonics(directions, degree)
    for order in range(-degree, degree + 1):
        value = scipy_harmonic(degree, abs(order), polar, azimuth) * (-1) ** abs(order)
        expected = (value.imag if order < 0 else value.real) * np.sqrt((8 if order else 4) * np.pi)
        np.testing.assert_allclose(basis[:, degree**2 + degree + order], expected, atol=1e-9)
