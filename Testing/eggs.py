"""Made-up organs for studies, whose differences are known. They share their vertices."""

import numpy as np
from scipy.spatial.transform import Rotation

from SRDSLib import Case, Runner, Settings, Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.workflows.study import study_of
from SRDSLib.workflows.train import fit_cohort

OPTIONS = {"method": "given", "degree": 10}
SPHERE = icosphere(642)
AXES = np.array([20.0, 26.0, 34.0])
LEFT = np.array([AXES[0], 0, 0])  # where a bump lies, in LPS


def egg(rng, bump=0.0, size=1.0, rough=0.4):
    """An ellipsoid with ripples of `rough` mm and, on its left, a bump of `bump` mm."""
    waves = np.sin(SPHERE.points @ rng.normal(0, 2, (3, 8)) + rng.uniform(0, 7, 8))
    heights = rough * waves.sum(axis=1) / 2
    heights += bump * np.exp(-np.sum((SPHERE.points - [1, 0, 0]) ** 2, axis=1) / (2 * 0.25**2))
    smooth = Surface(SPHERE.points * AXES * size, SPHERE.faces)
    return Surface(smooth.points + heights[:, None] * smooth.vertex_normals(), SPHERE.faces)


def moved(surface, shift):
    return Surface(surface.points + shift, surface.faces)


def scanned(name, layers, rng, **columns):
    """A case that lies a little askew somewhere in its scanner."""
    layers = layers if isinstance(layers, dict) else {"surface": layers}
    turn, shift = Rotation.from_rotvec(rng.normal(0, 0.05, 3)), rng.normal(0, 20, 3)
    posed = {k: Surface(turn.apply(s.points) + shift, s.faces) for k, s in layers.items()}
    own = {key: str(columns.pop(key)) for key in ("subject", "phase", "group") if key in columns}
    return Case(str(name), posed, covariates=columns, **own)


def cup(rng, thickness):
    """A ventricle's walls, cut off flat at one height as a segmentation's are."""
    radius = rng.normal(22, 1)
    walls = {"inner": radius, "outer": radius + thickness}
    layers = {name: SPHERE.points * r for name, r in walls.items()}
    for points in layers.values():
        points[:, 2] = np.minimum(points[:, 2], 12)
    return {name: Surface(points, SPHERE.faces) for name, points in layers.items()}


def study(cases):
    return study_of(fit_cohort(cases, Settings(**OPTIONS), Runner()))
