"""What the figures and the viewer both show: surfaces, their maps, and marks among them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib import colormaps
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkDecimatePro

from SRDSLib.core.surface import Array, Surface, unit
from SRDSLib.geometry.polydata import from_polydata, to_polydata
from SRDSLib.workflows.results import scale_top

PLAIN = (0.86, 0.76, 0.69)
NO_VALUE = (0.62, 0.62, 0.62)
CARRIED = (0.95, 0.68, 0.15)
_DIRECTIONS = unit(np.delete(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0, 13, axis=0))
_FEW_MARKS = 30
_FAR_OUT = 0.15  # of the specimen's length
_POKING_OUT = 0.05  # of a layer's width: walls that share a cap are still nested


@dataclass(frozen=True)
class Colouring:
    """A colour scale up to `top`: from 0, or from -top and diverging where it is `signed`.

    With no `top`, the values are (n, 3) colours themselves. NaN is grey.
    """

    title: str
    top: float | None = None
    signed: bool = False
    palette: str = "viridis"

    @property
    def limits(self) -> tuple[float, float]:
        assert self.top
        return -self.top * self.signed, self.top

    def ramp(self, count: int) -> Array:
        """(count, 3) colours from one end of the scale to the other."""
        return self.colours(np.linspace(*self.limits, count))

    def colours(self, values: Array) -> Array:
        """(n, 3) red, green and blue, from 0 to 1."""
        if self.top is None:
            return values
        low, high = self.limits
        palette = colormaps["RdBu_r" if self.signed else self.palette]
        colours = palette(np.clip((values - low) / (high - low), 0, 1))[:, :3]
        return np.where(np.isnan(values)[:, None], NO_VALUE, colours)

    def ticks(self) -> list[str]:
        """Evenly spaced labels. Values past an end take its colour."""
        labels = [f"{tick:.3g}" for tick in np.linspace(*self.limits, 5 if self.signed else 6)]
        return ["≤ " * self.signed + labels[0], *labels[1:-1], f"≥ {labels[-1]}"]


TEMPLATE = Colouring("Template colours")


@dataclass(frozen=True, eq=False)
class Marks:
    """`points` (n, 3) of one kind. They lie on or near the surface, unless they are targets.

    Targets have `labels`. A line leads to each from its `starts`, and its bound is its `radii`.
    """

    title: str
    points: Array
    colour: str
    labels: Sequence[str] = ()
    starts: Array | None = None
    radii: Array | None = None

    @property
    def are_few(self) -> bool:
        """Whether there is room to draw each large, with its label and bound."""
        return len(self.points) <= _FEW_MARKS


@dataclass(frozen=True, eq=False)
class Specimen:
    """One case, mean or mode, in LPS mm. Each of its `maps` has an array for each layer."""

    title: str
    surfaces: Sequence[Surface]
    maps: Mapping[Colouring, Sequence[Array]] = field(default_factory=dict)
    caption: str = ""
    carried: Mapping[str, Surface] = field(default_factory=dict)
    marks: Sequence[Marks] = ()
    layer_names: Sequence[str] = ()  # where it lacks some of the report's layers

    def points(self) -> Array:
        """(n, 3) all that a picture must hold. A far outlier must not make the organ tiny."""
        points = np.concatenate([mesh.points for mesh in (*self.surfaces, *self.carried.values())])
        for marks in self.marks:
            margin = _FAR_OUT * np.ptp(points, axis=0).max()
            box = points.min(axis=0) - margin, points.max(axis=0) + margin
            near = marks.points[(np.clip(marks.points, *box) == marks.points).all(axis=1)]
            reach = margin / 10 if marks.radii is None else min(marks.radii.max(initial=0), margin)
            near = marks.points if marks.labels else near
            points = np.concatenate([points, near - reach, near + reach])
        return points

    def covers(self) -> list[bool]:
        """For each layer, whether it hides another layer, a carried mesh or targets."""
        if self.carried or any(marks.labels for marks in self.marks):
            return [True] * len(self.surfaces)
        if len(self.surfaces) == 1:
            return [False]
        reach = np.array([(s.points @ _DIRECTIONS.T).max(axis=0) for s in self.surfaces])
        slack = _POKING_OUT * (reach + reach[:, ::-1])
        holds = (reach[None] <= (reach + slack)[:, None]).all(axis=2)
        sizes = reach.sum(axis=1)
        return list(map(bool, (holds & (sizes[:, None] > sizes)).any(axis=1)))


@dataclass(frozen=True, eq=False)
class View:
    """`axes` has the picture's right, its up and the way to the eye as rows, in LPS.

    An `opened` view leaves out the near side of the layers that cover something.
    """

    name: str
    axes: Array
    opened: bool = False


def _view(name: str, eye: list[int], up: list[int]) -> View:
    return View(name, np.array([np.cross(up, eye), up, eye], float))


OPPOSITE_VIEWS = (
    (_view("the front", [0, -1, 0], [0, 0, 1]), _view("behind", [0, 1, 0], [0, 0, 1])),
    (_view("the left", [1, 0, 0], [0, 0, 1]), _view("the right", [-1, 0, 0], [0, 0, 1])),
    (_view("above", [0, 0, 1], [0, -1, 0]), _view("below", [0, 0, -1], [0, -1, 0])),
)


def best_views(specimen: Specimen, *, all_round: bool = False) -> tuple[View, ...]:
    """The two opposite views with the largest silhouette, and the same opened if it has insides.

    A specimen with nothing inside may be seen `all_round`, from six sides.
    """
    points = np.concatenate([surface.points for surface in specimen.surfaces])
    cells = ((points - points.min(axis=0)) * 31 / np.ptp(points, axis=0).max()).astype(int)
    filled = np.zeros((32, 32, 32), bool)
    filled[tuple(cells.T)] = True
    views = OPPOSITE_VIEWS[int(np.argmax([filled.any(axis=axis).sum() for axis in (1, 0, 2)]))]
    if any(specimen.covers()):
        return (*views, *(View(view.name, view.axes, opened=True) for view in views))
    return (*views, *(v for pair in OPPOSITE_VIEWS if all_round and pair != views for v in pair))


def describe_views(views: Sequence[View]) -> str:
    *first, last = (view.name for view in views if not view.opened)
    opened = ", whole and then opened" * any(view.opened for view in views)
    return f"Seen from {', '.join(first)}{' and ' * bool(first)}{last}{opened}."


def signed_scale(title: str, maps: Iterable[Array]) -> Colouring:
    """A diverging scale that holds all the values."""
    peak = max(float(np.abs(values).max()) for values in maps)
    # An effect for each unit of a column may be far under `scale_top`'s least.
    return Colouring(title, scale_top(1e6 * peak) / 1e6, signed=True)


def outward_offsets(surfaces: Sequence[Surface], means: Sequence[Surface]) -> list[Array]:
    """For each layer, how far each vertex lies outside the mean's, along its normal."""
    pairs = zip(surfaces, means, strict=True)
    return [np.sum((s.points - mean.points) * mean.vertex_normals(), axis=1) for s, mean in pairs]


def decimated(surface: Surface, vertices: int) -> tuple[Array, Array]:
    """The indices of about so many of its vertices, and faces among those."""
    if len(surface.points) <= vertices:
        return np.arange(len(surface.points)), surface.faces
    decimation = vtkDecimatePro()
    decimation.SetInputData(to_polydata(surface, {"Index": np.arange(len(surface.points))}))
    decimation.SetTargetReduction(1 - vertices / len(surface.points))
    decimation.PreserveTopologyOn()
    decimation.Update()
    output = decimation.GetOutput()
    return vtk_to_numpy(output.GetPointData().GetArray("Index")), from_polydata(output).faces
