"""The method "given": keeping the meshes' own correspondence, and testing that it is one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.correspondence.cohort import priors_of, superimposed
from SRDSLib.correspondence.laying import lay
from SRDSLib.correspondence.pose import LEFT_TO_RIGHT, find_pose
from SRDSLib.correspondence.sample import Run, over
from SRDSLib.correspondence.shared_mesh import SharedMesh, winding
from SRDSLib.correspondence.sphere_map import is_sphere
from SRDSLib.correspondence.stages import MATCH
from SRDSLib.correspondence.target import Target
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.organ import Organ
from SRDSLib.harmonics.basis import at_degree

_FEWEST_VERTICES = 600  # that carry the default degree
_NEGLIGIBLE = 0.03  # of the organ's size
# A cohort is doubted sooner than one later shape, so that a cohort that passed stays "given".
_COHORT_SLACK, _CASE_SLACK = 1.4, 1.8


def given_template(
    organs: Sequence[Organ],
    mirror: bool,
    sphere: Sequence[Surface] | None,
    *,
    asked: bool,
    run: Run,
) -> Template | None:
    """The template of meshes that share triangles. Unless `asked`, None if they don't match."""
    alike = _largest_family([organ for organ in organs if organ.from_mesh], mirror)
    if asked and not alike:
        raise SRDSError(
            "The method 'given' needs meshes that share their vertices, and these are label maps. "
            "Use --method auto or map."
        )
    if not asked and (len(alike) < len(organs) or not all(map(_can_be_laid, alike[0].closed))):
        return None
    typical = _medoid(alike)
    if sphere is not None and len(sphere) != len(typical.closed):
        raise SRDSError(f"Give --sphere once for each of the {len(typical.closed)} layers.")
    spheres = [None] * len(typical.closed) if sphere is None else sphere
    meshes = tuple(map(lay, typical.surfaces, typical.closed, spheres))
    reference = _low_shape(meshes, typical)
    alone = priors_of(superimposed(reference[None], reference))
    template = Template("given", alone, mirror, meshes=meshes)
    if not asked and not all(over(run, partial(corresponds, template, slack=_COHORT_SLACK), alike)):
        return None
    shapes = superimposed(np.array([_low_shape(meshes, organ) for organ in alike]), reference)
    return replace(template, priors=priors_of(shapes))


def handedness(template: Template, organ: Organ) -> int:
    """1 if the organ is a mesh with the template's triangles, -1 if they are mirrored, else 0."""
    faces = [mesh.faces for mesh in template.meshes]
    return _common_winding(faces, organ, template.mirror) if organ.from_mesh else 0


def corresponds(template: Template, organ: Organ, slack: float = _CASE_SLACK) -> bool:
    """Whether the vertices say about what the surfaces do.

    Equal triangles prove nothing: a parameterisation may be turned on its surface. It then takes
    far more to carry the template's vertices to the organ's than to carry it onto the surface.
    """
    mean = np.array([prior.mean for prior in template.priors])
    by_vertices = _distance(_low_shape(template.meshes, organ), mean)
    if by_vertices < _NEGLIGIBLE:
        return True
    by_surface = _distance(find_pose(template, Target(organ.closed), "").shapes, mean)
    return by_vertices < _NEGLIGIBLE + slack * by_surface


def _distance(shape: Array, mean: Array) -> float:
    gaps = superimposed(shape, mean) - superimposed(mean, mean)
    return float(np.sqrt(np.sum(gaps**2) / len(mean)))


def _low_shape(meshes: Sequence[SharedMesh], organ: Organ) -> Array:
    """Coefficients (layers, harmonics, 3), a mirrored organ's reflected back."""
    layers = []
    for mesh, layer in zip(meshes, organ.closed, strict=True):
        transform = mesh.transform(min(MATCH.degree, mesh.highest_degree))
        layers.append(at_degree(transform.analyse(layer.points), MATCH.degree))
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


def _can_be_laid(layer: Surface) -> bool:
    return is_sphere(layer) and len(layer.points) >= _FEWEST_VERTICES
