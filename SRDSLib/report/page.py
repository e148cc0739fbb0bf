"""report.html: one file that opens offline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from SRDSLib.core.settings import PARAMETERS
from SRDSLib.core.surface import Array, Surface
from SRDSLib.report.maps import COLOURS, broadest_views, draw_surface
from SRDSLib.report.plots import box_plots, figure_source, image_source
from SRDSLib.report.templating import render
from SRDSLib.workflows.results import Results
from SRDSLib.workflows.summary import summarise

_TITLES = {
    "fit": "Harmonic surfaces",
    "train": "Training surfaces",
    "evaluate": "Shapes from their codes",
    "decode": "Decoded shapes",
    "recover": "Surfaces recovered from points",
    "simulate": "Simulated deformations",
}
_HEADINGS = {
    "hausdorff_mm": "Hausdorff, mm",
    "p95_mm": "95th percentile, mm",
    "mean_mm": "Mean, mm",
    "eof_percent": "EOF, %",
    "harmonic_eof_percent": "EOF of harmonics, %",
    "hausdorff_to_harmonic_mm": "Hausdorff to harmonics, mm",
    "nonzeros": "Non-zeros",
    "folded_percent": "Folded, %",
}
_HEADLINES = {
    "hausdorff_mm": "mm at the worst point",
    "mean_mm": "mm on average",
    "nonzeros": "numbers a shape",
}
_MEASURES = ("hausdorff_mm", "p95_mm", "mean_mm", "eof_percent", "nonzeros")
_DETAILS = (
    "nonzeros_",
    "contact_",
    "scale",
    "size_mm",
    "volume_mm3",
    "harmonic_",
    "hausdorff_to_",
    "pca_",
)
_STAGES_USED = {"fit": ("extract", "fit"), "simulate": ("extract",), "decode": (), "recover": ()}
_FIRST_MAPS = 10
_CASE_PIXELS = 240
_COHORT_PIXELS = 440


def render_page(
    results: Results, template: str = "results.html", *, title: str = "", **more: Any
) -> str:
    """The report's HTML. Another `template` extends results.html, and is given `more`."""
    measures = {name: values for name in _MEASURES if len(values := results.values(name))}
    varied = {_HEADINGS[name]: values for name, values in measures.items() if np.ptp(values)}
    columns = [
        name
        for name in results.columns
        if not name.startswith(_DETAILS) and any(name in case.figures for case in results.cases)
    ]
    stages = _STAGES_USED.get(results.kind, ("extract", "fit", "train", "code"))
    return render(
        template,
        **more,
        title=title or _TITLES[results.kind],
        results=results,
        summary=summarise(results),
        headlines={
            text: float(np.median(measures[k])) for k, text in _HEADLINES.items() if k in measures
        },
        maps=_maps(results),
        columns={name: heading(name) for name in columns},
        statistics=_statistics(results),
        axes=_axes(results),
        box_plots=figure_source(box_plots(varied)) if varied else None,
        settings={
            parameter.title: value
            for name, parameter in PARAMETERS.items()
            if parameter.stage in stages and (value := _setting(getattr(results.settings, name)))
        },
    )


def _maps(results: Results) -> dict[str, Any] | None:
    """The worst cases' pictures, a typical one and the best, and the cohort's, on one scale."""
    cases = [case for case in results.worst_first() if case.surfaces]
    if not cases:
        return None
    array = next(iter(cases[0].point_arrays[0]), None)
    peaks = [max(float(a[array].max()) for a in c.point_arrays) for c in cases if array]
    # One very bad case must not turn every other map a single colour.
    ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(
        0, max(np.median(peaks or [1]), 1e-3)
    )
    views = broadest_views(cases[0].surfaces[0])

    def pictures(
        surfaces: Sequence[Surface], values: Sequence[Array | None], pixels: int
    ) -> dict[str, str]:
        return {
            name: image_source(draw_surface(surface, layer, ticks[-1], views, pixels))
            for name, surface, layer in zip(results.layer_names, surfaces, values, strict=True)
        }

    shown = sorted({*range(min(_FIRST_MAPS, len(cases))), len(cases) // 2, len(cases) - 1})
    percentiles = results.percentile_map() if len(cases) > 1 else ()
    return {
        "array": array,
        "ticks": [f"{tick:g}" for tick in ticks],
        "colours": [to_hex(COLOURS(share)) for share in np.linspace(0, 1, 11)],
        "views": [view.name for view in views],
        "total": len(cases),
        "cohort": pictures(results.mean_surfaces, percentiles, _COHORT_PIXELS)
        if percentiles
        else {},
        "cases": [
            (
                rank + 1,
                case := cases[rank],
                pictures(
                    case.surfaces, [a.get(array or "") for a in case.point_arrays], _CASE_PIXELS
                ),
            )
            for rank in shown
        ],
    }


def _statistics(results: Results) -> dict[str, list[float]]:
    """Mean, standard deviation, minimum, median, 95th percentile and maximum of each figure."""
    return {
        text: [values.mean(), values.std(), *np.percentile(values, [0, 50, 95, 100])]
        for name, text in _HEADINGS.items()
        if len(values := results.values(name)) > 1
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
        return f"Hausdorff of {column.removeprefix('hausdorff_mm_')}, mm"
    words = column.replace("_mm", ", mm").replace("_percent", ", %").replace("_", " ")
    return _HEADINGS.get(column, words.capitalize())


def _setting(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(f"{v[0]} = {_setting(v[1])}" if isinstance(v, tuple) else v for v in value)
    return "" if value is None or value is False else "yes" if value is True else str(value)
