"""Plots, and pictures in the form that a page embeds."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from SRDSLib.core.surface import Array

INK = "#27537a"


def image_source(pixels: Array) -> str:
    """RGB bytes as a data address."""
    stream = io.BytesIO()
    imsave(stream, pixels, format="png", pil_kwargs={"compress_level": 3})
    return _data_address(stream)


def figure_source(figure: Figure) -> str:
    """A figure as a data address."""
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=130, metadata={"Software": None})
    return _data_address(stream)


def box_plots(columns: Mapping[str, Array]) -> Figure:
    """One box for each titled set of values, on a scale from zero."""
    figure = Figure(figsize=(2.2 * len(columns), 2.7))
    figure.subplots_adjust(left=0.25 / len(columns), right=0.99, top=0.88, bottom=0.05, wspace=0.45)
    panels = figure.subplots(1, len(columns), squeeze=False)[0]
    for axes, (title, values) in zip(panels, columns.items(), strict=True):
        axes.boxplot(
            values,
            widths=0.5,
            patch_artist=True,
            boxprops={"facecolor": "#d5e3f0", "edgecolor": INK},
            medianprops={"color": INK, "linewidth": 2},
            flierprops={"markersize": 3},
        )
        axes.set_title(title, fontsize=10, y=1.02)
        axes.set(xticks=[], ylim=(0, 1.08 * np.max(values) or 1))
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _data_address(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")


_STYLES = ((INK, "-"), ("#d98a1c", "--"), ("#6f7b86", ":"), ("#3d8b5f", "-."))
_MARKED_POINTS = 15


@dataclass(frozen=True, eq=False)
class Panel:
    """Named `lines` over `x`. With `evenly`, the values of x are set one step apart."""

    title: str
    x_label: str
    x: Sequence[float] | Array
    lines: Mapping[str, Sequence[float] | Array]
    evenly: bool = False


def line_plots(panels: Sequence[Panel]) -> Figure:
    """The panels side by side, each on a scale from zero."""
    figure = Figure(figsize=(2.7 * len(panels), 2.7), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        x = np.arange(len(panel.x)) if panel.evenly else panel.x
        marker = "." if len(x) <= _MARKED_POINTS else ""
        for (name, y), (colour, style) in zip(panel.lines.items(), _STYLES, strict=False):
            axes.plot(x, y, color=colour, linestyle=style, marker=marker, label=name)
        if panel.evenly:
            axes.set_xticks(x, [f"{value:g}" for value in panel.x], rotation=50)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set_ylim(0, 1.08 * max(np.max(y) for y in panel.lines.values()) or 1)
        axes.set_title(panel.title, fontsize=10)
        axes.set_xlabel(panel.x_label, fontsize=9)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        if len(panel.lines) > 1:
            axes.legend(fontsize=8, frameon=False)
    return figure
