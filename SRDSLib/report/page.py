"""The report of a run's cases: fitted, coded, recovered, simulated or judged against normals."""

from typing import Any

import numpy as np

from SRDSLib.core.settings import PARAMETERS
from SRDSLib.report.cases import illustrate
from SRDSLib.report.document import Illustration, Report
from SRDSLib.report.plates import draw_boxes
from SRDSLib.statistics.design import LEVEL
from SRDSLib.workflows.deviation import Deviations
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.summary import grouped_warnings, summarise

_TITLES = {
    "fit": "Harmonic surfaces",
    "train": "Training surfaces",
    "evaluate": "Shapes from their codes",
    "decode": "Decoded shapes",
    "recover": "Surfaces recovered from points",
    "simulate": "Simulated deformations",
    "deviation": "Deviation from normal",
}
_HEADINGS = {
    "hausdorff_mm": "Largest error, mm",
    "p95_mm": "95th percentile, mm",
    "mean_mm": "Mean error, mm",
    "eof_percent": "EOF, %",
    "harmonic_eof_percent": "EOF of harmonics, %",
    "hausdorff_to_harmonic_mm": "Largest distance to harmonics, mm",
    "nonzeros": "Non-zeros",
    "subspace_nonzeros": "Of the subspace code",
    "added_nonzeros": "Added to it",
    "folded_percent": "Folded, %",
    "strays": "Outliers",
}
_HEADLINES = {
    "hausdorff_mm": "typical largest error",
    "mean_mm": "typical mean error",
    "nonzeros": "numbers in a typical shape",
}
_MEASURES = ("hausdorff_mm", "mean_mm", "eof_percent", "nonzeros")
_DETAILS = (
    "nonzeros_",
    "contact_",
    "scale",
    "size_mm",
    "volume_mm3",
    "area_mm2",
    "harmonic_",
    "hausdorff_to_",
    "next_",
    "pca_",
)
_OF_DEVIATION = {
    "p": "p",
    "peak_z": "Peak Z",
    "peak_mm": "There, mm outward",
    "position_p": "p of position",
    **{f"mode_{mode}_sd": f"Mode {mode}, SD" for mode in range(1, 6)},
}
_STAGES_USED = {"fit": ("extract", "fit"), "simulate": ("extract",), "decode": (), "recover": ()}
_LISTED_FINDINGS = 8


def results_report(
    results: Results, template: str = "results.html", *, title: str = "", **more: Any
) -> Report:
    """Another `template` extends results.html, and is given `more`."""
    cases, targets = results.worst_first(), []
    if results.kind == "recover":
        from SRDSLib.report import observations  # no other report pays to import recovery

        figures, viewer = illustrate(results, observations.with_observations)
        targets = observations.target_rows(cases)
    else:
        figures, viewer = illustrate(results)
    stages = _STAGES_USED.get(results.kind, ("extract", "fit", "train", "code"))
    values: dict[str, Any] = {
        "title": title or _TITLES[results.kind],
        "cases": cases,
        "failures": {case.name: case.note for case in cases if case.status == "failed"},
        "targets": targets,
        "warnings": grouped_warnings(results),
        "settings": {
            parameter.title: value
            for name, parameter in PARAMETERS.items()
            if parameter.stage in stages and (value := _setting(getattr(results.settings, name)))
        },
    }
    values |= _findings(results) if isinstance(results, Deviations) else _errors(results)
    filled = {name for case in cases for name in case.figures}
    values["columns"] = {name: text for name, text in values["columns"].items() if name in filled}
    measures = {n: results.judged.values(n) for n in _MEASURES if n in values["columns"]}
    if varied := {_HEADINGS[name]: v for name, v in measures.items() if len(v) and np.ptp(v)}:
        caption = "Each box holds the middle half of the cases, and its line is the median."
        figures.append(Illustration("cohort", "The cohort", caption, draw_boxes(varied)))
    return Report(template, values | more, figures, viewer)


def _errors(results: Results) -> dict[str, Any]:
    judged, cases = results.judged, results.cases
    sound = sum(case.status == "ok" and not case.warnings for case in cases)
    tiles = {"cases have no warning": f"{sound} of {len(cases)}"}
    for name, text in _HEADLINES.items():
        if len(values := judged.values(name)):
            typical = np.median(values)
            tiles[text] = f"{typical:.2f} mm" if name.endswith("_mm") else f"{typical:.0f}"
    return {
        "tiles": tiles,
        "summary": [" ".join(summarise(results))],
        "columns": {
            name: heading(name) for name in results.columns if not name.startswith(_DETAILS)
        },
        "statistics": {
            text: [values.mean(), values.std(), *np.percentile(values, [0, 50, 95, 100])]
            for name, text in _HEADINGS.items()
            if len(values := judged.values(name)) > 1
        },
        "axes": _axes(judged),
    }


def _findings(results: Deviations) -> dict[str, Any]:
    p = results.values("p")
    return {
        "tiles": {f"outside the normal range (p < {LEVEL})": f"{np.sum(p < LEVEL)} of {len(p)}"},
        "summary": results.summary()[:_LISTED_FINDINGS],
        "columns": _OF_DEVIATION,
        "statistics": {},
        "axes": {},
    }


def _axes(results: Results) -> dict[str, list[str]]:
    """The paper's J / I and sparsity on each axis, where its dictionary was used."""
    sparsity = [results.values(f"nonzeros_{axis}") for axis in "xyz"]
    if results.model is None or not len(sparsity[0]):
        return {}
    dictionary = results.model.dictionary
    return {
        "Subspaces, J": [str(count) for count in dictionary.subspace_counts],
        "Atoms, I": [str(count) for count in dictionary.atom_counts],
        "Non-zeros, mean / deviation": [f"{v.mean():.1f} / {v.std():.1f}" for v in sparsity],
    }


def heading(column: str) -> str:
    """A table's column as a page names it."""
    if column.startswith("hausdorff_mm_"):
        return f"Largest error of {column.removeprefix('hausdorff_mm_')}, mm"
    words = column.replace("_mm", ", mm").replace("_percent", ", %").replace("_", " ")
    return _HEADINGS.get(column, words.capitalize())


def _setting(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(f"{v[0]} = {_setting(v[1])}" if isinstance(v, tuple) else v for v in value)
    return "" if value is None or value is False else "yes" if value is True else str(value)
