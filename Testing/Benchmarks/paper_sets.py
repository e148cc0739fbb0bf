"""What stands in for each of the paper's sets, whose data is not public."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from real_cases import abdomen, heartbeat
from scipy.spatial import KDTree

from SRDSLib import Case, Settings
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.meshes import read_mesh
from SRDSLib.simulation import organs
from SRDSLib.simulation.deformations import Simulator
from SRDSLib.simulation.settings import DEPTH_IN_RADII, SimulationSettings

LEAST_GAP = 0.15  # from a test's contact to any in training, in radii of the organ
SCAN_SPACING = 1.2  # mm
_DRAWN_FOR_EACH_KEPT = 10
_FAMILIAR_CASES, _FAMILIAR_DEPTH = 10, 0.7
_KIDNEY_DEFORMATIONS = 25
_CAVITY = 3


@dataclass(frozen=True)
class StandIn:
    """Cases to train on and to test. The tests' `depths` and least `gap` are in mm.

    `familiar` cases repeat training's own tools less deeply: a control, and no fair test.
    `smoothed` says that errors are measured against the harmonic surfaces.
    """

    training: list
    tested: list
    degree: int
    familiar: tuple = ()
    sphere: tuple = ()
    smoothed: bool = False
    depths: tuple = ()
    gap: float | None = None


def brain(data):
    stand_in = _simulated({"cortex": read_mesh(data / "cortex" / "white.vtp")}, 35, 35, degree=80)
    return [replace(stand_in, sphere=(data / "cortex" / "sphere.vtp",))]


def gallbladder(data):
    return [_simulated({"pear": organs.pear()}, 250, 114, degree=25)]


def bladder(data):
    inner, outer = organs.bladder()
    return [_simulated({"inner": inner, "outer": outer}, 74, 46, degree=30)]


def kidney_meshes(data):
    (rest,) = _resting_kidneys(data, 1)
    return [_simulated(rest.layers, 20, 11, degree=20)]


def one_kidney(data):
    (meshes,) = kidney_meshes(data)
    parts = ("training", "tested", "familiar")
    return [replace(meshes, **{part: _scanned(getattr(meshes, part)) for part in parts})]


def three_kidneys(data):
    """For each kidney: the others' deformations and its resting shape, then its deformations."""
    resting, deformed, depths = _resting_kidneys(data, 3), [], []
    for seed, rest in enumerate(resting):
        simulator = Simulator(list(rest.layers.values()))
        deformations = list(simulator.deformations(_KIDNEY_DEFORMATIONS, seed=seed))
        deformed.append(_scanned(_cases(rest.name, rest.layers, deformations)))
        depths.append(tuple(deformation.depth for deformation in deformations))
    return [
        StandIn(
            [rest, *(case for cases in deformed if cases is not own for case in cases)],
            own,
            degree=20,
            depths=own_depths,
        )
        for rest, own, own_depths in zip(_scanned(resting), deformed, depths, strict=True)
    ]


def ventricles(data):
    """For each third of the patients: everything but its systoles, and then those."""
    settings = Settings(labels=_CAVITY)
    files = find_cases([data / "ventricles" / "cohort.csv"], settings)
    cases = [file.read(settings) for file in files]
    patients = sorted({case.subject for case in cases})
    for third in range(3):
        tested = [c for c in cases if c.subject in patients[third::3] and c.phase == "ES"]
        names = {case.name for case in tested}
        yield StandIn([c for c in cases if c.name not in names], tested, degree=25, smoothed=True)


def one_heartbeat(data):
    cases = [replace(case, layers={"inner": case.layers["inner"]}) for case in heartbeat(data)]
    training = [case for phase, case in enumerate(cases) if phase % 3 != 1]
    return [StandIn(training, cases[1::3], degree=25, smoothed=True)]


def _simulated(layers, training, tested, *, degree):
    """Deformations at the simulator's defaults. Training keeps clear of the tests' places."""
    surfaces = list(layers.values())
    simulator = Simulator(surfaces)
    radius = np.cbrt(3 * max(surface.volume() for surface in surfaces) / (4 * np.pi))
    places = simulator.draw_contacts(tested + _DRAWN_FOR_EACH_KEPT * training, seed=0)
    unseen, others = np.split(places, [tested])
    seen = others[KDTree(unseen).query(others)[0] >= LEAST_GAP * radius][:training]
    trained = list(simulator.deformations(training, seed=1, contacts=seen))
    tests = list(simulator.deformations(tested, seed=2, contacts=unseen))

    gentler = SimulationSettings(depth=_FAMILIAR_DEPTH * DEPTH_IN_RADII * radius)
    repeats = Simulator(surfaces, settings=gentler).deformations(training, seed=1, contacts=seen)
    # Where strain stopped a tool, its repeat is the same shape or comes from another tool.
    familiar = (
        repeat
        for repeat, first in zip(repeats, trained, strict=True)
        if np.allclose(repeat.direction, first.direction) and repeat.depth < 0.8 * first.depth
    )
    gaps = KDTree([each.contact for each in trained]).query([each.contact for each in tests])[0]
    return StandIn(
        _cases("training", layers, trained),
        _cases("test", layers, tests),
        degree,
        familiar=tuple(_cases("familiar", layers, islice(familiar, _FAMILIAR_CASES))),
        depths=tuple(deformation.depth for deformation in tests),
        gap=gaps.min(),
    )


def _cases(name, layer_names, deformations):
    return [
        Case(f"{name} {number}", dict(zip(layer_names, deformation.layers, strict=True)))
        for number, deformation in enumerate(deformations)
    ]


def _resting_kidneys(data, count):
    return [
        Case(case.name, {"kidney": extract_organ(case, Settings()).closed[0]})
        for case in abdomen(data, "right kidney")[:count]
    ]


def _scanned(cases):
    """Label maps, each on a grid of its own, so that no correspondence is left."""
    return [
        Case(case.name, {"kidney": voxelise_at([case.layers["kidney"]], SCAN_SPACING)[0]})
        for case in cases
    ]
