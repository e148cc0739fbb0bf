"""Figures at print size, drawn with no display or GPU: surfaces on one scale, and box plots.

Pillow lays them out, as matplotlib's figures would double the time that a report takes.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.cbook import boxplot_stats
from matplotlib.transforms import IdentityTransform
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import KDTree

from SRDSLib.core.surface import Array, Surface, unit
from SRDSLib.report.document import PAGE_WIDTH, PIXELS_PER_MM
from SRDSLib.report.specimens import CARRIED, PLAIN, Colouring, Marks, Specimen, View
from SRDSLib.workflows.results import scale_top

_LIGHT = unit(np.array([-0.2, 0.2, 1.0]))
_CLEAR = 0.1  # of a specimen's length: what is further ahead of a point is not its own slope
_INK, _QUIET = "#1d2730", "#59656f"
# Lengths on the paper are in pixels.
_GAP, _LINE, _FOOT, _BAR, _TEXT, _SMALL_TEXT = (
    round(mm * PIXELS_PER_MM) for mm in (3.4, 3.2, 11, 48, 2.5, 2.1)
)


def draw_plate(
    specimens: Sequence[Specimen],
    colouring: Colouring | None,
    views: Sequence[View],
    *,
    columns: int = 3,
    height: float = 30,
) -> Image.Image:
    """Each specimen from each view, with directions, a scale bar and a colour bar.

    The projection is orthographic, and no picture is more than `height` mm high on paper.
    """
    columns = min(columns, len(specimens))
    boxes = np.array([[(p := s.points()).min(axis=0), p.max(axis=0)] for s in specimens])
    extent = np.ptp(boxes, axis=1).max(axis=0)
    widths, heights = np.array([np.abs(view.axes[:2]) @ extent for view in views]).T
    width = PAGE_WIDTH if columns * len(views) > 2 else PAGE_WIDTH * 2 // 3
    pitch = (width - _GAP) / columns
    gap = _GAP if len(views) == 1 else 2 * _GAP
    scale = min((pitch - gap * len(views)) / widths.sum(), height * PIXELS_PER_MM / heights.max())
    widths, tall = widths * scale, round(heights.max() * scale)
    lines = 1 + any(specimen.caption for specimen in specimens)
    row_pitch = tall + _LINE * lines + (_GAP // 4 if columns > 6 else _GAP)
    keys = {marks.title: marks for s in specimens for marks in s.marks if len(marks.points)}
    foot = _GAP + -(-len(specimens) // columns) * row_pitch
    image = Image.new("RGB", (width, foot + _FOOT + _LINE * bool(keys)), "white")
    pen = ImageDraw.Draw(image)

    offsets = np.cumsum(widths + gap) - (widths + gap) / 2 - (widths + gap).sum() / 2
    for number, (specimen, box) in enumerate(zip(specimens, boxes, strict=True)):
        row, column = divmod(number, columns)
        middle = _GAP / 2 + (column + 0.5) * pitch
        top = _GAP + row * row_pitch
        # Each stands on its title, which a small one would otherwise seem to share with the next.
        own = max(np.abs(view.axes[1]) @ np.ptp(box, axis=0) for view in views)
        drop = round((tall - own * scale) / 2)
        for view, offset, wide in zip(views, offsets, widths, strict=True):
            size = (int(wide) + 2, tall + 2)
            picture = draw_specimen(specimen, colouring, view, box.mean(axis=0), scale, size)
            image.paste(picture, (round(middle + offset - wide / 2), top + drop), picture)
            if number == 0:
                _directions(
                    pen, view, (middle + offset, top + drop + tall / 2), (wide, own * scale)
                )
        below = top + tall + _LINE * 0.55
        _write(pen, (middle, below), specimen.title, room=pitch - _GAP / 4, small=columns > 6)
        _write(pen, (middle, below + _LINE), specimen.caption, room=pitch, colour=_QUIET)

    _scale_bar(pen, foot, scale)
    if colouring and colouring.top:
        _colour_bar(image, foot, colouring)
    _key(pen, foot + _FOOT, list(keys.values()))
    return image


def draw_boxes(measures: Mapping[str, Array]) -> Image.Image:
    """Tukey's box plot of each titled set of values, on a scale from zero."""
    image = Image.new("RGB", (PAGE_WIDTH, 6 * _LINE), "white")
    pen, pitch, middle = ImageDraw.Draw(image), PAGE_WIDTH / len(measures), 2.7 * _LINE
    for column, (title, values) in enumerate(measures.items()):
        left, length = column * pitch + 1.5 * _GAP, pitch - 3 * _GAP
        top = scale_top(values.max())
        (box,) = boxplot_stats(left + values * length / top)
        pen.line((box["whislo"], middle, box["whishi"], middle), _INK, 3)
        pen.rectangle((box["q1"], middle - 30, box["q3"], middle + 30), "#d5e3f0", _INK, 2)
        pen.line((box["med"], middle - 30, box["med"], middle + 30), _INK, 6)
        for x in box["fliers"]:
            pen.circle((x, middle), 6, None, _INK, 2)
        pen.line((left, 4 * _LINE, left + length, 4 * _LINE), _QUIET, 2)
        for share in np.linspace(0, 1, 6):
            x = left + share * length
            pen.line((x, 4 * _LINE, x, 4.25 * _LINE), _QUIET, 2)
            _write(pen, (x, 4.8 * _LINE), f"{share * top:g}", small=True)
        _write(pen, (left + length / 2, _LINE), title)
    return image


def draw_specimen(
    specimen: Specimen,
    colouring: Colouring | None,
    view: View,
    centre: Array,
    scale: float,
    size: tuple[int, int],
) -> Image.Image:
    """An RGBA picture of `size` about `centre`, at `scale` pixels to a millimetre."""
    values = specimen.maps.get(colouring) if colouring else None
    opened = specimen.covers() if view.opened else [False] * len(specimen.surfaces)
    parts = [_triangles(mesh, np.array(CARRIED), view) for mesh in specimen.carried.values()]
    for layer, surface in enumerate(specimen.surfaces):
        colours = colouring.colours(values[layer]) if colouring and values else np.array(PLAIN)
        parts.append(_triangles(surface, colours, view, opened=opened[layer]))
    corners, shades = map(np.concatenate, zip(*parts, strict=True))
    # The painter's algorithm: far triangles go first, so that near ones cover them.
    order = np.argsort(corners[..., 2].sum(axis=1))
    flat = (corners[order, :, :2] - view.axes[:2] @ centre) * scale + np.array(size) / 2
    renderer = RendererAgg(*size, 72)
    renderer.draw_gouraud_triangles(renderer.new_gc(), flat, shades[order], IdentityTransform())
    picture = Image.fromarray(np.asarray(renderer.buffer_rgba()))
    for marks in (marks for marks in specimen.marks if len(marks.points)):
        if marks.labels:
            shown = np.full(len(marks.points), view.opened)
        else:
            shown = _in_sight(specimen, marks.points, view)
        to_pixels = view.axes[:2].T * [scale, -scale]
        origin = np.array(size) / 2 - centre @ to_pixels
        _draw_marks(ImageDraw.Draw(picture), marks, shown, to_pixels, origin)
    return picture


def _triangles(
    surface: Surface, colours: Array, view: View, *, opened: bool = False
) -> tuple[Array, Array]:
    """The corners (m, 3, 3) in the view's axes and the colours (m, 3, 4) of the faces in sight."""
    turned = Surface(surface.points @ view.axes.T, surface.faces)
    light = np.abs(turned.vertex_normals() @ _LIGHT)[:, None]
    shades = np.ones((len(light), 4))
    lit = (0.55 + 0.38 * light) * colours + 0.1 * light**6  # the sheen gives dark colours a shape
    shades[:, :3] = 0.72 + 0.22 * light if opened else np.minimum(lit, 1)
    faces = surface.faces
    if opened or surface.euler_number() == 2:  # only an open surface shows its inside unasked
        faces = faces[(turned.face_normals()[:, 2] > 0) != opened]
    corners = turned.points.take(faces, axis=0)
    if opened:
        corners[..., 2] -= 1e6  # a backdrop, even where what it holds touches it
    return corners, shades.take(faces, axis=0)


def _in_sight(specimen: Specimen, points: Array, view: View) -> Array:
    """Whether the surface beside each point is drawn, faces the eye, and has nothing before it."""
    drawn = np.logical_not(specimen.covers()) | (not view.opened)
    layers = [Surface(s.points @ view.axes.T, s.faces) for s in specimen.surfaces]
    vertices = np.concatenate([layer.points for layer in layers])
    facing = np.concatenate(
        [(s.vertex_normals()[:, 2] > 0) & shown for s, shown in zip(layers, drawn, strict=True)]
    )
    nearest = KDTree(vertices).query(points @ view.axes.T)[1]
    if not facing.any():
        return np.asarray(facing[nearest])
    front, beside = vertices[facing], vertices[nearest]
    in_line = KDTree(front[:, :2]).query(beside[:, :2], k=min(6, len(front)))[1]
    ahead = front[in_line, 2].reshape(len(points), -1).max(axis=1) - beside[:, 2]
    return np.asarray(facing[nearest] & (ahead < _CLEAR * np.ptp(vertices, axis=0).max()))


def _draw_marks(
    pen: ImageDraw.ImageDraw, marks: Marks, shown: Array, to_pixels: Array, origin: Array
) -> None:
    few = marks.are_few
    for index in np.flatnonzero(shown):
        x, y = marks.points[index] @ to_pixels + origin
        if marks.starts is not None:
            pen.line([*(marks.starts[index] @ to_pixels + origin), x, y], _INK, 2)
        if marks.radii is not None and few:
            pen.circle((x, y), marks.radii[index] * np.abs(to_pixels).max(), None, marks.colour, 2)
        pen.circle((x, y), 6 if few else 2.5, marks.colour, "white" if few else None)
        if marks.labels and few:
            pen.text((x + 12, y + 6), str(index + 1), _INK, _font(_SMALL_TEXT))


def _directions(
    pen: ImageDraw.ImageDraw, view: View, centre: tuple[float, float], size: tuple[float, float]
) -> None:
    (right, up), (x, y), (dx, dy) = view.axes[:2], centre, (np.array(size) + _GAP) / 2
    for way, place in ((-right, (x - dx, y)), (right, (x + dx, y)), (up, (x, y - dy))):
        axis = int(np.abs(way).argmax())
        _write(pen, place, ("RL", "AP", "IS")[axis][int(way[axis] > 0)], colour=_QUIET)


def _scale_bar(pen: ImageDraw.ImageDraw, top: int, scale: float) -> None:
    longest = _BAR / 2 / scale
    steps = 10 ** np.floor(np.log10(longest)) * np.array([1, 2, 5])
    length = steps[steps <= longest][-1]
    pen.rectangle(
        (_GAP * 2, top + _LINE + 8, _GAP * 2 + length * scale - 1, top + _LINE + 15), _INK
    )
    _write(pen, (_GAP * 2 + length * scale / 2, top + _LINE * 2.2), f"{length:g} mm")


def _colour_bar(image: Image.Image, top: int, colouring: Colouring) -> None:
    pen, left = ImageDraw.Draw(image), image.width - _BAR - 3 * _GAP
    ramp = (255 * colouring.ramp(_BAR)).astype(np.uint8)
    image.paste(Image.fromarray(np.tile(ramp, (_LINE * 2 // 3, 1, 1))), (left, top + _LINE))
    ticks = colouring.ticks()
    for x, tick in zip(np.linspace(left, left + _BAR, len(ticks)), ticks, strict=True):
        _write(pen, (x, top + _LINE * 2.2), tick, small=True)
    _write(pen, (left + _BAR / 2, top + _LINE * 0.4), colouring.title, room=_BAR + 5 * _GAP)


def _key(pen: ImageDraw.ImageDraw, middle: int, kinds: Sequence[Marks]) -> None:
    left = 2.0 * _GAP
    for marks in kinds:
        pen.circle((left, middle), 8, marks.colour)
        pen.text((left + 18, middle), marks.title, _INK, _font(_TEXT), "lm")
        left += _font(_TEXT).getlength(marks.title) + 2 * _GAP


def _write(
    pen: ImageDraw.ImageDraw,
    centre: tuple[float, float],
    text: str,
    *,
    room: float = np.inf,
    colour: str = _INK,
    small: bool = False,
) -> None:
    """One centred line. One too long loses its middle, as names differ most at their ends."""
    font, whole = _font(_SMALL_TEXT if small else _TEXT), " ".join(text.split())
    text, half = whole, min(len(whole) // 2, 100)
    while half > 1 and font.getlength(text) > room:
        half -= 1
        text = f"{whole[:half]}…{whole[-half:]}"
    pen.text(centre, text, colour, font, "mm")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
