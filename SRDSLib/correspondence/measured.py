"""One layer's coefficients, with how well their surface lies on the real one."""

from dataclasses import dataclass

import numpy as np

from SRDSLib.core.surface import Array, Surface, lengths, unit
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.geometry.distance import SurfaceLocator, TwoWay, two_way

_WEB = 0.03  # of the organ's size


@dataclass(frozen=True, eq=False)
class Measured:
    """`folded` is the share of the area that faces against the real surface."""

    coefficients: Array
    error: TwoWay
    folded: float

    @classmethod
    def of(
        cls, sampling: Sampling, coefficients: Array, truth: Surface, mirrored: bool
    ) -> "Measured":
        surface, locator = sampling.surface(coefficients, mirrored=mirrored), SurfaceLocator(truth)
        error = two_way(surface, locator)
        normals, real = surface.face_normals(), unit(truth.face_normals())
        areas = lengths(normals)
        # A small face that agrees with the surface beneath its corners needs no search of its own.
        beneath = real[error.to_truth.faces]
        cosines = [np.einsum("ij,ij->i", normals, beneath[corner]) for corner in surface.faces.T]
        stretched = areas > 3 * areas.mean()
        doubtful = np.flatnonzero(stretched | (np.min(cosines, axis=0) < 0.3 * areas))
        nearest = locator.closest(surface.points[surface.faces[doubtful]].mean(axis=1)).faces
        against = doubtful[np.einsum("ij,ij->i", normals[doubtful], real[nearest]) < 0]
        return cls(coefficients, error, float(areas[against].sum() / areas.sum()))

    def is_webbed(self, truth: Surface, size: float) -> bool:
        """Whether the worst error is a part that spans empty space, and not a detail left out."""
        farthest = self.error.forward.max()
        if farthest < max(_WEB * size, 0.8 * self.error.hausdorff):
            return False
        first, second = truth.points[truth.faces.T[:2]]
        return bool(farthest > min(1.5 * np.median(lengths(first - second)), 4 * _WEB * size))

    def or_better(self, rival: "Measured") -> "Measured":
        """The rival if it is clearly better. Folding 1% of the area counts as twice the error."""
        ours, theirs = (fit.error.hausdorff * (1 + 100 * fit.folded) for fit in (self, rival))
        return rival if theirs < 0.9 * ours else self
