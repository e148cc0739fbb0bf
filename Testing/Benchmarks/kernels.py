"""Distances, rays and harmonics, timed beside their peers on real organs.

Needs the `peers` extra. Times are CPU seconds, the best of a few runs, and include building every
search structure unless the job says otherwise. Each peer's answer is checked against ours.

    OPENBLAS_NUM_THREADS=1 VTK_SMP_MAX_THREADS=1 python Testing/Benchmarks/kernels.py
"""

import os
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import igl
import numpy as np
from pyshtools.expand import SHExpandLSQ
from scipy.linalg.blas import dsyrk
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkIdList, vtkPoints
from vtkmodules.vtkCommonDataModel import vtkGenericCell, vtkStaticCellLocator
from vtkmodules.vtkFiltersGeneral import vtkDistancePolyDataFilter

from SRDSLib.core.batches import batches
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import lengths, unit
from SRDSLib.correspondence.fit import fit_organ
from SRDSLib.correspondence.learning import learn_template
from SRDSLib.geometry.distance import two_way
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.geometry.polydata import to_polydata
from SRDSLib.geometry.rays import cast_rays
from SRDSLib.harmonics.basis import (
    harmonic_count,
    harmonic_degrees,
    harmonic_orders,
    real_harmonics,
)
from SRDSLib.harmonics.synthesis import angles
from SRDSLib.harmonics.transform import HarmonicTransform
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.meshes import read_mesh

DEGREE, POINTS = 20, 4002
ORGANS = {
    "hippocampus": ("hippocampus/test", ("1", "2")),
    "MRI liver": ("abdomen_mri/labels", ("1",)),
    "CT kidney": ("kidney_ct/left", ()),
}


class Row(NamedTuple):
    """Seconds for us and for the peer that `job` names, and how many times faster we are."""

    job: str
    ours: float
    peer: float
    ratio: float


def distances(data):
    """The exact two-way error between each organ and its fit."""
    rows = []
    for name in ORGANS:
        fit, truth = _fit_and_truth(data, name)
        job = f"Two-way error, {name} of {len(truth.points):,} vertices"
        ours, error = _timed(partial(two_way, fit, truth))
        for peer, measure in {
            "vtkDistancePolyDataFilter": partial(_vtk_distances, defaults=True),
            "vtkDistancePolyDataFilter, unsigned and at vertices only": _vtk_distances,
            "libigl": _igl_distances,
        }.items():
            seconds, theirs = _timed(partial(measure, fit, truth))
            np.testing.assert_allclose(
                np.hstack([error.forward, error.backward]), theirs, atol=1e-3
            )
            rows.append(_row(f"{job}: {peer}", ours, seconds))
    return rows


def rays(data):
    """Rays from each organ's centre through an icosphere's vertices, with their hits counted."""
    rows = []
    for name in ORGANS:
        truth = _fit_and_truth(data, name)[1]
        arguments = truth, truth.centre(), icosphere(POINTS).points
        ours, hits = _timed(partial(cast_rays, *arguments))
        seconds, counts = _timed(partial(_vtk_counts, *arguments))
        # VTK counts a ray through an edge twice.
        assert np.mean(hits.counts == counts) > 0.99
        job = f"{POINTS} rays, {name} of {len(truth.points):,} vertices: vtkStaticCellLocator"
        rows.append(_row(job, ours, seconds))
    return rows


def harmonics(data):
    """The least-squares coefficients of one hippocampus's x, y and z."""
    directions = icosphere(POINTS).points
    truth = _fit_and_truth(data, "hippocampus")[1]
    values = np.nan_to_num(cast_rays(truth, truth.centre(), directions).points - truth.centre())
    polar, azimuth = np.degrees(angles(directions))
    seconds, theirs = _timed(
        lambda: [SHExpandLSQ(v, 90 - polar, azimuth, DEGREE) for v in values.T]
    )
    transform = HarmonicTransform(directions, DEGREE)
    ours, coefficients = _timed(partial(transform.analyse, values))
    first, _ = _timed(lambda: HarmonicTransform(directions, DEGREE).analyse(values))
    orders = harmonic_orders(DEGREE)
    places = (orders < 0).astype(int), harmonic_degrees(DEGREE), np.abs(orders)
    np.testing.assert_allclose(coefficients.T, [found[places] for found, _ in theirs], atol=1e-8)
    job = f"Decomposition at degree {DEGREE} on {POINTS} points"
    return [
        _row(f"{job}, each shape: pyshtools", ours, seconds),
        _row(f"{job}, first shape with set-up: pyshtools", first, seconds),
    ]


def brain_harmonics(data, shapes=35, degree=80):
    """Set-up, then analysis and synthesis of a cortex as often as a cohort needs, one at a time."""
    directions = unit(read_mesh(data / "cortex/sphere.vtp").points)
    cortex = read_mesh(data / "cortex/white.vtp").points

    def decompose():
        transform = HarmonicTransform(directions, degree)
        for _ in range(shapes):
            transform.synthesise(transform.analyse(cortex))

    gram, seconds = np.zeros((harmonic_count(degree),) * 2, order="F"), 0
    for part in batches(len(directions), 4096):
        block = real_harmonics(directions[part], degree)
        seconds += _timed(partial(dsyrk, 1, block, 1, gram, trans=1, overwrite_c=1), runs=1)[0]
    job = f"{shapes} shapes at degree {degree} on {len(directions):,} points: the dense Gram matrix"
    return [_row(job, _timed(decompose, runs=1)[0], seconds)]


def all_rows(data):
    """Every row, given the folder of real data."""
    return [row for job in (distances, rays, harmonics, brain_harmonics) for row in job(data)]


def _row(job, ours, peer):
    return Row(job, ours, peer, peer / ours)


def _timed(function, runs=5):
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


@cache
def _fit_and_truth(data, name):
    """The harmonic surface of the case with the largest file in a set, and its real surface."""
    folder, labels = ORGANS[name]
    settings = Settings(labels=labels, method="map")
    case = max(find_cases([data / folder], settings), key=lambda c: c.paths[0].stat().st_size)
    organ = extract_organ(case.read(settings), settings)
    template = learn_template([organ], settings)
    fit = fit_organ(template, organ, degree=DEGREE, points=POINTS)
    sampling = template.samplings(DEGREE, POINTS)[0]
    return sampling.surface(fit.coefficients[0], mirrored=fit.mirrored), organ.closed[0]


def _igl_distances(a, b):
    pairs = ((a, b), (b, a))
    squares = [igl.point_mesh_squared_distance(p.points, q.points, q.faces)[0] for p, q in pairs]
    return np.sqrt(np.hstack(squares))


def _vtk_distances(a, b, *, defaults=False):
    """By default the filter also finds signs, and distances from the triangles' centres."""
    measure = vtkDistancePolyDataFilter()
    measure.SetInputData(0, to_polydata(a))
    measure.SetInputData(1, to_polydata(b))
    if not defaults:
        measure.ComputeCellCenterDistanceOff()
        measure.SignedDistanceOff()
    measure.Update()
    outputs = measure.GetOutput(), measure.GetSecondDistanceOutput()
    return np.abs(np.hstack([vtk_to_numpy(o.GetPointData().GetArray("Distance")) for o in outputs]))


def _vtk_counts(surface, origin, directions):
    locator = vtkStaticCellLocator()
    locator.SetDataSet(to_polydata(surface))
    locator.BuildLocator()
    ends = origin + directions * 1.01 * lengths(surface.points - origin).max()
    start, points, faces, cell = origin.tolist(), vtkPoints(), vtkIdList(), vtkGenericCell()
    counts = []
    for end in ends.tolist():
        locator.IntersectWithLine(start, end, 0.0, points, faces, cell)
        counts.append(faces.GetNumberOfIds())
    return counts


if __name__ == "__main__":
    for row in all_rows(Path(os.environ.get("SRDS_DATA", "../shared/data"))):
        print(f"{row.ours * 1e3:9.2f} ms {row.peer * 1e3:9.1f} ms {row.ratio:7.1f}x  {row.job}")
