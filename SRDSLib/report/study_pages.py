"""The reports of modes, sweeps and cross-validation."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from SRDSLib.core.settings import PARAMETERS
from SRDSLib.report.maps import broadest_views, draw_surface
from SRDSLib.report.page import heading, render_page
from SRDSLib.report.plots import Panel, figure_source, image_source, line_plots
from SRDSLib.report.templating import render
from SRDSLib.workflows.modes import ModeStudy
from SRDSLib.workflows.results import CaseResult
from SRDSLib.workflows.sweep import Sweep
from SRDSLib.workflows.validation import MEASURES, Validation

_PIXELS = 200
_LISTED_MODES = 20
_COMPARED = ("nonzeros", "mean_mm", "hausdorff_mm", "eof_percent")


def render_modes(study: ModeStudy) -> str:
    mean, *ends = study.meshes.cases
    peak = max(float(a["Displacement"].max()) for c in (mean, *ends) for a in c.point_arrays)
    views = broadest_views(mean.surfaces[0])

    def pictures(case: CaseResult) -> list[str]:
        return [
            image_source(draw_surface(surface, arrays["Displacement"], peak or 1, views, _PIXELS))
            for surface, arrays in zip(case.surfaces, case.point_arrays, strict=True)
        ]

    quality, middle = study.quality, pictures(mean)
    curves = {
        "Compactness": quality.compactness,
        "Generalisation, mm": quality.generalisation,
        "Specificity, mm": quality.specificity,
        "Relative error": quality.relative_error,
    }
    panels = [Panel(name, "Modes", range(len(y)), {name: y}) for name, y in curves.items()]
    return render(
        "modes.html",
        title="Modes of shape",
        study=study,
        peak=peak,
        views=[view.name for view in views],
        gallery=[
            (pictures(minus), middle, pictures(plus))
            for minus, plus in zip(ends[::2], ends[1::2], strict=True)
        ],
        curves=figure_source(line_plots(panels)),
        rows=(rows := study.rows()[:_LISTED_MODES]),
        columns={name: heading(name) for name in rows[0]} | {"variance": "Variance, mm²"},
    )


def render_sweep(sweep: Sweep) -> str:
    columns = ("value", "subspaces", "atoms", *_COMPARED, *(f"pca_{name}" for name in _COMPARED))
    sections = []
    for name in sweep.parameters:
        rows = [_with_short_counts(row) for row in sweep.rows if row["parameter"] == name]
        sections.append(
            {
                "parameter": PARAMETERS[name],
                "figure": figure_source(sweep_figure(sweep, name)),
                "rows": rows,
                "columns": {column: _heading(column) for column in columns if column in rows[0]},
            }
        )
    return render("sweep.html", title="Sweep of settings", sweep=sweep, sections=sections)


def sweep_figure(sweep: Sweep, parameter: str) -> Figure:
    """Size and errors along one setting: held out, by PCA of that size, and in training."""
    sets = {"Held out": "", "PCA": "pca_", "Training": "training_"}
    title, values = PARAMETERS[parameter].title, sweep.curve(parameter, "value")
    return line_plots(
        [
            Panel(
                heading(column),
                title,
                values,
                {name: sweep.curve(parameter, prefix + column) for name, prefix in sets.items()},
                evenly=True,
            )
            for column in _COMPARED
        ]
    )


def render_validation(validation: Validation) -> str:
    against: list[dict[str, Any]] = []
    for name in MEASURES:
        ours, theirs = validation.values(name), validation.values(f"pca_{name}")
        against.append(
            {
                "": heading(name),
                "Mean": ours.mean(),
                "Mean of PCA": theirs.mean(),
                "Median": np.median(ours),
                "Median of PCA": np.median(theirs),
                "Cases below PCA": f"{np.count_nonzero(ours < theirs)} of {len(ours)}",
            }
        )
    columns = ("fold", "training_cases", "tested_cases", "subspaces", "atoms", *_COMPARED)
    return render_page(
        validation,
        "validation.html",
        title="Cross-validation",
        against=against,
        against_columns={name: name for name in against[0]},
        folds=[_with_short_counts(row) for row in validation.folds],
        fold_columns={name: _heading(name) for name in (*columns, "pca_hausdorff_mm", "held_out")},
    )


def _with_short_counts(row: dict[str, float | str]) -> dict[str, float | str]:
    """A mean of whole numbers needs no trailing zeros."""
    counts = ("value", "subspaces", "atoms", "nonzeros", "pca_nonzeros")
    return row | {name: f"{row[name]:.4g}" for name in counts if name in row}


def _heading(column: str) -> str:
    plain = column.removeprefix("pca_")
    return heading(column) if plain == column else f"PCA: {heading(plain)}"
