"""An organ made ready for fitting: at size 1, and sampled evenly at any density."""

import hashlib

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface, cross, dot, unit
from SRDSLib.geometry.organ import Organ
from SRDSLib.registration.clouds import Cloud
from SRDSLib.registration.pose import AXES

# Sparser clouds are thinned from the one of this size, and denser ones taken from the triangles.
_DENSE = 4002


class TargetSurface:
    """A closed `surface` in its principal frame, where the centre is 0 and the size is 1.

    Sampling there makes a fit independent of the organ's pose and of its vertices' order. `frame`
    takes it back to the world.
    """

    def __init__(self, surface: Surface) -> None:
        normals, areas = _measure(surface)
        self.frame = _principal_frame(surface.points.T, areas)
        inward = self.frame.inverse()
        self.surface = surface.transformed(inward.matrix)
        areas *= inward.scale**2
        self.area = float(areas.sum())
        self._vertices = Cloud.of(self.surface.points.T, inward.rotation @ normals, areas)
        self._clouds: dict[int, Cloud] = {}

    def cloud(self, points: int = _DENSE) -> Cloud:
        """At the density that suits a model of this many points, in the principal frame."""
        if points not in self._clouds:
            spacing = (self.area / points) ** 0.5
            if points < _DENSE:
                cloud = self.cloud().thinned(1.3 * spacing)
            else:
                cloud = _fill(self.surface, self._vertices, 2.5 * spacing).thinned(spacing)
            self._clouds[points] = cloud
        return self._clouds[points]

    def seen_from(self, rotations: Array, points: int) -> Cloud:
        """The cloud in the frame of a template that is turned into the world by `rotations`."""
        return self.cloud(points).turned(rotations.mT @ self.frame.rotation)

    def placement(self, rotation: Array) -> Similarity:
        """From that frame to the world."""
        return Similarity(rotation, self.frame.translation, self.frame.scale)


class TargetOrgan:
    """An organ's `layers`, and what else is known of how it lies.

    `offsets` run from the first layer's centre to the other layers, the file's other labels and
    the landmarks, in units of its size. Their names are those of the template's cues.
    """

    def __init__(self, organ: Organ) -> None:
        self.layers = tuple(TargetSurface(layer) for layer in organ.closed)
        self.side, self.landmarks = organ.side, organ.landmarks
        frame = self.layers[0].frame
        places = {f"layer {n}": layer.frame.translation for n, layer in enumerate(self.layers) if n}
        # A model stores these names, and a segment's could name a patient.
        for name, centre in organ.neighbours.items():
            places[f"label {hashlib.sha256(name.casefold().encode()).hexdigest()[:12]}"] = centre
        places |= {f"landmark {name}": place for name, place in organ.landmarks.items()}
        self.offsets = {name: (at - frame.translation) / frame.scale for name, at in places.items()}

    @property
    def directions(self) -> dict[str, Array]:
        """The unit direction in the world of each cue, with the scanner's axes."""
        return {**AXES, **{name: unit(offset) for name, offset in self.offsets.items()}}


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
    corners, normals, areas = corners[:, :, large], normals[:, large], 0.75 * areas[large]
    given_up = np.bincount(
        surface.faces[large].ravel(), np.repeat(areas / 3, 3), len(surface.points)
    )
    parts = [(vertices.points, vertices.normals, vertices.areas - given_up)]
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
    return Cloud.of(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _squared_edges(corners: Array) -> Array:
    """(3, m): edge i runs from corner i to the next."""
    edges = corners[:, [1, 2, 0]] - corners
    return dot(edges, edges)
