"""An organ made ready for fitting: in a frame of its own, and sampled evenly at any density."""

from collections.abc import Sequence

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface, cross, dot
from SRDSLib.correspondence.cloud import Cloud

# Sparser clouds are thinned from the one of this size, and denser ones taken from the triangles.
_DENSE = 4002


class Target:
    """An organ's `layers` in their principal frame, where the centre is 0 and the size is 1.

    Sampling there makes a fit independent of the organ's pose and of its vertices' order. `frame`
    takes them back to the world.
    """

    def __init__(self, layers: Sequence[Surface]) -> None:
        measured = [_measure(layer) for layer in layers]
        self.frame = _principal_frame(
            np.hstack([layer.points.T for layer in layers]),
            np.concatenate([areas for _, areas in measured]),
        )
        inward = self.frame.inverse()
        self.layers = tuple(layer.transformed(inward.matrix) for layer in layers)
        self._vertices = [
            Cloud.of(layer.points.T, inward.rotation @ normals, areas * inward.scale**2)
            for layer, (normals, areas) in zip(self.layers, measured, strict=True)
        ]
        self._clouds: dict[tuple[int, int], Cloud] = {}

    def spacing(self, layer: int, points: int) -> float:
        """The distance between this many points spread over a layer."""
        return float(np.sqrt(self._vertices[layer].area / points))

    def cloud(self, layer: int, points: int = _DENSE) -> Cloud:
        """A layer at the density that suits a model of this many points."""
        if (layer, points) not in self._clouds:
            spacing = self.spacing(layer, points)
            if points < _DENSE:
                cloud = self.cloud(layer).thinned(1.3 * spacing)
            else:
                cloud = _fill(self.layers[layer], self._vertices[layer], 2.5 * spacing)
                cloud = cloud.thinned(spacing)
            self._clouds[layer, points] = cloud
        return self._clouds[layer, points]


def _face_normals(corners: Array) -> Array:
    return cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _measure(surface: Surface) -> tuple[Array, Array]:
    """Each vertex's normal (3, n), of any length, and its area."""
    faces = np.ascontiguousarray(surface.faces.T)
    normals = _face_normals(np.ascontiguousarray(surface.points.T).take(faces, axis=1))
    rows = [*normals, np.sqrt(dot(normals, normals)) / 3]
    sums = np.array([np.bincount(faces.ravel(), np.tile(r, 3), len(surface.points)) for r in rows])
    return sums[:3], sums[3]


def _principal_frame(points: Array, areas: Array) -> Similarity:
    shares = areas / areas.sum()
    centre = points @ shares
    offsets = points - centre[:, None]
    variances, axes = np.linalg.eigh((offsets * shares) @ offsets.T)
    along = axes.T @ offsets
    axes *= np.where((along * along * along) @ shares < 0, -1, 1)
    axes[:, 0] = np.cross(axes[:, 1], axes[:, 2])
    return Similarity(axes, centre, float(np.sqrt(variances.sum())))


def _fill(surface: Surface, vertices: Cloud, longest: float) -> Cloud:
    """The vertices, and points inside each triangle with an edge that is too long."""
    corners = vertices.points.take(surface.faces.T, axis=1)
    large = np.flatnonzero(_squared_edges(corners).max(axis=0) > longest**2)
    if not len(large):
        return vertices
    normals = _face_normals(corners)
    areas = np.sqrt(dot(normals, normals))
    areas /= areas.sum()
    corners, normals, areas = corners[:, :, large], normals[:, large], 0.75 * areas[large]
    given_up = np.bincount(
        surface.faces[large].ravel(), np.repeat(areas / 3, 3), len(surface.points)
    )
    parts = [(vertices.points, vertices.normals, vertices.shares - given_up)]
    edges = _squared_edges(corners)
    while len(areas):
        order = (edges.argmax(axis=0) + np.arange(3)[:, None]) % 3
        a, b, c = np.take_along_axis(corners, order[None], axis=1).swapaxes(0, 1)
        middle = (a + b) / 2
        corners = np.concatenate([np.stack([end, middle, c], axis=1) for end in (a, b)], axis=2)
        normals, areas, edges = np.tile(normals, 2), np.tile(areas / 2, 2), _squared_edges(corners)
        more = edges.max(axis=0) > longest**2
        parts.append((corners[:, :, ~more].mean(axis=1), normals[:, ~more], areas[~more]))
        corners, normals, areas, edges = (
            part[..., more] for part in (corners, normals, areas, edges)
        )
    points, normals, shares = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return Cloud.of(points, normals, shares * vertices.area)


def _squared_edges(corners: Array) -> Array:
    """(3, m): edge i runs from corner i to the next."""
    edges = corners[:, [1, 2, 0]] - corners
    return dot(edges, edges)
