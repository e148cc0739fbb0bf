"""The controls of "Recover from points"."""

import time

import qt

from SRDSLib.core.settings import Parameter
from SRDSLib.core.surface import Surface
from SRDSLib.scene.display.views import look_at
from SRDSLib.scene.tools.recovery import Follower
from SRDSLib.ui.tools.tool import PointsChooser, Tool
from SRDSLib.ui.widgets import Control, say, tip

_READABLE = 0.5  # seconds between reports under a drag; each repaints the whole window
_NO_LIST = "Tick some points, or press Place."
_NOISE = Parameter(
    "Scatter",
    "How far the points stray from the true surface. Raising it follows them less closely.",
    "code",
    float,
    "mm",
    (0.01, 50.0),
)


class RecoveryTool(Tool):
    title = "Recover from points"
    purpose = "The whole organ from a few points or contours on part of it. It follows as you drag."

    def build(self) -> None:
        self.follower, self._framed, self._said_at = Follower(self.session), False, 0.0
        what = "Point lists, curves, or a model of part of the organ."
        self.points = PointsChooser(self.session.scene, "Points", what, ["vtkMRMLModelNode"])
        self.form.addRow("Points:", self.points.widget)
        self.near = qt.QCheckBox("It lies about where the shown case does")
        self.near.toolTip = tip("Otherwise it is looked for as the training cases lay.")
        self.near.connect("toggled(bool)", lambda _: self._restart())
        self.form.addRow(self.near)
        self.noise = Control("noise", _NOISE, None, lambda _: self._restart())
        self.form.addRow(self.noise.title, self.noise.widget)
        self.follow = self.button("Follow the points", "Press again to stop.", self._restart)
        self.follow.checkable = True
        self.points.place.connect("clicked(bool)", self._placing)

    def obstacle(self) -> str:
        return "" if self.session.model else "Train a model with Apply, or load one, first."

    def forget(self) -> None:
        self.follow.checked = self.near.checked = False
        self.points.tick(self.follower.last_drawn()[0])
        self._restart()

    def update(self) -> None:
        follower, shown = self.follower, self.session.shown
        self.points.refresh()
        self.near.enabled = self.near.checked or bool(shown and shown.surfaces)
        follower.nodes = self.points.nodes if self.follow.checked else []
        waiting = _NO_LIST if self.follow.checked else follower.last_drawn()[1]
        dragged = self.session.jobs.active and follower.recovered
        if not dragged or time.monotonic() > self._said_at + _READABLE:
            self._said_at = time.monotonic()
            say(self.status, follower.report if follower.nodes else waiting)
        if follower.recovered and not self._framed and not self.points.place.checked:
            self._framed = True  # never under the hand of a user who is placing points
            look_at(self.session.scene, follower.recovered.surfaces, slices=False)

    def _placing(self, started: bool) -> None:
        if started and not self.follow.checked and self.follow.enabled:
            self.follow.click()

    def _restart(self) -> None:
        follower, shown = self.follower, self.session.shown
        walls = shown.surfaces if shown and self.near.checked else ()
        follower.near, follower.noise = max(walls, key=Surface.size, default=None), self.noise.value
        follower.report, self._framed = "", False
        follower.start_afresh()
        self.update()
