import pickle
import tracemalloc

import numpy as np
import pytest

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import lengths, unit
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import harmonic_count, harmonic_degrees, real_harmonics
from SRDSLib.harmonics.transform import HarmonicTransform, icosphere_transform
from SRDSLib.io.meshes import read_mesh


def uneven(points):
    return unit(icosphere(points).points + np.array([0.1, 0.2, -0.15]))


def with_a_gap(points, height):
    return uneven(points)[uneven(points)[:, 2] < height]


CASES = {
    "degree 0": (icosphere(12).points, 0),
    "degree 1": (icosphere(12).points, 1),
    "odd icosphere": (icosphere(492).points, 13),
    "default": (icosphere(4002).points, 20),
    "narrow bands": (icosphere(36_002).points[::3], 18),
    "uneven": (uneven(2562), 20),
    "one short of symmetric": (icosphere(642).points[1:], 8),
    "repeated": (np.vstack([icosphere(162).points] * 2), 5),
    "nearly symmetric": (unit(icosphere(642).points + 1e-8), 8),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_dense_least_squares(name, rng):
    directions, degree = CASES[name]
    basis, transform = real_harmonics(directions, degree), HarmonicTransform(directions, degree)
    values = rng.normal(size=(len(directions), 7)) + 100
    expected = np.linalg.lstsq(basis, values, rcond=None)[0]
    np.testing.assert_allclose(transform.analyse(values), expected, atol=1e-10)
    np.testing.assert_allclose(transform.synthesise(expected), basis @ expected, atol=1e-10)
    np.testing.assert_allclose(transform.adjoint(values), basis.T @ values, atol=1e-7)
    assert not transform.damped


@pytest.mark.parametrize(
    ("directions", "degree"), [(icosphere(36_002).points, 50), (uneven(10_242), 46)]
)
def test_large_fits_leave_a_residual_that_no_harmonic_sees(directions, degree, rng):
    transform = HarmonicTransform(directions, degree)
    values = rng.normal(size=(len(directions), 3)) * [1, 1e-6, 0]
    coefficients = transform.analyse(values)
    gradient = np.zeros_like(coefficients)
    for part in np.array_split(np.arange(len(directions)), 40):
        basis = real_harmonics(directions[part], degree)
        fitted = basis @ coefficients
        gradient += basis.T @ (fitted - values[part]) / len(directions)
    assert (np.abs(gradient) <= [1e-12, 1e-18, 0]).all()
    np.testing.assert_allclose(transform.synthesise(coefficients)[part], fitted, atol=1e-11)
    np.testing.assert_allclose(transform.analyse(values[:, 0]), coefficients[:, 0], atol=1e-13)


def test_cortex_at_degree_80_in_little_memory(data, rng):
    sphere, cortex = (read_mesh(data / "cortex" / name) for name in ("sphere.vtp", "white.vtp"))
    directions, planted = unit(sphere.points), rng.normal(size=(harmonic_count(80), 3))
    tracemalloc.start()
    transform = HarmonicTransform(directions, 80)
    values = transform.synthesise(planted)
    found, fit = transform.analyse(np.stack([values, cortex.points]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    expected = real_harmonics(directions[::100], 80) @ planted
    np.testing.assert_allclose(values[::100], expected, atol=1e-9)
    np.testing.assert_allclose(found, planted, atol=1e-9)
    assert lengths(transform.synthesise(fit) - cortex.points).mean() < 0.2


@pytest.mark.parametrize("points", [4002, 9002])
def test_single_precision_and_whole_numbers(rng, points):
    transform = icosphere_transform(points, 20)
    coefficients = rng.integers(-9, 9, (2, 441, 3))
    values = real_harmonics(transform.directions, 20) @ coefficients
    np.testing.assert_allclose(transform.synthesise(coefficients), values, atol=1e-10)
    single = transform.synthesise(coefficients.astype(np.float32))
    assert single.dtype == transform.adjoint(single).dtype == np.float32
    np.testing.assert_allclose(single, values, atol=1e-3)
    np.testing.assert_allclose(transform.adjoint(single), transform.adjoint(values), atol=1)
    np.testing.assert_allclose(transform.analyse(single), coefficients, atol=1e-4)


@pytest.mark.parametrize(
    ("directions", "degree"),
    [
        (with_a_gap(4002, 0.9), 20),
        (with_a_gap(4002, 0.3), 20),
        (with_a_gap(12_252, 0.95), 43),
        (icosphere(1002).points, 30),
    ],
)
def test_gaps_are_bridged_smoothly(directions, degree, rng):
    def shape(at):
        return at * [30, 20, 10] + 5 * at[:, [1, 2, 0]] ** 2 + 200

    transform = HarmonicTransform(directions, degree)
    coefficients = transform.analyse(shape(directions) + rng.normal(0, 0.1, directions.shape))
    assert transform.damped
    assert lengths(transform.synthesise(coefficients) - shape(directions)).mean() < 0.2
    assert np.linalg.norm(coefficients[harmonic_degrees(degree) > 2]) < 5


def test_gaps_at_a_very_high_degree_are_refused():
    directions = with_a_gap(16_002, 0.95)
    with pytest.raises(SRDSError, match="too wide for degree 64"):
        HarmonicTransform(directions, 64).analyse(directions)


def test_too_few_points():
    with pytest.raises(SRDSError, match="too few for degree 20"):
        icosphere_transform(362, 20)


def test_pickles_without_its_tables():
    transform = HarmonicTransform(uneven(2562), 20)
    coefficients, packed = transform.analyse(transform.directions), pickle.dumps(transform)
    assert len(packed) < 2 * transform.directions.nbytes
    np.testing.assert_array_equal(pickle.loads(packed).analyse(transform.directions), coefficients)
