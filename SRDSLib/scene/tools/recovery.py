"""A whole surface that follows markups as they are placed and dragged."""

from typing import Any

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Surface, swap_ras_lps
from SRDSLib.model.model import Model
from SRDSLib.recovery.fitting import Recovered
from SRDSLib.scene.cases.reading import points_stamp, world_points
from SRDSLib.scene.display.maps import (
    ColourScale,
    clear_stage,
    colour,
    draw_layers,
    flag_outlines,
    layer_nodes,
    point_marker,
)
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.messages import in_panel_words
from SRDSLib.scene.session import Session
from SRDSLib.scene.tools import tasks
from SRDSLib.workflows.recover import UNCERTAINTY
from SRDSLib.workflows.results import CaseResult, scale_top

_SURFACE, _NEXT = "recovered", "next point"
_REPORT, _POINTS = "SRDS.Report", "SRDS.Points"  # kept on the surface, and so in a saved scene
_NO_POINTS = "Place points on the organ's surface, in any view."


class Follower:
    """While it has `nodes`, each change of their points redraws the surface.

    `near` lies about where the organ does, and `noise` is the points' scatter in mm, if known.
    `recovered` is the last result, and `report` says what there is to say about it.
    """

    def __init__(self, session: Session) -> None:
        self.nodes: list[Any] = []
        self.near: Surface | None = None
        self.noise: float | None = None
        self.recovered: Recovered | None = None
        self.report = ""
        self._session = session
        self._prepared: object = None
        self._seen: object = None
        self._undrawn: tuple[Model, CaseResult] | None = None
        self._limit = 0.0
        session.helpers.append(self)

    def start_afresh(self) -> None:
        """Search again from nothing, in place of going on from the last surface."""
        self.recovered, self._seen, self._limit = None, None, 0.0

    def last_drawn(self) -> tuple[list[Any], str]:
        """The point nodes and the report of the surface that is in the scene, if one is."""
        for node in layer_nodes(self._session.scene, _SURFACE)[:1]:
            count = node.GetNumberOfNodeReferences(_POINTS)
            points = [node.GetNthNodeReference(_POINTS, index) for index in range(count)]
            return points, node.GetAttribute(_REPORT) or ""
        return [], ""

    def next_job(self) -> Job | None:
        model, nodes = self._session.model, [node for node in self.nodes if node.GetScene()]
        if model is None or not nodes:
            return None
        setup = (model.fingerprint, self.near, self.noise, self._session.jobs.epoch)
        seen = (setup, points_stamp(nodes))
        return None if seen == self._seen else self._job(model, nodes, setup, seen)

    def _job(self, model: Model, nodes: list[Any], setup: object, seen: object) -> Job:
        points, scene = world_points(nodes), self._session.scene
        try:
            if not len(points):
                raise SRDSError(_NO_POINTS)
            if setup != self._prepared:
                self._prepared = None  # or a job that is dropped here would leave it untrue
                yield call(tasks.begin_recovery, model, self.near, self.noise)
                self._prepared, self.recovered = setup, None
            self.recovered, case = yield call(tasks.recover, points, self.recovered is None)
            self._undrawn = model, case
        except SRDSError as error:
            self.recovered, self.report = None, in_panel_words(str(error))
            if len(points) or self._limit:
                clear_stage(scene)
        self._seen = seen

    def draw(self) -> None:
        undrawn, self._undrawn, recovered = self._undrawn, None, self.recovered
        if undrawn is None or recovered is None:
            return
        scene, (model, case) = self._session.scene, undrawn
        largest = float(case.figures["largest_uncertainty_mm"])
        # The scale holds still under a drag, so that the colours show the gain.
        if not 0.25 * self._limit < largest < 1.5 * self._limit:
            self._limit = scale_top(largest)
        clear_stage(scene, _SURFACE, _NEXT)
        layers = model.layer_names
        nodes = draw_layers(
            scene, _SURFACE, "SRDS recovered", layers, case.surfaces, case.point_arrays
        )
        title = "Unreliable!\n" * bool(case.warnings) + "Uncertainty\n(mm)"
        colour(nodes, ColourScale(UNCERTAINTY, title, self._limit))
        flag_outlines(nodes, bool(case.warnings))
        for node in nodes:
            node.SetSelectable(False)  # or a dragged point would snap to its own consequence
        marker = point_marker(scene, _NEXT, "SRDS next point", (0.1, 0.9, 1.0))
        marker.SetNthControlPointPosition(0, *swap_ras_lps(recovered.next_point))
        marker.SetNthControlPointLabel(0, "Next point")
        strays = int(np.count_nonzero(recovered.strays))
        self.report = in_panel_words(
            f"From {len(recovered.strays)} point{'s' * (len(recovered.strays) > 1)}"
            + f" ({strays} set aside as off the surface)" * bool(strays)
            + f", the uncertainty is {case.figures['mean_uncertainty_mm']:.1f} mm on average and "
            f"{largest:.1f} mm at most. {case.note}"
        ).strip()
        nodes[0].SetAttribute(_REPORT, self.report)
        if self.last_drawn()[0] != self.nodes:
            nodes[0].RemoveNodeReferenceIDs(_POINTS)
            for points in self.nodes:
                nodes[0].AddNodeReferenceID(_POINTS, points.GetID())
