"""Pictures of coloured surfaces, drawn with no display or GPU."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.transforms import IdentityTransform

from SRDSLib.core.surface import Array, Surface, unit

COLOURS = colormaps["viridis"]
_PLAIN = np.array([0.85, 0.72, 0.66, 1.0])
_LIGHT = unit(np.array([-0.3, 0.45, 1.0]))
_BACKGROUND = 0.95


@dataclass(frozen=True, eq=False)
class View:
    """`axes` has the picture's right, its up and the way to the eye as rows, in LPS."""

    name: str
    axes: Array


def _view(name: str, eye: list[int], up: list[int]) -> View:
    return View(name, np.array([np.cross(up, eye), up, eye], float))


_OPPOSITE_VIEWS = (
    (_view("the left", [1, 0, 0], [0, 0, 1]), _view("the right", [-1, 0, 0], [0, 0, 1])),
    (_view("the front", [0, -1, 0], [0, 0, 1]), _view("behind", [0, 1, 0], [0, 0, 1])),
    (_view("above", [0, 0, 1], [0, -1, 0]), _view("below", [0, 0, -1], [0, -1, 0])),
)


def broadest_views(surface: Surface) -> tuple[View, View]:
    """The two opposite anatomical views that show the most of a surface."""
    return _OPPOSITE_VIEWS[int(np.abs(surface.face_normals()).sum(axis=0).argmax())]


def draw_surface(
    surface: Surface, values: Array | None, top: float, views: tuple[View, ...], pixels: int
) -> Array:
    """RGB bytes (pixels, views * pixels, 3), coloured from 0 to `top` if there are values."""
    colours = _PLAIN if values is None else COLOURS(np.clip(values / top, 0, 1))
    normals = surface.vertex_normals()
    outwards = surface.face_normals()
    closed = surface.euler_number() == 2
    renderer = RendererAgg(pixels * len(views), pixels, 72)
    for index, view in enumerate(views):
        points = surface.points @ view.axes.T
        low, high = points.min(axis=0), points.max(axis=0)
        points = (points - (low + high) / 2) * 0.92 * pixels / (high - low)[:2].max()
        light = 0.5 + 0.5 * np.abs(normals @ view.axes.T @ _LIGHT)
        shaded = np.column_stack([colours[..., :3] * light[:, None], np.ones(len(light))])
        # Only an open surface shows its inside. Far faces go first, so that near ones cover them.
        faces = surface.faces[outwards @ view.axes[2] > 0] if closed else surface.faces
        faces = faces[np.argsort(points[faces, 2].sum(axis=1))]
        corners = points[faces, :2] + np.array([index + 0.5, 0.5]) * pixels
        renderer.draw_gouraud_triangles(
            renderer.new_gc(), corners, shaded[faces], IdentityTransform()
        )
    image = np.asarray(renderer.buffer_rgba())
    cover = image[..., 3:] / 255
    return np.asarray(image[..., :3] * cover + 255 * _BACKGROUND * (1 - cover)).astype(np.uint8)
