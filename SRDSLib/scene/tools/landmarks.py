"""Landmarks of the mean shape, shown on whichever case is in view."""

from SRDSLib.core.surface import swap_ras_lps
from SRDSLib.scene.display.maps import hide, point_marker
from SRDSLib.scene.nodes import outputs
from SRDSLib.scene.session import Session
from SRDSLib.workflows.landmarks import Carried

_ROLE = "carried landmarks"


class LandmarkDisplay:
    """`carried` has each case's points."""

    def __init__(self, session: Session) -> None:
        self.carried: Carried = {}
        self._session = session
        self._drawn: object = None
        session.helpers.append(self)

    def next_job(self) -> None:
        return None

    def draw(self) -> None:
        session, view = self._session, self._session.view
        points = None if view.cohort or session.stale else self.carried.get(view.case)
        if points is self._drawn:
            return
        self._drawn = points
        hide(outputs(session.scene, _ROLE))
        if points:
            node = point_marker(session.scene, _ROLE, "SRDS landmarks", (1, 1, 0.2), staged=False)
            node.SetFixedNumberOfControlPoints(False)
            node.RemoveAllControlPoints()
            for name, point in points.items():
                node.AddControlPoint(swap_ras_lps(point).tolist(), name)
