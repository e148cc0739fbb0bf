"""Cubic cells that embed an organ, with quadratic B-splines: the finite cell method.

Nodes and Gauss points are both listed with the last axis running fastest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, lengths, unit
from SRDSLib.geometry.remesh import halved
from SRDSLib.geometry.voxelise import voxelise

NODE_OFFSETS = np.indices((3, 3, 3)).reshape(3, -1).T
GAUSS_ABSCISSAE = 0.5 + np.sqrt(0.15) * np.array([-1, 0, 1])
GAUSS_POINTS = GAUSS_ABSCISSAE[NODE_OFFSETS]
GAUSS_WEIGHTS = (np.array([5, 8, 5]) / 18)[NODE_OFFSETS].prod(axis=1)

_POWERS_TO_SPLINES = np.array([[0.5, 0.5, 0], [-1, 1, 0], [0.5, -1, 0.5]])


def shape_functions(local: Array, orders: Array | tuple[int, int, int] = (0, 0, 0)) -> Array:
    """(n, 27) values at (n, 3) places in the cube, differentiated `orders` times on each axis."""
    polynomial = np.polynomial.polynomial
    x, y, z = (
        polynomial.polyval(along, polynomial.polyder(_POWERS_TO_SPLINES, order)).T
        for along, order in zip(local.T, orders, strict=True)
    )
    products = x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]
    return np.asarray(products.reshape(-1, 27))


def bending_matrix() -> Array:
    """(27, 27): the integral of the squared second derivatives, zero for any affine field."""
    axes = np.eye(3, dtype=int)
    curvatures = np.array([shape_functions(GAUSS_POINTS, a + b) for a in axes for b in axes])
    return np.asarray(np.einsum("dqa,q,dqb->ab", curvatures, GAUSS_WEIGHTS, curvatures))


# (axis, Gauss point, node)
GAUSS_GRADIENTS = np.array([shape_functions(GAUSS_POINTS, axis) for axis in np.eye(3, dtype=int)])
NODE_SHARES = GAUSS_WEIGHTS @ shape_functions(GAUSS_POINTS)


# Voxels along a cell's edge, split among its three Gauss points nearly as their weights are.
_VOXELS_BY_GAUSS_POINT = (2, 3, 2)
VOXELS_PER_CELL = sum(_VOXELS_BY_GAUSS_POINT)
SAMPLE_SPACING = 0.25
_NOT_NESTED = (
    "Neither layer lies inside the other, so they are not the walls of a hollow organ, nor an "
    "organ and a part of it. Give the whole organ as one layer, or take each by itself."
)


def wall_numbers(layers: Sequence[Surface], *, hollow: bool) -> list[int]:
    """Which layers bound the tissue: all of a hollow organ's, or else the largest."""
    if hollow:
        return list(range(len(layers)))
    return [int(np.argmax([layer.volume() for layer in layers]))]


class CellGrid:
    """About `cells` cells over the tissue inside one closed surface, or between two.

    Everything here is in grid coordinates: a cell's edge is 1, and the axes are the organ's
    principal ones, longest first, which keeps the stiffness matrix's band narrow.
    """

    def __init__(self, layers: Sequence[Surface], cells: int) -> None:
        volumes = [layer.volume() for layer in layers]
        if len(layers) not in (1, 2) or not min(volumes) > 0:
            raise SRDSError(
                "An elastic organ needs one closed surface, or the two walls of a hollow organ."
            )
        self.outer = int(np.argmax(volumes))
        self.spacing = _cell_size(layers, 2 * max(volumes) - sum(volumes), cells)
        self.axes = _principal_axes(layers[self.outer])
        turned = np.concatenate([layer.points for layer in layers]) @ self.axes.T / self.spacing
        shape = np.floor(np.ptp(turned, axis=0) + 0.01).astype(int) + 1
        self._origin = (turned.min(axis=0) + turned.max(axis=0) - shape) / 2
        self.layers = tuple(Surface(self.from_world(s.points), s.faces) for s in layers)
        self.radius = float(np.cbrt(max(volumes) * 3 / (4 * np.pi))) / self.spacing
        self.samples = sample_surfaces(self.layers, SAMPLE_SPACING)

        insides = [_voxels(layer, shape) for layer in self.layers]
        self._enclosed = insides.pop(self.outer)
        filled = _filled_shares(_tissue(self._enclosed, insides), shape)
        used = np.asarray(filled.any(axis=-1))
        for points in (self.samples.points, *(layer.points for layer in self.layers)):
            used[tuple(points.astype(int).T)] = True
        # (cells, 27): how much of the space round each Gauss point is tissue, and its volume.
        self.filled = filled[used]
        self.weights = self.filled * GAUSS_WEIGHTS

        corners = np.argwhere(used)[:, None] + NODE_OFFSETS
        places = np.ravel_multi_index(tuple(np.moveaxis(corners, -1, 0)), tuple(shape + 2))
        nodes, numbers = np.unique(places, return_inverse=True)
        self.node_count = len(nodes)
        # A node's spline peaks at the centre of a cell, and the first lies outside the grid.
        self.nodes = np.column_stack(np.unravel_index(nodes, tuple(shape + 2))) - 0.5
        self._used = used
        self.cell_nodes = numbers.reshape(-1, 27)
        self._cell_at = np.cumsum(used).reshape(used.shape) - 1

    def from_world(self, points: Array) -> Array:
        """CellGrid coordinates of (n, 3) points in LPS mm."""
        return np.asarray(points @ self.axes.T / self.spacing - self._origin)

    def to_world(self, points: Array) -> Array:
        """The inverse of `from_world`."""
        return np.asarray((points + self._origin) @ self.axes * self.spacing)

    def interpolation(self, points: Array, orders: Array | tuple[int, int, int] = (0, 0, 0)) -> Any:
        """Sparse (n, nodes): a field, or a derivative of it, at points of the organ."""
        corners = points.astype(int)
        values = shape_functions(points - corners, orders)
        nodes = self.cell_nodes[self._cell_at[tuple(corners.T)]]
        rows = np.arange(len(points) + 1) * 27
        return csr_array((values.ravel(), nodes.ravel(), rows), (len(points), self.node_count))

    def embedding(self, layer: Surface) -> Any:
        """The interpolation at a layer's vertices, in LPS mm, which must lie in the organ."""
        points = self.from_world(layer.points)
        if not self.covers(points).all():
            raise SRDSError(_NOT_NESTED)
        return self.interpolation(points)

    def covers(self, points: Array) -> Array:
        """Whether each of (n, 3) points is in one of the cells, where `interpolation` holds."""
        corners = np.floor(points).astype(int)
        nearest = np.clip(corners, 0, np.array(self._used.shape) - 1)
        return np.asarray(self._used[tuple(nearest.T)] & (corners == nearest).all(axis=1))

    def encloses(self, points: Array) -> Array:
        """Whether each of (..., 3) points is inside the outer wall."""
        voxels = np.floor(points * VOXELS_PER_CELL).astype(int)
        nearest = np.clip(voxels, 0, np.array(self._enclosed.shape) - 1)
        inside = self._enclosed[tuple(np.moveaxis(nearest, -1, 0))]
        return np.asarray(inside & (voxels == nearest).all(axis=-1))


def _cell_size(layers: Sequence[Surface], volume: float, cells: int) -> float:
    """A surface cuts 1.5 cells for each cell face of its area, and half of each is empty."""
    area = sum(layer.face_areas().sum() for layer in layers)
    return float(np.roots([cells, 0, -0.75 * area, -volume]).real.max())


def _principal_axes(surface: Surface) -> Array:
    """Rows of a rotation, from the longest extent to the shortest."""
    spread = np.cov(surface.face_centres().T, aweights=surface.face_areas(), bias=True)
    _, middle, longest = np.linalg.eigh(spread)[1].T
    # The signs that LAPACK picks differ between builds.
    longest, middle = (axis * np.sign(axis[np.abs(axis).argmax()]) for axis in (longest, middle))
    return np.array([longest, middle, np.cross(longest, middle)])


def _voxels(surface: Surface, shape: Array) -> Array:
    voxel_to_grid = np.diag([*[1 / VOXELS_PER_CELL] * 3, 1])
    voxel_to_grid[:3, 3] = 0.5 / VOXELS_PER_CELL
    return voxelise(surface, (shape[::-1] * VOXELS_PER_CELL).tolist(), voxel_to_grid).voxels.T


def _tissue(enclosed: Array, cavities: Sequence[Array]) -> Array:
    tissue = enclosed
    for cavity in cavities:
        if (cavity & enclosed).sum() < 0.8 * cavity.sum():
            raise SRDSError(_NOT_NESTED)
        tissue = tissue & ~cavity
    if not tissue.any():
        raise SRDSError("The surfaces enclose no tissue to simulate. Check the segmentation.")
    return tissue


def _filled_shares(tissue: Array, shape: Array) -> Array:
    """(x, y, z, 27) the share of tissue in the box round each Gauss point of each cell."""
    boxes = np.repeat(np.eye(3) / _VOXELS_BY_GAUSS_POINT, _VOXELS_BY_GAUSS_POINT, axis=0)
    blocks = tissue.reshape([size for cells in shape for size in (cells, VOXELS_PER_CELL)])
    shares = np.einsum("xiyjzk,ia,jb,kc->xyzabc", blocks, boxes, boxes, boxes, optimize=True)
    return np.asarray(shares.reshape(*shape, 27))


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    """(n, 3) points on the surfaces, with the mean normal, area and layer that each stands for."""

    points: Array
    normals: Array
    areas: Array
    layers: Array


def sample_surfaces(surfaces: Sequence[Surface], spacing: float) -> SurfaceSamples:
    """One point for each surface in each cube of this edge that it passes through."""
    parts = [_sample(surface, spacing) for surface in surfaces]
    points, normals, areas = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    layers = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    return SurfaceSamples(points, normals, areas, layers)


def _sample(surface: Surface, spacing: float) -> tuple[Array, Array, Array]:
    pieces = halved(surface.points[surface.faces[surface.face_areas() > 0]], spacing)
    centres = pieces.mean(axis=1)
    normals = np.cross(pieces[:, 1] - pieces[:, 0], pieces[:, 2] - pieces[:, 0]) / 2
    cubes = ((centres - centres.min(axis=0)) / spacing).astype(int)
    keys = np.ravel_multi_index(tuple(cubes.T), tuple(cubes.max(axis=0) + 1))
    _, cube, counts = np.unique(keys, return_inverse=True, return_counts=True)

    def totals(values: Array) -> Array:
        return np.column_stack([np.bincount(cube, column) for column in values.T])

    piece_areas = lengths(normals)
    areas = np.bincount(cube, piece_areas)
    means = totals(centres * piece_areas[:, None]) / areas[:, None]
    central = np.lexsort((lengths(centres - means[cube]), cube))[np.cumsum(counts) - counts]
    return centres[central], unit(totals(normals)), areas
