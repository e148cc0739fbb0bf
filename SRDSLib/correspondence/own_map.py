"""A layer's own map to the sphere, which needs no template and so cannot be misled by one."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from SRDSLib.core.settings import default_points
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, lengths, unit
from SRDSLib.correspondence.envelope import envelope
from SRDSLib.correspondence.sphere_map import map_to_sphere
from SRDSLib.correspondence.stages import DETAIL, MATCH
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.turning import best_turn
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import at_degree, real_harmonics
from SRDSLib.harmonics.transform import icosphere_transform

COARSE, FINE = 2000, 14_000
"""Voxel faces on the copy: enough for the organ's outline, and enough for its clefts."""
_SLIDE_DEGREE = 4


@dataclass(frozen=True, eq=False)
class OwnMap:
    """`points` (n, 3) on a copy of the layer, and their `directions` (n, 3)."""

    points: Array
    directions: Array

    @classmethod
    def of(cls, target: Target, layer: int, fineness: int = COARSE) -> "OwnMap":
        """In the target's frame, with area spread evenly over the sphere."""
        voxel = target.spacing(layer, fineness)
        copy = envelope(target.layers[layer], target.cloud(layer).points.T, voxel)
        areas = copy.face_areas()
        # Slivers from the contouring would otherwise ask for no area at all.
        return cls(copy.points, map_to_sphere(copy, areas + 0.3 * areas.mean()))

    def shape(self, degree: int = MATCH.degree) -> Array:
        """Coefficients (harmonics, 3)."""
        points = default_points(degree)
        nearest = cKDTree(self.directions).query(icosphere(points).points, 3)[1]
        return icosphere_transform(points, degree).analyse(self.points[nearest].mean(axis=1))

    def moved(self, pose: Similarity) -> "OwnMap":
        """A mirror image gets the mirrored sphere too, and so stays right side out."""
        return OwnMap(pose(self.points), self.directions @ pose.rotation.T)

    def turned_to(self, reference: Array) -> "OwnMap":
        """With the sphere turned to agree with the reference's coefficients."""
        return OwnMap(self.points, self.directions @ best_turn(self.shape(), reference).T)

    def slid_to(self, reference: Array) -> "OwnMap":
        """With the sphere warped smoothly to agree with a fit of the same surface."""
        transform = icosphere_transform(DETAIL.points, DETAIL.degree)
        fitted = transform.synthesise(at_degree(reference, DETAIL.degree))
        moves = transform.directions[cKDTree(fitted).query(self.points)[1]] - self.directions
        basis, weights = real_harmonics(self.directions, _SLIDE_DEGREE), np.ones(len(moves))
        for _ in range(3):
            warp = basis @ np.linalg.solve((basis.T * weights) @ basis, (basis.T * weights) @ moves)
            # Where the fit went astray, it is no guide.
            misses = lengths(moves - warp)
            weights = 1 / (1 + (misses / (2 * np.median(misses))) ** 2)
        return OwnMap(self.points, unit(self.directions + warp))
