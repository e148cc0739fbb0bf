"""The page's pictures. `sets` maps a title to its (published, outcomes)."""

import io

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from paper_tables import MEASURES
from PIL import Image

from SRDSLib.report.maps import COLOURS, broadest_views, draw_surface
from SRDSLib.report.plots import Panel, box_plots, line_plots

_BOXES = {
    "stated": "Stated",
    "chosen": "Chosen",
    "chosen repursuit": "Repursuit",
    "chosen pca": "PCA",
    "chosen ranked": "Ranked",
}
_MAPS = ("stated", "chosen", "chosen ranked")
_MAP_TOP = 2.0  # mm


def save_pictures(sets, folder):
    sweeps = {n: s for _, outcomes in sets.values() for o in outcomes for n, s in o.sweeps.items()}
    pictures = {name: _pixels(_sweep(name, sweep)) for name, sweep in sweeps.items()}
    pictures["maps"] = _pixels(_maps(sets))
    pictures["boxes"] = np.vstack([_pixels(_boxes(title, *set_)) for title, set_ in sets.items()])
    for name, pixels in pictures.items():
        # A palette makes the files a third of the size.
        picture = Image.fromarray(pixels).quantize(
            256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=0
        )
        picture.save(folder / f"experiments_{name}.png", optimize=True)


def _sweep(name, sweep):
    def panel(title, **columns):
        lines = {label: sweep.curve(name, column) for label, column in columns.items()}
        return Panel(title, name.title(), sweep.curve(name, "value"), lines, evenly=True)

    atoms = [panel("Atoms, I", x="atoms_x", y="atoms_y", z="atoms_z")] if name == "epsilon" else []
    sizes = panel("Non-zeros", Tests="nonzeros", Training="training_nonzeros")
    errors = panel(
        MEASURES["eof"], Tests="eof_percent", Training="training_eof_percent", PCA="pca_eof_percent"
    )
    figure = line_plots([*atoms, sizes, errors])
    for axes in figure.axes:
        axes.set_ylim(0, 1.3 * axes.get_ylim()[1])  # room for the legend
    return figure


def _boxes(title, published, outcomes):
    columns = {
        label: np.concatenate([getattr(o.trials[name], published.measure) for o in outcomes])
        for name, label in _BOXES.items()
    }
    figure = box_plots(columns)
    figure.set_size_inches(8, 1.7)
    figure.subplots_adjust(left=0.11, top=0.8, wspace=0.1)
    top = 1.08 * max(*published.figures, *map(np.max, columns.values()))
    for axes in figure.axes:
        axes.set_ylim(0, top)
        axes.tick_params(labelleft=axes is figure.axes[0])
        for value in published.figures:
            axes.axhline(value, color="#d98a1c", linestyle="--", linewidth=1)
    figure.axes[0].set_ylabel(f"{title}\n{MEASURES[published.measure]}", fontsize=9)
    return figure


def _maps(sets):
    """Each set's first experiment."""
    mapped = {t: o[0] for t, (published, o) in sets.items() if published.measure == "hausdorff"}
    figure = Figure(figsize=(9, 1.4 * len(mapped) + 0.3), layout="constrained")
    grid = figure.subplots(len(mapped), len(_MAPS), squeeze=False)
    for row, (title, outcome) in zip(grid, mapped.items(), strict=True):
        surface = outcome.mean_surface
        for axes, name in zip(row, _MAPS, strict=True):
            errors = outcome.trials[name].error_map
            axes.imshow(draw_surface(surface, errors, _MAP_TOP, broadest_views(surface), 240))
            axes.set(xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(title, fontsize=9)
    for axes, name in zip(grid[0], _MAPS, strict=True):
        axes.set_title(_BOXES[name], fontsize=10)
    scale = ScalarMappable(Normalize(0, _MAP_TOP), COLOURS)
    figure.colorbar(scale, ax=grid, label="Error, mm", extend="max", shrink=0.6)
    return figure


def _pixels(figure):
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return np.asarray(Image.open(stream).convert("RGB"))
