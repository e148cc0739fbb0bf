"""Statistical findings as sentences: how sure, which way, and where."""

from collections.abc import Mapping, Sequence
from typing import Any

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
    """The significant patches of each layer's map, or else the place nearest to being so."""
    wall = measure == "thickness"
    noun, ways = (
        ("wall", ("thinner", "thicker")) if wall else ("surface", ("further in", "further out"))
    )
    patches, nearest = [], (np.inf, 0.0, "")
    for layer, (surface, arrays) in maps.items():
        effects, areas = arrays["Effect"], surface.vertex_areas()
        which = (f", measured from {layer}," if wall else f" of {layer}") * named
        peak = np.abs(arrays["T"]).argmax()
        if (rank := (arrays["P"][peak], -abs(arrays["T"][peak]))) < nearest[:2]:
            said = (
                f"{_change(surface, effects, peak, ways, axes)}, at a corrected {p_words(rank[0])}"
            )
            nearest = (*rank, f"the {noun}{which} is {said}")
        for sign in (1, -1):
            if (patch := (arrays["P"] < LEVEL) & (sign * effects > 0)).any():
                peak = np.argmax(sign * effects * patch)
                share = 100 * areas[patch].sum() / areas.sum()
                patches.append(
                    f"the {noun}{which} is up to {_change(surface, effects, peak, ways, axes)} "
                    f"over {f'{share:.0f}' if share >= 1 else 'under 1'}% of its area"
                )
    if patches:
        return f"{'; '.join(patches)} (corrected p < {LEVEL})"
    return f"no one place is significant; the nearest to it is where {nearest[2]}"


def _change(surface: Surface, effects: Array, vertex: Any, ways: Sequence[str], axes: Array) -> str:
    place = place_words(axes, surface.points[vertex] - surface.centre())
    where = f" ({place})" * bool(place)
    return f"{_millimetres(effects[vertex])} {ways[int(effects[vertex] > 0)]}{where}"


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
