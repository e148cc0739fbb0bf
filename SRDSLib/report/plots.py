"""Line plots, four to the width of a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from SRDSLib.core.surface import Array
from SRDSLib.report.document import DPI, PAGE_WIDTH

_PANEL = PAGE_WIDTH / DPI / 4  # inches
_STYLES = (("#27537a", "-"), ("#d98a1c", "--"), ("#6f7b86", ":"), ("#3d8b5f", "-."))
_MARKED_POINTS = 15


def printed(figure: Figure) -> Image.Image:
    """The figure's pixels at print resolution."""
    figure.set_dpi(DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    return Image.frombuffer("RGBA", size, pixels).convert("RGB")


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
    figure = Figure(figsize=(_PANEL * len(panels), 1.1 * _PANEL), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        x = np.arange(len(panel.x)) if panel.evenly else panel.x
        marker = "." if len(x) <= _MARKED_POINTS else ""
        for (name, y), (colour, style) in zip(panel.lines.items(), _STYLES, strict=False):
            axes.plot(x, y, color=colour, linestyle=style, marker=marker, lw=1.1, ms=4, label=name)
        if panel.evenly:
            axes.set_xticks(x, [f"{value:g}" for value in panel.x], rotation=50)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set_ylim(0, 1.08 * max(np.max(y) for y in panel.lines.values()) or 1)
        axes.set_title(panel.title, fontsize=7.5)
        axes.set_xlabel(panel.x_label, fontsize=7)
        axes.tick_params(labelsize=6.5)
        axes.spines[["top", "right"]].set_visible(False)
        if len(panel.lines) > 1:
            axes.legend(fontsize=6.5, frameon=False)
    return figure
