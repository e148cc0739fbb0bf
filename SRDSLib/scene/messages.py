"""Results and the library's messages, in the panel's words."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from SRDSLib.core.errors import Message, Option, worded
from SRDSLib.core.settings import PARAMETERS
from SRDSLib.simulation.settings import SIMULATION_PARAMETERS
from SRDSLib.workflows.results import CaseResult, Outcome
from SRDSLib.workflows.summary import describe_dictionary, describe_statuses


def describe_outcome(outcome: Outcome) -> str:
    results, judged = outcome.results, outcome.judged
    worst, mean, numbers = (
        np.median(judged.values(column)) for column in ("hausdorff_mm", "mean_mm", "nonzeros")
    )
    errors = f"{mean:.2f} mm from its segmentation on average and {worst:.2f} mm at worst"
    if results.model is None:
        fit = f"With one case there is no dictionary. Its harmonic surface is {errors}."
        hint = "A tolerance is only checked, unless the degree is Automatic."
        checked = outcome.asked.tolerance is not None and outcome.asked.degree != "auto"
        return joined([fit, *[hint] * checked, *results.notes])
    untested = judged.cases[0].name in outcome.training
    lines = [
        describe_statuses(results),
        f"A typical {'training' if untested else 'test'} case takes {_numbers(numbers)}, and is "
        f"{errors}.",
        *["New shapes will do worse: mark some cases as Test to see by how much."] * untested,
    ]
    return joined([*lines, *results.notes])


def worst_error(case: CaseResult, tolerance: float | None) -> str:
    """Errors are measured at the vertices, and a tolerance is checked between them too."""
    if tolerance and case.status == "out-of-tolerance" and case.hausdorff <= tolerance:
        return f"over {tolerance:.2f}"
    return f"{case.hausdorff:.2f}"


def describe_case(case: CaseResult, tolerance: float | None) -> str:
    if not case.surfaces:
        return joined(case.warnings)
    figures = case.figures
    errors = (
        f"{case.name}: {_numbers(float(figures['nonzeros']))}; error {figures['mean_mm']:.2f} mm "
        f"on average, {worst_error(case, tolerance)} mm at worst; "
        f"EOF {figures['eof_percent']:.2f}%."
    )
    return joined([errors, *case.warnings, *case.notes])


def _numbers(count: float) -> str:
    return "1 number" if round(count) == 1 else f"{count:.0f} numbers"


def paper_figures(outcome: Outcome) -> str:
    """J, I, sparsity, EOF and the Hausdorff distance, as mean and standard deviation."""
    results = outcome.results
    lines = [describe_dictionary(results.model)] if results.model else []
    for title, trained in (("Test cases", False), ("Training cases", True)):
        cases = tuple(c for c in results.cases if (c.name in outcome.training) == trained)
        part = replace(results, cases=cases)
        if not len(part.values("hausdorff_mm")):
            continue
        lines += [f"{title}, mean \u00b1 deviation:"] if results.model else []
        for name, column, spec in _FIGURES:
            if len(values := part.values(column)):
                spread = f" \u00b1 {values.std():{spec}}" * (len(values) > 1)
                lines.append(f"    {name}: {values.mean():{spec}}{spread}")
    return "\n".join(lines)


_FIGURES = (
    ("Sparsity, non-zeros", "nonzeros", ".1f"),
    *((f"    on {axis}", f"nonzeros_{axis}", ".1f") for axis in "xyz"),
    ("EOF, %", "eof_percent", ".2f"),
    ("EOF of the harmonics alone, %", "harmonic_eof_percent", ".2f"),
    ("Hausdorff distance, mm", "hausdorff_mm", ".2f"),
)


_ADVANCED, _CASES = " under Advanced", " under Cases"
_CONTROLS = (
    {name: (parameter.title, _ADVANCED) for name, parameter in PARAMETERS.items()}
    | {name: (parameter.title, "") for name, parameter in SIMULATION_PARAMETERS.items()}
    | {
        "labels": ("Organ", _CASES),
        "layers": ("Organ: Ticked parts are its walls", _CASES),
        "landmarks": ("Landmarks", _CASES),
        "hollow": ("Hollow organ", ""),
        "tolerance": ("Within", ""),
        "sphere": ("Sphere map", _ADVANCED),
        "count": ("How many", ""),
        "noise": ("Scatter", ""),
    }
)


def in_panel_words(message: str) -> str:
    """Name the control, and where it is, for each setting that a message names."""
    return worded(message, _control)


def joined(sentences: Iterable[str]) -> str:
    """As `" ".join`, but keeping the settings that they name."""
    return Message(*[part for text in sentences if text for part in (" ", text)][1:])


def _control(option: Option) -> str:
    title, place = _CONTROLS.get(option.name, (option.name.replace("_", " "), ""))
    valued = isinstance(option.value, str | int | float) and not isinstance(option.value, bool)
    return f'"{title}: {option.value}"{place}' if valued else f'"{title}"{place}'
