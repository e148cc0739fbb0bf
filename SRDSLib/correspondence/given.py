"""The method "given": keeping the meshes' own correspondence, and testing that it is one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import LEFT_TO_RIGHT
from SRDSLib.core.surface import Array, Surface, lengths, unit
from SRDSLib.correspondence.match import NEGLIGIBLE, match, shape_distance
from SRDSLib.correspondence.sampling import VERTICES_PER_HARMONIC, SharedMesh
from SRDSLib.correspondence.spherical_map import is_sphere, map_to_sphere, own_map, ridge_fit
from SRDSLib.correspondence.target import TargetOrgan, TargetSurface
from SRDSLib.correspondence.template import SCANNER_AXES, Run, Template, survivors
from SRDSLib.correspondence.warp import TEMPLATE_DEGREE
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.organ import Organ
from SRDSLib.harmonics.basis import (
    at_degree,
    harmonic_count,
    place,
    real_harmonics,
)
from SRDSLib.harmonics.transform import icosphere_transform
from SRDSLib.registration.matching import MeshMatcher
from SRDSLib.registration.procrustes import centroid_size, procrustes_pose

# A cohort is doubted sooner than one later shape, so that a cohort that passed stays "given".
_COHORT_SLACK, _CASE_SLACK = 1.4, 1.8
_FINE = 16_002  # vertices of a fit that a mesh is laid on
_CORRECTIONS = 40
# Fewer vertices must stay evenly spread to carry the degree, and more would take too long.
_CORRECTABLE = range(900, 12_000)


def given_template(
    organs: Sequence[Organ], settings: Settings, sphere: Sequence[Surface] | None, run: Run
) -> Template | None:
    """The template of meshes that share triangles. Unless asked for, None if "map" is better."""
    asked = settings.method == "given" or sphere is not None
    alike = _largest_family([organ for organ in organs if organ.from_mesh], settings.mirror)
    if asked and not alike:
        raise SRDSError(
            "The method 'given' needs meshes that share their vertices, and these are label maps. "
            "Use ",
            Option("method", "auto"),
            ".",
        )
    degree = TEMPLATE_DEGREE if settings.degree == "auto" else settings.degree
    # A lone mesh has no correspondence to keep.
    if not asked and (len(alike) < max(len(organs), 2) or not _can_carry(alike[0], degree)):
        return None
    typical = _medoid(alike)
    if sphere is not None and len(sphere) != len(typical.closed):
        raise SRDSError(
            "Give ", Option("sphere"), f" once for each of the {len(typical.closed)} layers."
        )
    spheres = [None] * len(typical.closed) if sphere is None else sphere
    meshes = tuple(map(_on_sphere, typical.surfaces, typical.closed, spheres))
    reference = _own_shape(meshes, typical)
    reference[:, 0] -= reference[:, 0].mean(axis=0)
    reference /= centroid_size(reference)
    template = Template(
        "given", reference, SCANNER_AXES, mirror=settings.mirror, meshes=meshes, vouched=asked
    )
    if not asked and not all(
        survivors(run, partial(corresponds, template, slack=_COHORT_SLACK), alike)
    ):
        return None
    shapes = [_own_shape(meshes, organ) for organ in alike]
    aligned = [place(shape, procrustes_pose(reference, shape).inverse()) for shape in shapes]
    return replace(template, means=np.mean(aligned, axis=0))


def handedness(template: Template, organ: Organ) -> int:
    """1 if the organ is a mesh with the template's triangles, -1 if they are mirrored, else 0."""
    faces = [mesh.faces for mesh in template.meshes]
    return _common_winding(faces, organ, template.mirror) if organ.from_mesh else 0


def corresponds(template: Template, organ: Organ, slack: float = _CASE_SLACK) -> bool:
    """Whether the vertices say about what the surfaces do.

    Equal triangles prove nothing: a parameterisation may be turned on its surface. It then takes
    far more to carry the template's vertices to the organ's than to carry it onto the surface.
    """
    by_vertices = shape_distance(_own_shape(template.meshes, organ), template.means)
    if by_vertices < NEGLIGIBLE:
        return True
    found = match(template, TargetOrgan(organ))
    by_surface = shape_distance(place(found.coefficients, found.pose.inverse()), template.means)
    return by_vertices < NEGLIGIBLE + slack * by_surface


def _own_shape(meshes: Sequence[SharedMesh], organ: Organ) -> Array:
    """Coefficients (layers, harmonics, 3), a mirrored organ's reflected back."""
    layers = []
    for mesh, layer in zip(meshes, organ.closed, strict=True):
        transform = mesh.transform(min(TEMPLATE_DEGREE, mesh.highest_degree))
        layers.append(at_degree(transform.analyse(layer.points), TEMPLATE_DEGREE))
    mirrored = winding(meshes[0].faces, organ.closed[0].faces) < 0
    return np.asarray(np.array(layers) @ (LEFT_TO_RIGHT if mirrored else np.eye(3)))


def _medoid(organs: Sequence[Organ]) -> Organ:
    """By the distances from the centre to each vertex, which neither pose nor mirroring changes."""
    vertices = [np.vstack([layer.points for layer in organ.closed]) for organ in organs]
    radii = np.array([lengths(points - points.mean(axis=0)) for points in vertices])
    radii /= radii.mean(axis=1, keepdims=True)
    oddness = [np.abs(radii - row).mean() for row in radii]
    return organs[int(np.round(oddness, 9).argmin())]


def _common_winding(faces: Sequence[Array], organ: Organ, mirror: bool) -> int:
    signs = {winding(ours, layer.faces) for ours, layer in zip(faces, organ.closed, strict=True)}
    return 1 if signs == {1} else -1 if mirror and signs == {-1} else 0


def _largest_family(organs: Sequence[Organ], mirror: bool) -> list[Organ]:
    families: list[list[Organ]] = []
    for organ in organs:
        for family in families:
            if _common_winding([layer.faces for layer in family[0].closed], organ, mirror):
                family.append(organ)
                break
        else:
            families.append([organ])
    return max(families, key=len, default=[])


def _can_carry(organ: Organ, degree: int) -> bool:
    fewest = VERTICES_PER_HARMONIC * harmonic_count(max(degree, TEMPLATE_DEGREE))
    return all(len(layer.points) >= fewest for layer in organ.closed)


def winding(faces: Array, other: Array) -> int:
    """1 for the same triangles in any order, -1 for the same ones turned over, and else 0."""
    if faces.shape != other.shape:
        return 0
    if np.array_equal(faces, other):
        return 1
    ours = _in_order(faces)
    return next((s for s in (1, -1) if np.array_equal(ours, _in_order(other[:, ::s]))), 0)


def _in_order(faces: Array) -> Array:
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return np.asarray(faces[np.lexsort(faces.T)])


def _on_sphere(surface: Surface, closed: Surface, sphere: Surface | None = None) -> SharedMesh:
    """From a user's mesh, the same with caps, and the user's own map to the sphere if any."""
    directions = _our_map(surface, closed) if sphere is None else _users_map(closed, sphere)
    return SharedMesh(directions, closed.faces, len(surface.points), len(surface.faces))


def _our_map(surface: Surface, closed: Surface) -> Array:
    if not is_sphere(closed):
        return _nearest_on_own_map(closed)
    count = len(closed.points)
    if 10 * round(np.sqrt((count - 2) / 10)) ** 2 + 2 == count:
        sphere = icosphere(count)
        if sign := winding(closed.faces, sphere.faces):
            return np.asarray(sign * sphere.points)
    # Equal shares spread the vertices evenly, which keeps least squares sound at high degrees.
    if count not in _CORRECTABLE:
        return map_to_sphere(closed, np.ones(len(closed.faces)))
    areas = closed.face_areas()
    shares = np.sqrt(np.clip(areas / np.median(areas), 0.25, 4))
    shares[len(surface.faces) :] *= 0.3
    return _corrected(map_to_sphere(closed, shares), closed)


def _nearest_on_own_map(mesh: Surface) -> Array:
    """A mesh with a handle has no map, so each vertex borrows its place from a genus-0 fit."""
    sphere = icosphere(_FINE)
    fitted = icosphere_transform(_FINE, TEMPLATE_DEGREE).synthesise(
        own_map([TargetSurface(mesh)])[0]
    )
    feet = MeshMatcher.of(Surface(fitted, sphere.faces)).match(mesh.points)
    return unit(np.einsum("pc,pca->pa", feet.shares, sphere.points[feet.corners]))


def _corrected(directions: Array, mesh: Surface) -> Array:
    """Slide each direction to where the harmonic surface passes nearest its vertex, and refit.

    The vertices cannot move, but their places on the sphere are ours to choose (Hoschek 1988).
    """
    weights, velocity = np.ones(len(directions)), np.zeros_like(directions)
    for _ in range(_CORRECTIONS):
        basis = real_harmonics(directions, TEMPLATE_DEGREE)
        shape = ridge_fit(basis, mesh.points, weights)
        fitted = basis @ shape
        residuals = mesh.points - fitted
        squares = lengths(residuals) ** 2
        if squares.max() < (0.003 * mesh.size()) ** 2:
            break
        weights = 1 + 0.2 * np.minimum(squares / squares.mean(), 20)
        east = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=1)]))
        ways = np.stack([east, np.cross(directions, east)], axis=1)
        nudged = (
            real_harmonics((directions[:, None] + 1e-6 * ways).reshape(-1, 3), TEMPLATE_DEGREE)
            @ shape
        )
        jacobian = (nudged.reshape(ways.shape) - fitted[:, None]) / 1e-6
        metrics = jacobian @ jacobian.swapaxes(1, 2)
        metrics += 0.04 * metrics[:, [0, 1], [0, 1]].mean() * np.eye(2)
        steps = np.linalg.solve(metrics, jacobian @ residuals[..., None])
        velocity = 0.8 * velocity + np.sum(steps * ways, axis=1)
        directions = unit(directions + velocity)
    return directions


def _users_map(closed: Surface, sphere: Surface) -> Array:
    if len(sphere.points) != len(closed.points) or not winding(closed.faces, sphere.faces):
        raise SRDSError(
            Option("sphere"),
            " must have the meshes' own vertices and triangles, and they must be closed. "
            "Give the map that belongs to them, or leave it out.",
        )
    # |p|^2 = 2 c.p + k is linear in the centre, and holds however uneven the vertices are.
    design = np.column_stack([2 * sphere.points, np.ones(len(sphere.points))])
    offsets = sphere.points - np.linalg.lstsq(design, lengths(sphere.points) ** 2)[0][:3]
    if np.ptp(lengths(offsets)) > 0.05 * lengths(offsets).mean():
        raise SRDSError(Option("sphere"), " is not round. Give the meshes' map to the sphere.")
    directions = unit(offsets)
    return directions if Surface(directions, closed.faces).volume() > 0 else -directions
