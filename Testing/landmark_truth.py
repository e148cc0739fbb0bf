"""Judging a correspondence by raters' landmarks, which the fit never sees."""

from dataclasses import replace

import numpy as np
from real_cases import read_cases

import SRDSLib as srds
from SRDSLib.core.surface import lengths
from SRDSLib.geometry.distance import SurfaceLocator
from SRDSLib.io.points import read_landmarks


def bones(data, bone, count=None):
    """The cases, with the side that ends a name, and their landmarks (cases, landmarks, 3)."""
    cases = read_cases(data / bone / "meshes", count=count)
    marks = [read_landmarks(data / bone / "landmarks" / f"{case.name}.csv") for case in cases]
    sided = [replace(case, side=case.name.partition("_")[2]) for case in cases]
    return sided, np.array([[each[name] for name in sorted(each)] for each in marks])


def transfer_errors(surfaces, landmarks):
    """(cases, landmarks) mm from each landmark to the median of where the other cases put it."""
    points = np.array([surface.points for surface in surfaces])
    carried = []
    for surface, marks in zip(surfaces, landmarks, strict=True):
        feet = SurfaceLocator(surface).closest(marks)
        corners = surface.faces[feet.faces]
        spokes = surface.points[corners] - feet.points[:, None]
        shares = lengths(np.cross(np.roll(spokes, 1, axis=1), np.roll(spokes, 2, axis=1))) + 1e-12
        shares /= shares.sum(axis=1, keepdims=True)
        carried.append(np.einsum("lc,nlcx->nlx", shares, points[:, corners]))
    others = [np.delete(carried, case, axis=0)[:, case] for case in range(len(surfaces))]
    return lengths(np.median(others, axis=1) - landmarks)


def landmark_errors(data, bone, count=None):
    cases, landmarks = bones(data, bone, count)
    results = srds.fit(cases, mirror=any(case.side for case in cases))
    return transfer_errors([case.surfaces[0] for case in results.cases], landmarks)
