"""Correspondence judged by truths that the fit never sees, beside coherent point drift.

PYTHONPATH=Testing python Testing/Benchmarks/anatomy.py [landmarks] [peer] [septum] ...
"""

import sys
import time
from dataclasses import replace

import numpy as np
from landmark_truth import bones, transfer_errors
from matching import degrees_between
from real_cases import abdomen, ct_kidneys, data_folder, read_cases

import SRDSLib as srds
from SRDSLib.core.surface import lengths, unit
from SRDSLib.correspondence.fit import fit_organ
from SRDSLib.correspondence.learning import learn_template
from SRDSLib.correspondence.match import match
from SRDSLib.correspondence.target import TargetOrgan
from SRDSLib.geometry.distance import SurfaceLocator
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.io.discovery import find_cases
from SRDSLib.registration.kernels import gaussian_kernels

BONES = ("femur", "hip", "vertebra")
MIRROR = np.diag([-1.0, 1, 1, 1])


def _row(name, bone, errors, seconds):
    print(
        f"| {name} | {bone} | {np.median(errors):.2f} ({np.percentile(errors, 95):.1f}) | "
        f"{seconds / len(errors):.2f} CPU s a case |",
        flush=True,
    )


def landmarks(data):
    for bone in BONES:
        (cases, marks), start = bones(data, bone), time.process_time()
        results = srds.fit(cases, mirror=bone != "vertebra")
        seconds = time.process_time() - start
        _row("SRDS", bone, transfer_errors([c.surfaces[0] for c in results.cases], marks), seconds)


def peer(data, points=400):
    """pycpd, affine and then deformable at its defaults, from the middle case's mesh."""
    from pycpd import AffineRegistration, DeformableRegistration

    def sample(surface):
        areas = surface.face_areas()
        picks = np.random.default_rng(0).choice(len(areas), points, p=areas / areas.sum())
        return (surface.face_centres()[picks] - surface.centre()) / surface.size()

    for bone in BONES:
        (cases, marks), start, fitted = bones(data, bone), time.process_time(), []
        flips = [MIRROR if case.side == "left" else np.eye(4) for case in cases]
        meshes = [c.layers["surface"].transformed(f) for c, f in zip(cases, flips, strict=True)]
        template = meshes[len(meshes) // 2]
        vertices = (template.points - template.centre()) / template.size()
        for mesh, flip in zip(meshes, flips, strict=True):
            affine = AffineRegistration(X=sample(mesh), Y=sample(template))
            placed = affine.register()[0]
            drift = DeformableRegistration(X=sample(mesh), Y=placed)
            drift.register()
            moved = affine.transform_point_cloud(vertices)
            moved = moved + gaussian_kernels(moved, placed, [drift.beta])[0] @ drift.W
            on_mesh = SurfaceLocator(mesh).closest(moved * mesh.size() + mesh.centre()).points
            fitted.append(srds.Surface(on_mesh @ flip[:3, :3], template.faces))
        _row("pycpd", bone, transfer_errors(fitted, marks), time.process_time() - start)


def septum(data):
    """Where on the sphere the outer wall faces the right ventricle, and the turn from ED to ES."""
    table, layers = data / "ventricles" / "cohort.csv", {"inner": [3], "outer": [2, 3]}
    results, settings = srds.fit(table, layers=layers), srds.Settings(labels=[1])
    walls = {case.name: case.surfaces[1].points for case in results.cases}
    places, bases, turns = [], [], []
    for file in find_cases([table], settings):
        if file.phase == "ED":
            wall = walls[file.name]
            right = extract_organ(file.read(settings), settings).closed[0]
            facing = SurfaceLocator(right).closest(wall).distances < 3
            places.append(unit(icosphere(len(wall)).points[facing].mean(axis=0)))
            bases.append(unit((wall[:, 2] - wall[:, 2].mean()) @ icosphere(len(wall)).points))
            turn = srds.umeyama(wall, walls[file.name.replace("ED", "ES")]).rotation
            turns.append(degrees_between(turn, np.eye(3)))
    middle, base = unit(np.mean(places, axis=0)), unit(np.mean(bases, axis=0))
    spread = np.degrees(np.arccos(np.array(places) @ middle))
    around = np.degrees(np.arcsin(np.array(places) @ unit(np.cross(base, middle))))
    print(
        f"Septum, {len(places)} patients: {np.sqrt(np.mean(spread**2)):.1f} degrees RMS from its "
        f"mean place, and {np.sqrt(np.mean(around**2)):.1f} around the long axis. "
        f"Largest turn from ED to ES: {max(turns):.1f} degrees."
    )


def bulge(data, count=40, height=7.0, width=6.0):
    """A Gaussian bulge of this standard deviation, on prostates that the model never saw."""
    cases, rng = (
        read_cases(data / "prostate_cohort" / "labels", count=count + 24),
        np.random.default_rng(0),
    )
    model, pairs = srds.train(cases[count:]).model, []
    for case in cases[:count]:
        sound = extract_organ(case, srds.Settings()).closed[0]
        place = sound.points[rng.integers(len(sound.points))]
        heights = height * np.exp(-((lengths(sound.points - place) / width) ** 2) / 2)
        raised = sound.points + heights[:, None] * unit(place - sound.centre())
        pairs += [sound, srds.Surface(raised, sound.faces)]
    fitted = [case.coefficients[0] for case in _fitted(model, pairs)]
    points = model.samplings[0].transform.synthesise(np.array(fitted))
    moves = np.median(lengths(points[::2] - points[1::2]), axis=1)
    print(f"Bulge: the median vertex moves {np.median(moves):.2f} mm; worst {moves.max():.2f}.")


def _fitted(model, surfaces):
    for surface in surfaces:
        organ = extract_organ(srds.Case("case", {"surface": surface}), srds.Settings())
        yield fit_organ(model.template, organ, degree=20, points=4002)


def cohorts(data, count=200):
    """Small cohorts of kidneys as they lay, with no other label and no side given."""
    sets = [abdomen(data, "right kidney"), abdomen(data, "left kidney")]
    sets += [ct_kidneys(data, side) for side in ("left", "right")]
    bare = [[replace(case, neighbours={}, side="") for case in cases] for cases in sets]
    organs = [[extract_organ(case, srds.Settings()) for case in cases] for cases in bare]
    rng, cases, flipped, undecided = np.random.default_rng(0), 0, 0, 0
    for draw in range(count):
        pool = organs[draw % len(organs)]
        cohort = [pool[i] for i in rng.choice(len(pool), rng.integers(3, 11), replace=False)]
        template = learn_template(cohort, srds.Settings())
        found = [match(template, TargetOrgan(organ)) for organ in cohort]
        turns = np.array([each.pose.rotation for each in found])
        flipped += any(degrees_between(turns, turn).max() > 90 for turn in turns)
        undecided += sum(each.undecided for each in found)
        cases += len(cohort)
    print(f"{count} cohorts of {cases} kidneys: {flipped} with a flip, {undecided} undecided.")


if __name__ == "__main__":
    for part in (landmarks, peer, septum, bulge, cohorts):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part(data_folder())
