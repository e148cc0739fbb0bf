"""The finite elements against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from SRDSLib.core.surface import Surface, lengths
from SRDSLib.elasticity.collisions import StrainGauge
from SRDSLib.elasticity.equilibrium import Loading
from SRDSLib.elasticity.grid import CellGrid
from SRDSLib.elasticity.solid import Solid, peak_strain
from SRDSLib.geometry.icosphere import icosphere


def thick_sphere_error(poisson, cells, inner=15.0, outer=30.0):
    """The larger of the two walls' RMS errors, as a share of Lame's solution for unit pressure."""
    sphere = icosphere(4002)
    grid = CellGrid([Surface(sphere.points * r, sphere.faces) for r in (inner, outer)], cells)
    samples = grid.samples
    solid = Solid(grid, poisson, springs=1e-4 * samples.areas)
    pressure = samples.normals * (samples.areas * (samples.layers == 0))[:, None]
    solution = solid.solve_at_rest(grid.interpolation(samples.points).T @ pressure)
    errors = []
    for radius, layer in zip((inner, outer), grid.layers, strict=True):
        swelling = (1 - 2 * poisson) / (2 + 2 * poisson) * radius
        exact = (swelling + outer**3 / (4 * radius**2)) * inner**3 / (outer**3 - inner**3)
        moves = grid.interpolation(layer.points) @ solution @ grid.axes * grid.spacing
        # Nothing holds the sphere, so its drift and spin are arbitrary.
        moves -= moves.mean(axis=0)
        moves -= np.cross(1.5 * np.cross(sphere.points, moves).mean(axis=0), sphere.points)
        errors.append(np.sqrt(np.mean(lengths(moves - exact * sphere.points) ** 2)) / exact)
    return max(errors)


def test_a_pressurised_thick_sphere_converges_to_the_closed_form_without_locking():
    coarse, default, fine = (thick_sphere_error(0.499, cells) for cells in (300, 1000, 3000))
    assert fine < 0.7 * default < 0.7**2 * coarse
    assert default < 0.025
    assert fine < 0.015


def test_a_block_stretched_and_turned_far_matches_the_closed_form():
    stretch, half = 1.65, np.array([24.0, 21.0, 18.0])
    corners = (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1) * half
    faces = ConvexHull(corners).simplices
    faces = np.where(np.linalg.det(corners[faces])[:, None] > 0, faces, faces[:, ::-1])
    grid = CellGrid([Surface(corners, faces)], 1000)
    solid = Solid(grid, 0.49, springs=1e-4 * grid.samples.areas)
    gauge = StrainGauge(solid)
    rest = grid.samples.points
    ends = np.array([sign * grid.samples.normals[:, 0] > 0.5 for sign in (1, -1)])
    ends = ends * grid.samples.areas * np.abs(grid.samples.normals[:, 0])
    ends /= ends.sum(axis=1, keepdims=True)
    middle = grid.from_world(np.zeros(3))
    turn = Rotation.from_euler("z", 25, degrees=True).as_matrix()

    lame = 49
    side = brentq(lambda s: s * s - 1 + lame * (stretch * s * s - 1) * stretch * s * s, 0.5, 2)
    exact = (rest - middle) @ (turn * [stretch, side, side] - np.eye(3)).T
    loading = Loading(solid, ends @ gauge.at_samples)
    linear = loading.linear(ends @ exact)
    solution = loading.relax(linear)

    def error(displacement):
        # The block is free to spin about the line between its ends, so compare along and from it.
        found, truth = (
            (rest - middle + moves) @ turn for moves in (gauge.at_samples @ displacement, exact)
        )
        misses = found[:, 0] - truth[:, 0], lengths(found[:, 1:]) - lengths(truth[:, 1:])
        return np.linalg.norm(misses) / np.linalg.norm(exact)

    assert error(solution) < 0.03
    assert error(linear) > 0.3


def test_peak_strain_is_the_largest_logarithm_of_a_principal_stretch(rng):
    for gradients in np.eye(3) + 0.15 * rng.normal(size=(20, 5, 3, 3)):
        exact = np.abs(np.log(np.linalg.svd(gradients, compute_uv=False))).max()
        assert peak_strain(gradients.transpose(1, 2, 0)) == pytest.approx(exact)
    assert peak_strain(np.diag([1.0, 1.0, -1.0])[..., None]) == np.inf
