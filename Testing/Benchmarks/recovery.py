"""Recovery from points: its errors, how often its bound holds, and how fast it follows.

PYTHONPATH=Testing python Testing/Benchmarks/recovery.py
"""

import time
from functools import partial

import numpy as np
from probing import (
    FRONT,
    contours,
    facing,
    half,
    hidden_error,
    probe,
    rigidly_placed,
    score,
    with_outliers,
)
from real_cases import abdomen, ct_kidneys, data_folder, heartbeat, hippocampi
from scipy.spatial.transform import Rotation

from SRDSLib import Case, Recovery, Settings, Surface, simulate, train
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import unit
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.simulation.organs import kidney

SIDES = {
    "left": (1, 0, 0),
    "right": (-1, 0, 0),
    "back": (0, 1, 0),
    "front": (0, -1, 0),
    "top": (0, 0, 1),
    "bottom": (0, 0, -1),
}
NOISE = 0.3
ERRORS = ("Median mean error, mm", "Worst", "Within the bound", "Warned")


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print(f"| {' | '.join(f'{c:.2f}' if isinstance(c, float) else c for c in cells)} |", flush=True)


def surfaces_of(cases):
    return [extract_organ(case, Settings()).surfaces for case in cases]


def moved(surface, degrees, distance, rng):
    """Turned about its centre and shifted, by these amounts, in random directions."""
    turn = Rotation.from_rotvec(unit(rng.normal(size=3)) * degrees, degrees=True).as_matrix()
    shift = surface.centre() - turn @ surface.centre() + unit(rng.normal(size=3)) * distance
    return surface.transformed(Similarity(turn, shift).matrix)


def mirrored(surface):
    """The other side's organ, in the same place."""
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = 2 * surface.centre()[0]
    return surface.transformed(flip)


def seen(truths, rng, *, count=200, part=facing, direction=None, noise=NOISE):
    direction = rng.normal(size=3) if direction is None else direction
    return np.vstack(
        [probe(t, count // len(truths), rng, part(t, direction), noise) for t in truths]
    )


def trials(recovery, cases, take):
    rng = np.random.default_rng(0)
    found = [recovery.fit(take(truths, rng)) for truths in cases]
    return [(*score(f, t), not f.pinned_down) for f, t in zip(found, cases, strict=True)]


def report(name, results):
    errors, within, warned = np.transpose(results)
    row(name, np.median(errors), errors.max(), f"{within.mean():.0%}", f"{warned.mean():.0%}")


def hippocampus(data):
    recovery = Recovery(train(hippocampi(data, "train")).model)
    cases, rng = surfaces_of(hippocampi(data, "test")), np.random.default_rng(1)
    heading("200 points on", *ERRORS)
    everything = []
    for part, name in ((facing, "the part facing the {}"), (half, "the {} half")):
        for side, direction in SIDES.items():
            results = trials(recovery, cases, partial(seen, part=part, direction=direction))
            report(name.format(side), results)
            everything += results
    report("all twelve", everything)

    heading("Points", *ERRORS)
    for name, take in {
        **{f"{n}": partial(seen, count=n) for n in (5, 20, 50, 200, 5000)},
        "200, no noise": partial(seen, noise=0),
        "200, 1 mm noise": partial(seen, noise=1),
        "200 and 10 outliers": lambda truths, rng: with_outliers(
            seen(truths, rng), truths[0], 10, rng
        ),
        "Contours on 3 coronal slices, no noise": lambda truths, _: contours(truths[0], 1, 3),
    }.items():
        report(name, trials(recovery, cases, take))
    far = [(moved(truth, 120, 100, rng),) for (truth,) in cases]
    report("200, turned 120° and moved 100 mm", trials(recovery, far, seen))

    heading("Points, with a model of 20", *ERRORS)
    small = Recovery(train(hippocampi(data, "train", 20)).model)
    for name, take in {
        **{f"{n}": partial(seen, count=n) for n in (12, 30, 200)},
        "Contours on 2 coronal slices": lambda truths, _: contours(truths[0], 1, 2),
        "Contours on 2 sagittal slices": lambda truths, _: contours(truths[0], 0, 2),
    }.items():
        report(name, trials(small, cases, take))
    return recovery, cases


def wrong_organs(data, recovery, cases):
    heading("Model", "Points", *ERRORS)
    flipped = [(mirrored(truth),) for (truth,) in cases]
    left = Recovery(train(ct_kidneys(data, "left")).model)
    for name, model, truths in (
        ("Hippocampi | {} of a mirror image", recovery, flipped),
        ("Left CT kidneys | {} of a right kidney", left, surfaces_of(ct_kidneys(data, "right"))),
        ("Left CT kidneys | {} of a spleen", left, surfaces_of(abdomen(data, "spleen")) * 2),
    ):
        for count in (20, 200):
            report(name.format(count), trials(model, truths, partial(seen, count=count)))


def other_organs(data):
    heading("Organ", *ERRORS)
    kidneys = ct_kidneys(data, "left") + ct_kidneys(data, "right")
    for name, cases, options in (
        ("Heartbeat, two open walls", heartbeat(data), {}),
        ("CT kidneys, both sides mirrored", kidneys, {"mirror": True}),
        ("MRI spleens", abdomen(data, "spleen"), {}),
    ):
        results = []
        for fold in range(4):
            held = cases[fold::4]
            model = train([case for case in cases if case not in held], **options).model
            results += trials(Recovery(model), surfaces_of(held) * 3, seen)
        report(name, results)


def simulated_kidney():
    organ, rng = Case("kidney", {"surface": kidney()}), np.random.default_rng(0)
    training = simulate(organ, count=100, seed=1).as_cases()
    truths = [case.surfaces[0] for case in simulate(organ, count=60, seed=2).cases]
    recoveries = {count: Recovery(train(training[:count]).model) for count in (30, 100)}
    heading("Trained on", "Noise, mm", "Organ", "Hidden side, mm", "Rigid", "Ratio", ERRORS[2])
    for count, noise, degrees, distance in (
        *((count, noise, 0, 0) for count in recoveries for noise in (0, NOISE)),
        (100, NOISE, 3, 2),
        (100, NOISE, 10, 8),
    ):
        results = []
        for truth in (moved(truth, degrees, distance, rng) for truth in truths):
            points = probe(truth, 50, rng, half(truth, FRONT), noise)
            found = recoveries[count].fit(points)
            rivals = (found.surfaces[0], rigidly_placed(kidney(), points))
            results.append([*(hidden_error(s, truth) for s in rivals), score(found, [truth])[1]])
        ours, rigid, within = np.mean(results, axis=0)
        place = f"moved {degrees}°, {distance} mm" if degrees else "in place"
        row(str(count), f"{noise:g}", place, ours, rigid, ours / rigid, f"{within:.0%}")
    return recoveries[100], truths


def breathing(truths, frames=90):
    """From one deformation to the next in ten frames, while swaying by 10 mm and 6 degrees."""
    for frame in range(frames):
        first, second, share = truths[frame // 10], truths[frame // 10 + 1], frame % 10 / 10
        sway = np.sin(frame / 10)
        pose = Similarity(
            Rotation.from_rotvec([0.1 * sway, 0, 0]).as_matrix(), np.array([0, 0, 10 * sway])
        )
        yield (Surface(pose(first.points + share * (second.points - first.points)), first.faces),)


def follow(name, recovery, frames, count):
    rng = np.random.default_rng(0)
    points = [seen(truths, rng, count=count, direction=FRONT) for truths in frames]
    start = time.process_time()
    recovery.fit(points[0])
    cold = time.process_time()
    found = [recovery.update(frame) for frame in points]
    rate = len(points) / (time.process_time() - cold)
    error, within = np.mean([score(*pair) for pair in zip(found, frames, strict=True)], axis=0)
    row(name, str(count), cold - start, f"{rate:.0f}", error, f"{within:.0%}")


def main():
    data = data_folder()
    wrong_organs(data, *hippocampus(data))
    other_organs(data)
    recovery, truths = simulated_kidney()
    heading("Organ", "Points", "`fit`, s", "Updates a second", "Mean error, mm", ERRORS[2])
    for count in (50, 500, 5000):
        follow("Simulated kidney", recovery, list(breathing(truths)), count)
    phases = heartbeat(data)
    follow("Heartbeat", Recovery(train(phases[::2]).model), surfaces_of(phases[1::2]) * 4, 200)


if __name__ == "__main__":
    main()
