import numpy as np
import pytest
from matplotlib import colormaps
from solids import ball, joined

from SRDSLib.report.plates import draw_boxes, draw_plate, draw_specimen
from SRDSLib.report.specimens import (
    OPPOSITE_VIEWS,
    Colouring,
    Marks,
    Specimen,
    View,
    best_views,
)

FRONT, BEHIND = OPPOSITE_VIEWS[0]
ERROR = Colouring("Error, mm", 4)
SIGNED = Colouring("Effect, mm", 4, signed=True)
VERTICES = len(ball(1).points)


def picture(specimen, colouring, view):
    """200 pixels square about the origin, at 2 pixels to a millimetre."""
    return np.asarray(draw_specimen(specimen, colouring, view, np.zeros(3), 2, (200, 200))) / 255


def value_at(image, row, column):
    """The place on the error scale whose hue the pixel has."""
    hues = colormaps["viridis"](np.linspace(0, 1, 5))[:, :3]
    hues, pixel = hues - hues.mean(axis=1, keepdims=True), image[row, column, :3]
    return int(np.argmax(hues @ (pixel - pixel.mean()) / np.linalg.norm(hues, axis=1)))


def runs(flags):
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[1::2] - edges[::2]


def test_a_picture_shows_the_near_surface_with_the_head_up_and_the_left_on_the_right():
    head, left, behind = ball(10, (0, 0, 30)), ball(10, (30, 0, 0)), ball(9, (0, 40, 30))
    values = np.repeat([4.0, 0, 2], VERTICES)
    specimen = Specimen("", [joined(joined(head, left), behind)], {ERROR: [values]})
    front, back = (picture(specimen, ERROR, view) for view in (FRONT, BEHIND))
    assert [value_at(front, 40, 100), value_at(front, 100, 160)] == [4, 0]
    assert [value_at(back, 40, 100), value_at(back, 100, 40)] == [2, 0]


def test_pictures_share_one_scale_and_the_bar_is_true():
    specimens = [
        Specimen("", [ball(radius, (radius, 500, 0))], {ERROR: [np.full(VERTICES, 4.0)]})
        for radius in (53, 42)
    ]
    image = np.asarray(draw_plate(specimens, ERROR, [FRONT])).astype(int)
    large, small = runs((image[:400, :, 0] - image[:400, :, 2] > 60).any(axis=0))
    assert large / small == pytest.approx(53 / 42, rel=0.01)
    bar = max(max(runs(row), default=0) for row in image[-150:, :500].max(axis=2) < 60)
    assert bar / large * 106 == pytest.approx(50, rel=0.01)


def test_a_signed_map_is_red_outward_blue_inward_and_grey_without_a_value():
    surface = ball(40)
    values = np.where(surface.points[:, 2] > 20, np.nan, surface.points[:, 0] / 10)
    image = picture(Specimen("", [surface], {SIGNED: [values]}), SIGNED, FRONT)
    redness = image[..., 0] - image[..., 2]
    assert redness[100, 160] > 0.25
    assert redness[100, 40] < -0.25
    assert redness[40, 130] == pytest.approx(0, abs=0.01)


def test_a_wall_is_opened_to_show_the_one_inside_but_a_neighbour_is_not():
    maps = {ERROR: [np.full(VERTICES, 4.0), np.zeros(VERTICES)]}
    nested = Specimen("", [ball(20, (0, 0, 20)), ball(40)], maps)
    whole, _, opened, _ = (picture(nested, ERROR, view) for view in best_views(nested))
    assert {value_at(whole, 90, 100), value_at(opened, 90, 100)} == {0, 4}

    neighbours = Specimen("", [ball(20, (0, 55, 0)), ball(40)], maps)
    assert {view.name for view in best_views(neighbours)} in (
        {"the left", "the right"},
        {"above", "below"},
    )


def test_points_show_on_the_near_side_and_targets_inside_with_their_bounds():
    seen = Marks("Seen", np.array([[0.0, -40, 0]]), "#00ff00")
    place = np.array([[20.0, 0, 0]])
    target = Marks("Targets", place, "#ff0000", ["t"], starts=place - 5, radii=np.array([10.0]))
    specimen = Specimen("", [ball(40)], marks=[seen, target])
    front, back = (picture(specimen, None, view)[..., :3] for view in (FRONT, BEHIND))
    assert front[100, 100].tolist() == [0, 1, 0] != back[100, 100].tolist()
    opened = picture(specimen, None, View("", FRONT.axes, opened=True))
    red = np.flatnonzero((opened[100, :, :3] == [1, 0, 0]).all(axis=1))
    assert (red.min(), red.max()) == pytest.approx((120, 160), abs=1)


def test_a_point_behind_another_organ_is_not_drawn_on_that_one():
    peak = Marks("Peak", np.array([[0.0, 20, 0]]), "#00ff00")
    alone = Specimen("", [ball(10, (0, 30, 0))], marks=[peak])
    hidden = Specimen("", [ball(10, (0, 30, 0)), ball(10, (0, -30, 0))], marks=[peak])
    assert picture(alone, None, FRONT)[100, 100, 0] == 0 < picture(hidden, None, FRONT)[100, 100, 0]


def test_a_box_spans_the_middle_half_of_the_values():
    image = np.asarray(draw_boxes({"": np.linspace(2, 10, 81)}))
    box = np.flatnonzero((image == (0xD5, 0xE3, 0xF0)).all(axis=2).any(axis=0))
    axis = np.flatnonzero((image == (0x59, 0x65, 0x6F)).all(axis=2).any(axis=0))
    assert 10 * (box[[0, -1]] - axis[0]) / np.ptp(axis) == pytest.approx([4, 8], abs=0.03)
