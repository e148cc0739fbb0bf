"""Shapes with a known correspondence, and short ways to learn from and fit them."""

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib.core.case import Case
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Surface, lengths, unit
from SRDSLib.correspondence.fit import fit_organ
from SRDSLib.correspondence.learning import learn_template
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.geometry.voxelise import voxelise_at


def lumpy(directions):
    """A star-shaped organ about 70 mm long with no symmetry, at these places on the sphere."""
    lumps = unit(np.array([[1, 0.2, 0.5], [-0.3, 1, -0.6], [0.1, -0.5, 1]]))
    radii = 1 + np.exp((directions @ lumps.T - 1) / 0.2) @ [0.35, 0.25, -0.2]
    return directions * radii[:, None] * [16, 23, 34]


def star(points=2562):
    sphere = icosphere(points)
    return Surface(lumpy(sphere.points), sphere.faces)


def c_tube(arc=4.7, bend=30.0, radius=7.0):
    """A tube with round ends, bent through `arc` radians, so that its centre is outside it."""
    sphere = icosphere(5762)
    x, y, z = sphere.points.T
    length, cap = arc * bend, np.pi * radius / 2
    along = np.arccos(np.clip(-z, -1, 1)) / np.pi * (length + 2 * cap)
    polar = (np.clip(along, 0, cap) + np.clip(along - length - cap, 0, cap)) / radius
    angle = (np.clip(along - cap, 0, length) - radius * np.cos(polar)) / bend
    around, girth = np.arctan2(y, x), radius * np.sin(polar)
    out, up = bend + girth * np.cos(around), -girth * np.sin(around)
    return Surface(np.column_stack([out * np.cos(angle), out * np.sin(angle), up]), sphere.faces)


def warped(surface, rng, amount=0.05):
    """The same vertices after a smooth random warp of space."""
    size = surface.size()
    centres = surface.points[rng.integers(len(surface.points), size=6)]
    weights = np.exp(-((lengths(surface.points[:, None] - centres) / size) ** 2))
    moves = weights @ rng.normal(size=(6, 3)) * amount * size
    return Surface(surface.points + moves, surface.faces)


def random_pose(rng):
    return Similarity(Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(size=3) * 50)


def as_meshes(*layers):
    return _organ(layers)


def as_labels(*layers, spacing=1.5):
    return _organ(voxelise_at(layers, spacing))


def _organ(layers):
    return extract_organ(Case("case", {str(i): part for i, part in enumerate(layers)}), Settings())


def degrees_between(rotations, rotation):
    """180 to a mirror image."""
    cosines = (np.sum(rotations * rotation, axis=(-2, -1)) - 1) / 2
    alike = np.linalg.det(rotations) * np.linalg.det(rotation) > 0
    return np.degrees(np.arccos(np.where(alike, np.clip(cosines, -1, 1), -1)))


def learn(organs, *, sphere=None, **settings):
    return learn_template(organs, Settings(**settings), sphere=sphere)


def fit(template, organ, degree=20, points=4002, **options):
    return fit_organ(template, organ, degree=degree, points=points, **options)


def shown(template, result, layer=0):
    """The surface of a fit at degree 20."""
    sampling = template.samplings(20, 4002)[layer]
    return sampling.surface(result.coefficients[layer], mirrored=result.mirrored)


def hausdorff(result):
    return max(error.hausdorff for error in result.errors)
