"""Statistical findings as sentences: how sure, which way, and where."""

from collections.abc import Mapping, Sequence

import numpy as np

from SRDSLib.core.surface import Array, Surface
from SRDSLib.statistics.design import LEVEL, Variable

_SIDES = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))
_NAMED_COSINE = 0.45


def p_words(p: float) -> str:
    """Two digits, or as many more as show which side of 0.05 it lies on."""
    digits = next((n for n in (2, 3, 4) if (float(f"{p:.{n}g}") < LEVEL) == (p < LEVEL)), 5)
    return f"p = {np.format_float_positional(p, digits, fractional=False, trim='-')}"


def place_words(axes: Array, direction: Array) -> str:
    """Such as "left posterior", for a direction in LPS. `axes` (3,) says which can be trusted."""
    along = axes * direction / max(float(np.linalg.norm(direction)), 1e-30)
    return " ".join(_SIDES[i][int(a > 0)] for i, a in enumerate(along) if abs(a) > _NAMED_COSINE)


def verdict(
    measure: str, column: str, p: float, cases: int, subjects: int, adjusted: Sequence[str]
) -> str:
    basis = f"{p_words(p)}; {cases} cases" + f" of {subjects} subjects" * (subjects < cases)
    basis += f", adjusted for {', '.join(adjusted)}" * bool(adjusted)
    if p < LEVEL:
        return f"{measure.capitalize()} differs with {column} ({basis})."
    return f"No difference in {measure} with {column} was found ({basis})."


def opening(variable: Variable, unit: str) -> str:
    """What an effect is the effect of."""
    if variable.levels:
        return f"In {variable.levels[1]}, against {variable.levels[0]},"
    return f"With each {unit} more of {variable.name},"


def describe_map(
    maps: Mapping[str, tuple[Surface, Mapping[str, Array]]], measure: str, axes: Array, named: bool
) -> str:
    """The significant patches of each layer's `Effect` and `P`, or else the mean effect."""
    wall = measure == "thickness"
    noun, ways = (
        ("wall", ("thinner", "thicker")) if wall else ("surface", ("further in", "further out"))
    )
    patches, total, area = [], 0.0, 0.0
    for layer, (surface, arrays) in maps.items():
        effects, areas = arrays["Effect"], surface.vertex_areas()
        total, area = total + effects @ areas, area + areas.sum()
        which = (f", measured from {layer}," if wall else f" of {layer}") * named
        for sign in (1, -1):
            if (patch := (arrays["P"] < LEVEL) & (sign * effects > 0)).any():
                peak = np.argmax(sign * effects * patch)
                place = place_words(axes, surface.points[peak] - surface.centre())
                share = 100 * areas[patch].sum() / areas.sum()
                patches.append(
                    f"the {noun}{which} is up to {_millimetres(effects[peak])} {ways[sign > 0]}"
                    f"{f' ({place})' * bool(place)} over "
                    f"{f'{share:.0f}' if share >= 1 else 'under 1'}% of its area"
                )
    if patches:
        return f"{'; '.join(patches)} (corrected p < {LEVEL})"
    return (
        f"the {noun} is {_millimetres(total / area)} {ways[int(total > 0)]} on average, and no one "
        "place is significant"
    )


def describe_shifts(shifts: Mapping[str, Array], reference: str, axes: Array) -> str:
    """How far each organ's centre moves, from (3,) vectors in LPS mm."""
    ways = {name: place_words(axes, shift) for name, shift in shifts.items()}
    return "; ".join(
        f"the centre of {name} lies {_millimetres(float(np.linalg.norm(shift)))} "
        f"{f'further {ways[name]}' if ways[name] else 'from its place'}, relative to {reference}"
        for name, shift in shifts.items()
    )


def _millimetres(length: float) -> str:
    return f"{np.format_float_positional(abs(length), 2, fractional=False, trim='-')} mm"
