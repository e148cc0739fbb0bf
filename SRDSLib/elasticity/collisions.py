"""What a displacement does to the organ: its strain, and whether it brings walls together.

Only the vertices follow the displacement and the triangles between them stay flat, so such a pair
can cross although the tissue does not.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import vstack
from scipy.spatial import KDTree

from SRDSLib.core.surface import Array, Surface, lengths, unit
from SRDSLib.elasticity.grid import SAMPLE_SPACING
from SRDSLib.elasticity.solid import Solid, peak_linear_strain, peak_strain

# At any allowed strain, a flat triangle sags from the tissue by less than this many radii.
_SAG = 0.25
_TOUCHING = 1e-9


class FacingTriangles:
    """The pairs at risk in an organ at rest; `outer` is the number of its outer layer."""

    def __init__(self, layers: Sequence[Surface], outer: int) -> None:
        starts = np.cumsum([0, *(len(layer.points) for layer in layers[:-1])])
        faces = np.concatenate([s.faces + start for s, start in zip(layers, starts, strict=True)])
        points = np.concatenate([layer.points for layer in layers])
        out_of_tissue = [s.face_normals() * (1 if i == outer else -1) for i, s in enumerate(layers)]
        pairs = faces[_facing_pairs(points[faces], unit(np.concatenate(out_of_tissue)))]
        pairs = pairs[(pairs[:, 0, :, None] != pairs[:, 1, None, :]).all(axis=(1, 2))]
        # Where the user's own surfaces cross, the line of crossing may slide to the next triangle.
        crossed = pairs[_cross(points[pairs])]
        self._pairs = pairs[~np.isin(pairs, crossed).any(axis=(1, 2))]

    def cross(self, layers: Sequence[Surface]) -> bool:
        """Whether any pair crosses in these deformed layers."""
        return bool(_cross(np.concatenate([layer.points for layer in layers])[self._pairs]).any())


def _facing_pairs(corners: Array, normals: Array) -> Array:
    """(n, 2) numbers of triangles with opposed normals and little room between them."""
    centres = corners.mean(axis=1)
    radii = lengths(corners - centres[:, None]).max(axis=1)
    # Searching by size keeps a few large triangles from widening the search for all.
    sizes = np.ceil(2 * np.log2(np.maximum(radii, np.median(radii))))
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    trees = [(group, KDTree(centres[group]), radii[group].max()) for group in groups]
    found = []
    for (ours, tree, radius), (theirs, other, other_radius) in combinations_with_replacement(
        trees, 2
    ):
        reach = (1 + _SAG) * (radius + other_radius)
        if tree is other:
            i, j = tree.query_pairs(reach, output_type="ndarray").T
        else:
            near = tree.sparse_distance_matrix(other, reach, output_type="ndarray")
            i, j = near["i"], near["j"]
        pairs = np.column_stack([ours[i], theirs[j]])
        found.append(pairs[sum(along[pairs[:, 0]] * along[pairs[:, 1]] for along in normals.T) < 0])
    pairs = np.concatenate(found)
    heights = np.einsum(
        "psci,psi->psc", corners[pairs[:, ::-1]] - centres[pairs, None], normals[pairs]
    )
    gaps = np.maximum(heights.min(axis=2), -heights.max(axis=2)).max(axis=1)
    return np.asarray(pairs[gaps < _SAG * radii[pairs].sum(axis=1)])


def _cross(pairs: Array) -> Array:
    """For (n, 2, 3, 3) corners, whether an edge of either triangle goes through the other."""
    crossed = np.zeros(len(pairs), bool)
    for triangles, others in (pairs.swapaxes(0, 1), pairs.swapaxes(0, 1)[::-1]):
        sides = np.roll(triangles, -1, axis=1) - triangles
        normals = unit(np.cross(sides[:, 0], sides[:, 1]))
        heights = np.einsum("pci,pi->pc", others - triangles[:, :1], normals)
        heights[np.abs(heights) < _TOUCHING] = 0
        pair, start = np.nonzero(heights * heights[:, [2, 0, 1]] < 0)
        share = heights[pair, start] / (heights[pair, start] - heights[pair, start - 1])
        met = others[pair, start] + share[:, None] * (others[pair, start - 1] - others[pair, start])
        turns = np.cross(sides[pair], met[:, None] - triangles[pair])
        crossed[pair[(np.einsum("pci,pi->pc", turns, normals[pair]) > 0).all(axis=1)]] = True
    return crossed


# No allowed strain brings two points of tissue this much closer, so only a closing gap does.
_CLOSING_RATIO = 0.4
# Surfaces that meet have samples within this distance of each other.
_MEETING_DISTANCE = 1.5 * SAMPLE_SPACING


class StrainGauge:
    """Measures nodal displacements of one solid, in grid coordinates."""

    def __init__(self, solid: Solid) -> None:
        self._solid = solid
        grid = solid.grid
        self._rest = grid.samples.points
        self._in_tissue = np.flatnonzero(grid.filled > 0.5)
        self.at_samples = grid.interpolation(self._rest)
        gradients = [grid.interpolation(self._rest, axis) for axis in np.eye(3, dtype=int)]
        self._gradients_at_samples = vstack(gradients, format="csr")

    def strain(self, displacement: Array) -> float:
        """The peak logarithmic strain in the tissue and on its surface; infinite if inverted."""
        return peak_strain(self._gradients(displacement) + np.eye(3)[..., None])

    def linear_strain(self, displacement: Array) -> float:
        """The peak small strain, which scales with the displacement."""
        return peak_linear_strain(self._gradients(displacement))

    def closes_a_gap(self, displacement: Array) -> bool:
        """Whether parts of the walls that were apart have met, or are about to."""
        moved = self._rest + self.at_samples @ displacement
        tree = KDTree(moved, balanced_tree=False)
        first, second = tree.query_pairs(_MEETING_DISTANCE, output_type="ndarray").T
        now, before = (lengths(p.take(first, 0) - p.take(second, 0)) for p in (moved, self._rest))
        return bool((now < _CLOSING_RATIO * before).any())

    def _gradients(self, displacement: Array) -> Array:
        inside = (
            self._solid.displacement_gradients(displacement)
            .reshape(3, 3, -1)
            .take(self._in_tissue, axis=2)
        )
        on_surface = (self._gradients_at_samples @ displacement).T.reshape(3, 3, -1)
        return np.concatenate([inside, on_surface], axis=2)
