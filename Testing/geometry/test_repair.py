import numpy as np
import pytest
from input_files import assert_same_surface, assert_watertight, egg, organ_of, together
from vtkmodules.vtkCommonDataModel import vtkCellArray

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface
from SRDSLib.geometry.polydata import from_polydata, from_polygons, to_polydata

EGG = egg()


def test_a_sound_mesh_is_untouched():
    organ = organ_of(EGG)
    assert organ.surfaces[0] is organ.closed[0] is EGG
    assert (organ.notes, organ.voxel_size, organ.from_mesh) == ((), None, True)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 1.0])
def test_inverted_faces_are_turned_and_keep_their_numbering(rng, share):
    turned = rng.random((len(EGG.faces), 1)) < share
    mesh = Surface(EGG.points, np.where(turned, EGG.faces[:, ::-1], EGG.faces))
    assert_same_surface(organ_of(mesh).surfaces[0], EGG, 0)


@pytest.mark.parametrize("rounding", [0, 1e-5])
@pytest.mark.parametrize("double_sided", [False, True])
def test_loose_triangles_are_joined(rng, rounding, double_sided):
    corners = EGG.points[EGG.faces.ravel()]
    faces = np.arange(len(corners)).reshape(-1, 3)
    faces = np.concatenate([faces, faces[:, ::-1]]) if double_sided else faces
    organ = organ_of(Surface(corners + rounding * rng.normal(size=corners.shape), faces))
    (surface,) = organ.closed
    assert len(surface.points) == len(EGG.points)
    np.testing.assert_allclose(surface.points[surface.faces], EGG.points[EGG.faces], atol=1e-4)


def test_fins_repeats_specks_and_stray_points_are_dropped():
    a, b, _ = EGG.faces[0]
    points = np.concatenate([EGG.points, [2 * EGG.points[a], [99, 99, 99]]])
    faces = np.concatenate([EGG.faces, EGG.faces[:3], [[a, b, len(EGG.points)], [a, a, b]]])
    mesh = together(Surface(points, faces), egg(12, 0.1, (80, 0, 0)))
    assert_same_surface(organ_of(mesh).closed[0], EGG, 0)


def test_a_pinched_vertex_is_parted():
    top, bottom = sorted([EGG.points[:, 2].argmax(), EGG.points[:, 2].argmin()])
    points = EGG.points.copy()
    points[top] = (5, -30, 12)
    organ = organ_of(Surface(points, np.where(EGG.faces == bottom, top, EGG.faces)))
    assert_watertight(organ.closed[0])
    assert len(organ.closed[0].points) == len(EGG.points)
    assert "Parted the surface at 1 pinch." in organ.notes


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_faults_ends_watertight(seed):
    rng = np.random.default_rng(seed)
    faces = EGG.faces[rng.random(len(EGG.faces)) > 0.15]
    faces = np.where(rng.random((len(faces), 1)) < 0.3, faces[:, ::-1], faces)
    organ = organ_of(Surface(EGG.points, rng.permutation(np.concatenate([faces, faces[:9]]))))
    assert_watertight(organ.closed[0])
    assert organ.closed[0].volume() == pytest.approx(EGG.volume(), rel=0.1)


def test_caps_come_last_match_the_mesh_and_depend_on_its_triangles_alone(rng):
    whole = egg(2562)
    cup = Surface(whole.points, whole.faces[whole.face_centres()[:, 2] < 17])
    organ = organ_of(cup)
    (surface,), (closed,) = organ.surfaces, organ.closed
    assert_watertight(closed)
    assert np.array_equal(closed.points[: len(surface.points)], surface.points)
    assert np.array_equal(closed.faces[: len(surface.faces)], surface.faces)
    cap = Surface(closed.points, closed.faces[len(surface.faces) :])
    assert np.minimum(cap.face_normals()[:, 2], 0).sum() > -0.001 * cap.face_areas().sum()
    assert 0.5 < np.median(cap.face_areas()) / np.median(surface.face_areas()) < 2
    bent = Surface(cup.points * (1, 2, 3) + rng.normal(0, 0.1, cup.points.shape), cup.faces)
    assert np.array_equal(organ_of(bent).closed[0].faces, closed.faces)


def test_a_shell_inside_is_a_cavity_or_the_inner_wall():
    inner = egg(scale=0.8)
    mesh = together(Surface(inner.points, inner.faces[:, ::-1]), EGG)
    filled, hollow = organ_of(mesh), organ_of(mesh, hollow=True)
    assert_same_surface(filled.surfaces[0], EGG)
    assert filled.notes[0].startswith("Filled 1 cavity")
    assert_same_surface(hollow.surfaces[0], inner)
    assert_same_surface(hollow.surfaces[1], EGG)


def test_a_piece_is_chosen_by_side():
    left = egg(scale=0.9, centre=(90, -30, 12))
    assert_same_surface(organ_of(together(EGG, left), piece="left").surfaces[0], left)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [
        (together(EGG, egg(centre=(90, 0, 0))), "2 pieces"),
        (Surface(EGG.points * (1, np.nan, 1), EGG.faces), "NaN"),
        (Surface(EGG.points[:-1], EGG.faces), "not among its 161"),
        (Surface(EGG.points, EGG.faces[:0]), "no faces"),
        (Surface(EGG.points * (1, 1, 0), EGG.faces), "flat"),
        (Surface(EGG.points, (np.arange(5)[:, None] + np.arange(3)) % 5), "twist"),
    ],
)
def test_refusals_name_the_case_and_the_cause(mesh, cause):
    with pytest.raises(SRDSError, match=f"^P7: .*{cause}"):
        organ_of(mesh)


def test_a_concave_polygon_is_cut_inside_itself():
    points = np.array([[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0.0]])
    surface = from_polygons(points, np.array([2, 6]), np.array([0, 1, *range(6)]))
    assert surface.face_areas().sum() == surface.face_normals()[:, 2].sum() == 3


def test_a_strip_faces_one_way():
    mesh, strips = to_polydata(Surface(EGG.points, EGG.faces[:0])), vtkCellArray()
    strips.InsertNextCell(4, [0, 1, 2, 3])
    strips.InsertNextCell(3, [4, 5, 6])
    mesh.SetStrips(strips)
    assert from_polydata(mesh).faces.tolist() == [[0, 1, 2], [2, 1, 3], [4, 5, 6]]
