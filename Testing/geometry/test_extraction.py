import itertools

import numpy as np
import pytest
from input_files import GRID, SHAPE, assert_same_surface, assert_watertight, blob, organ_of
from scipy import ndimage
from scipy.spatial.transform import Rotation

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.geometry.distance import SurfaceLocator, crossing_depth, two_way
from SRDSLib.geometry.nesting import nest_walls
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.geometry.regions import Regions, moved_origin
from SRDSLib.geometry.topology import genus
from SRDSLib.geometry.voxelise import voxelise

LUMEN = blob(radii=(4.3, 6.2, 8.4))


def test_surface_lies_on_the_true_ellipsoid():
    organ = organ_of(blob())
    (surface,) = organ.surfaces
    indices = (surface.points - GRID[:3, 3]) @ np.linalg.inv(GRID[:3, :3]).T
    radii = np.linalg.norm((indices[:, ::-1] - (11, 13, 17)) / (7.3, 9.2, 11.4), axis=1)
    assert np.abs(radii - 1).max() < 0.04
    assert_watertight(surface)
    assert organ.closed[0] is surface
    assert (organ.notes, organ.voxel_size, organ.from_mesh) == ((), (1, 1.5, 2), False)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_axis_order_and_handedness_change_only_the_triangles(order):
    voxels = blob() | blob((6, 8, 10), (4, 4, 6))
    (expected,) = organ_of(voxels).surfaces
    matrix = GRID[:, [2 - axis for axis in order[::-1]] + [3]]
    turned = voxels.transpose(order)
    flipped = moved_origin(matrix, (turned.shape[0] - 1, 0, 0)) * (1, 1, -1, 1)
    for mask in (Mask(turned, matrix), Mask(turned[::-1], flipped)):
        (surface,) = organ_of(mask).surfaces
        assert len(surface.points) == len(expected.points)
        assert two_way(surface, expected).mean < 0.05
        assert surface.volume() == pytest.approx(expected.volume(), rel=0.002)


def test_pose_moves_the_surface_and_nothing_else(rng):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.random(random_state=rng).as_matrix(), (1e5, -3e4, 7)
    moved = organ_of(Mask(blob(), pose @ GRID)).surfaces[0]
    assert_same_surface(moved, organ_of(blob()).surfaces[0].transformed(pose), 1e-6)


@pytest.mark.parametrize("density", [0.1, 0.3, 0.7])
def test_regions_are_those_of_scipy(rng, density):
    voxels = np.pad(rng.random((9, 11, 13)) < density, 1)
    regions = Regions(voxels)
    labels, count = ndimage.label(voxels)
    assert regions.sizes[regions.full].tolist() == np.bincount(labels.ravel())[1:].tolist()
    centres = ndimage.center_of_mass(voxels, labels, range(1, count + 1))
    np.testing.assert_allclose(regions.centres(regions.full)[:, ::-1], centres)
    assert np.array_equal(~regions.voxels_of(0), ndimage.binary_fill_holes(voxels))


def test_a_ragged_mask_is_watertight(rng):
    assert_watertight(organ_of(blob() & (rng.random(SHAPE) < 0.8)).surfaces[0])


def test_specks_and_cavities_change_only_the_notes():
    voxels = blob()
    voxels[0, 0, :2], voxels[11, 13, 15:18] = True, False
    organ = organ_of(voxels)
    assert_same_surface(organ.surfaces[0], organ_of(blob()).surfaces[0])
    assert [note.split(",")[0] for note in organ.notes] == [
        "Dropped 1 separate piece (6 mm^3",
        "Filled 1 cavity (9 mm^3",
    ]


@pytest.mark.parametrize("cut", [np.s_[8:], np.s_[:, :20], np.s_[:, :, 6:]])
def test_an_organ_at_the_edge_is_closed_with_a_note(cut):
    organ = organ_of(blob()[cut])
    assert_watertight(organ.surfaces[0])
    assert "may be cut off" in organ.notes[0]


@pytest.mark.parametrize("left_radius", [5, 3])
def test_left_and_right_are_the_patients(left_radius):
    # On this grid the patient's left, +x, is towards j = 0.
    left, right = blob((11, 5, 17), (left_radius,) * 3), blob((11, 20, 17), (5.5,) * 3)
    for piece, voxels in (("left", left), ("right", right), ("largest", right)):
        assert_same_surface(
            organ_of(left | right, piece=piece).surfaces[0], organ_of(voxels).surfaces[0]
        )


def test_a_thin_wall_is_hollow_even_where_its_voxels_meet_only_at_edges():
    lumen = ndimage.binary_erosion(blob())
    organ = organ_of(blob() & ~lumen, hollow=True)
    assert (organ.layer_names, organ.notes) == (("inner", "outer"), ())
    assert_same_surface(organ.surfaces[0], organ_of(lumen).surfaces[0])
    assert_same_surface(organ.surfaces[1], organ_of(blob()).surfaces[0])


@pytest.mark.parametrize("top", [24, 14], ids=["enclosed", "open at the base"])
def test_an_outer_layer_is_the_same_with_or_without_its_lining(top):
    kept = np.arange(24)[:, None, None] <= top
    inner = Mask((LUMEN & kept)[2:, 3:], moved_origin(GRID, (2, 3, 0)))
    case = Case("P7", {"inner": inner, "outer": Mask(blob() & ~LUMEN & kept, GRID)})
    organ = extract_organ(case, Settings())
    alone = [organ_of(voxels & kept).surfaces[0] for voxels in (LUMEN, blob())]
    for found, expected in zip(organ.surfaces, nest_walls(alone), strict=True):
        assert_same_surface(found, expected)
    assert crossing_depth(*organ.surfaces) < 0.02
    assert organ.notes[0].startswith("outer: Filled")


def test_layers_that_only_touch_stay_apart():
    front = np.arange(32) < 17
    case = Case("P7", {"a": Mask(blob() & front, GRID), "b": Mask(blob() & ~front, GRID)})
    surface = extract_organ(case, Settings()).surfaces[0]
    assert_same_surface(surface, organ_of(blob() & front).surfaces[0])


def share_kept(surface, part):
    return voxelise(surface, part.shape, GRID).voxels[part].mean()


@pytest.mark.parametrize("form", [(1, 1), (2, 2), (2, 3), (3, 3), "diagonal"], ids=str)
def test_a_thin_horn_is_kept_and_the_rest_is_smoothed_as_ever(form):
    body = blob(shape=(44, 48, 56))
    horn = np.zeros_like(body)
    if form == "diagonal":
        horn[tuple(np.add.outer((11, 13, 17), np.arange(25)))] = True
    else:
        horn[11 : 11 + form[0], 13 : 13 + form[1], 20:50] = True
    organ = organ_of(body | horn)
    assert share_kept(organ.closed[0], horn & ~body) > 2 / 3
    assert "thin part" in organ.notes[-1]
    assert_watertight(organ.closed[0])
    assert genus(organ.closed[0]) == 0
    plain = organ_of(body).closed[0].points
    far_side = plain[plain[:, 1] < (GRID @ (12, 0, 0, 1))[1]]
    assert SurfaceLocator(organ.closed[0]).closest(far_side).distances.max() < 0.01


@pytest.mark.parametrize(
    "unpainted",
    [np.s_[7], np.s_[11], np.s_[16], np.s_[:, 15:17], np.s_[:, :, 9], np.s_[5::2]],
    ids=str,
)
def test_unpainted_slices_are_filled(unpainted):
    voxels = blob()
    voxels[unpainted] = False
    organ = organ_of(voxels)
    assert organ.closed[0].volume() == pytest.approx(organ_of(blob()).closed[0].volume(), rel=0.04)
    assert "unpainted slice" in organ.notes[0]


@pytest.mark.parametrize("radius", [4.1, 4.5, 4.9, 5.0])
def test_two_organs_a_slice_apart_are_not_joined(radius):
    pair = blob((11, 13, 10), (radius,) * 3) | blob((11, 13, 12 + 2 * int(radius)), (radius,) * 3)
    with pytest.raises(SRDSError, match="2 pieces"):
        organ_of(pair)


def leaking_wall():
    wall = blob() & ~LUMEN
    wall[11, 13, 17:] = False
    wall[11, 13, 7] = False  # a flaw inside the wall is not the lumen
    return wall


@pytest.mark.parametrize(
    ("voxels", "options", "cause"),
    [
        (np.zeros(SHAPE, bool), {}, "empty"),
        (blob(radii=(0.5, 9, 9)), {}, "single slice"),
        (blob(radii=(1, 1, 1)), {}, "too small"),
        (blob((11, 5, 17), (4,) * 3) | blob((11, 20, 17), (5,) * 3), {}, "2 pieces .*piece="),
        (blob((5, 9, 9), (4,) * 3) | blob((17, 9, 9), (4,) * 3), {"piece": "left"}, "not a left"),
        (blob(), {"hollow": True}, "solid or has a gap"),
        (leaking_wall(), {"hollow": True}, "solid or has a gap"),
        (blob() & ~(LUMEN & (np.arange(32) != 17)), {"hollow": True}, "2 cavities"),
    ],
)
def test_refusals_name_the_case_and_the_cause(voxels, options, cause):
    with pytest.raises(SRDSError, match=f"^P7: .*{cause}"):
        organ_of(voxels, **options)
