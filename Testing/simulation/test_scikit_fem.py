"""A deep press on a bent block, against Taylor-Hood tetrahedra and Newton's method."""

import numpy as np
import pytest
from scipy.sparse import bmat
from scipy.sparse.linalg import splu

from SRDSLib.core.surface import Surface, lengths
from SRDSLib.elasticity.collisions import StrainGauge
from SRDSLib.elasticity.equilibrium import Loading
from SRDSLib.elasticity.grid import CellGrid
from SRDSLib.elasticity.solid import Solid

skfem = pytest.importorskip("skfem")
helpers = pytest.importorskip("skfem.helpers")

POISSON, LAME = 0.49, 49.0
POINTWISE = 5.0  # the part of lambda that the pressure field does not carry
FORCE = np.array([100.0, 60.0, -1200.0])


def hold(x):
    return 0.5 * np.exp(-((x[0] + 4) ** 2 + x[1] ** 2 + 3 * (x[2] + 14) ** 2) / 22**2)


def pad(x):
    return np.exp(-((x[0] - 2) ** 2 + (x[1] - 3) ** 2 + 2 * (x[2] - 15) ** 2) / 14**2)


def bent_block():
    block = skfem.MeshTet.init_tensor(*(np.linspace(-1, 1, n) for n in (9, 6, 5)))
    x, y, z = block.p
    points = [30 * x, 19 * y * (1 + 0.2 * x) + 4 * x**2, 14 * z * (1 - 0.2 * y**2) + 3 * x * y]
    mesh = skfem.MeshTet(np.array(points), block.t)
    vertices, faces = np.unique(mesh.facets[:, mesh.boundary_facets()].T, return_inverse=True)
    faces = faces.reshape(-1, 3)
    outward = np.linalg.det(block.p.T[vertices][faces]) > 0
    faces = np.where(outward[:, None], faces, faces[:, ::-1])
    return mesh, vertices, Surface(mesh.p.T[vertices], faces)


@pytest.fixture(scope="module")
def reference():
    """The surface, and its vertices' and the pad's displacements: linear, then at large strain."""
    mesh, vertices, surface = bent_block()
    element = skfem.ElementVector(skfem.ElementTetP2())
    basis = skfem.Basis(mesh, element, intorder=4)
    pressures = basis.with_element(skfem.ElementTetP1())
    boundary = skfem.FacetBasis(mesh, element, intorder=6)
    dot, ddot, transpose = helpers.dot, helpers.ddot, helpers.transpose

    springs = skfem.BilinearForm(lambda u, v, w: hold(w.x) * dot(u, v)).assemble(boundary)
    means = np.array(
        [skfem.LinearForm(lambda v, w, i=i: pad(w.x) * v[i]).assemble(boundary) for i in range(3)]
    )
    means /= means[0].sum()
    mass = skfem.BilinearForm(lambda p, q, w: p * q / (LAME - POINTWISE)).assemble(pressures)

    @skfem.BilinearForm
    def tangent(u, v, w):
        a, b = (helpers.mul(field.grad, transpose(w.G)) for field in (u, v))
        volumetric = (w.p + POINTWISE * w.J) * w.J * helpers.trace(a) * helpers.trace(b)
        return ddot(u.grad, v.grad) + volumetric - (w.p * w.J - 1) * ddot(a, transpose(b))

    coupling = skfem.BilinearForm(lambda u, q, w: q * w.J * ddot(w.G, u.grad))
    forces = skfem.LinearForm(lambda v, w: ddot(w.F + (w.p * w.J - 1) * w.G, v.grad))
    swelling = skfem.LinearForm(lambda q, w: q * (w.J - 1))

    u, p, iterates = basis.zeros(), pressures.zeros(), []
    for share in (0.5, 0.8, 1, 1, 1, 1, 1):
        F = basis.interpolate(u).grad + np.eye(3)[..., None, None]
        state = {"F": F, "G": transpose(helpers.inv(F)), "J": helpers.det(F)}
        state["p"] = pressures.interpolate(p) + POINTWISE * (state["J"] - 1)
        link = coupling.assemble(basis, pressures, **state)
        matrix = bmat([[tangent.assemble(basis, **state) + springs, link.T], [link, -mass]])
        residual = np.r_[
            forces.assemble(basis, **state) + springs @ u - share * FORCE @ means,
            swelling.assemble(pressures, **state) - mass @ p,
        ]
        step = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(-residual)
        u, p = u + step[: basis.N], p + step[basis.N :]
        iterates.append((u[basis.nodal_dofs].T[vertices], means @ u))
        if np.abs(step[: basis.N]).max() < 0.05:
            return surface, iterates[0], iterates[-1]
    pytest.fail("the reference did not converge")


def test_small_and_large_strain_agree_with_scikit_fem(reference):
    surface, (small, small_pad), (large, large_pad) = reference
    grid = CellGrid([surface], 1000)
    places, areas = grid.to_world(grid.samples.points).T, grid.samples.areas
    solid = Solid(grid, POISSON, springs=hold(places) * grid.spacing * areas)
    gauge = StrainGauge(solid)
    weights = pad(places) * areas
    loading = Loading(solid, (weights / weights.sum())[None] @ gauge.at_samples)

    def error(solution, truth):
        moves = grid.interpolation(grid.layers[0].points) @ solution @ grid.axes * grid.spacing
        return lengths(moves - truth).max() / lengths(truth).max()

    linear, guess = (loading.linear(grid.axes @ m / grid.spacing) for m in (small_pad, large_pad))
    solution = loading.relax(guess)
    assert error(linear, small) < 0.02
    assert error(solution, large) < 0.04
    assert gauge.strain(solution) > 0.5
    assert error(guess, large) > 0.08

    # The pad's travel was given, so the force that it takes is a separate check of stiffness.
    reaction = solid.energy_and_forces(solution)[1].sum(axis=0) @ grid.axes * grid.spacing**2
    assert lengths(reaction - FORCE) < 0.03 * lengths(FORCE)
