"""The whole panel: its sections, and the timer that drives the session and keeps them current."""

import time
from typing import Any, Protocol

import qt
import slicer

from SRDSLib.scene.jobs.scheduler import describe_step
from SRDSLib.scene.logic import SRDSLogic
from SRDSLib.scene.messages import in_panel_words
from SRDSLib.scene.session import SceneWatcher, Session
from SRDSLib.ui.cases import AddingSection, CasesSection, OrganSection
from SRDSLib.ui.files import FilesSection
from SRDSLib.ui.parameters import ParametersSection
from SRDSLib.ui.results import ResultsSection
from SRDSLib.ui.tools.recovery import RecoveryTool
from SRDSLib.ui.tools.research import MinimalTool, ModesTool, SweepTool, ValidationTool
from SRDSLib.ui.tools.search import GroupsTool, SimilarTool
from SRDSLib.ui.tools.simulation import SimulationTool
from SRDSLib.ui.tools.tool import Tool
from SRDSLib.ui.widgets import FAILURE, NOTICE, WARNING, Changes, on_click, say, tint

_WORKING, _RESTING = 4, 50  # milliseconds between ticks
_ALERT = 0.5  # seconds after work in which more is likely, as under a drag
_BETWEEN_CHECKS = 0.5  # seconds, or twenty times as long as a check takes
_BETWEEN_REFRESHES = 0.04


class Section(Protocol):
    def refresh(self) -> None:
        """Show the session as it now is."""


class ModulePanel:
    def __init__(self, designer_file: str) -> None:
        self.widget = slicer.util.loadUI(designer_file)
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self._timer = qt.QTimer()
        self.logic = SRDSLogic(slicer.mrmlScene)
        self.session = session = self.logic.session
        self._watcher = SceneWatcher(session)
        self.adding, self.results = AddingSection(ui, session), ResultsSection(ui, session)
        self.parameters = ParametersSection(ui, session, lambda: self._timer.start(0))
        self.tools = Toolbox(ui.toolsSection, session)
        self._sections: list[Section] = [
            self.adding,
            OrganSection(ui, session),
            CasesSection(ui, session),
            self.parameters,
            RunningSection(ui, session),
            self.results,
            FilesSection(ui, session),
            self.tools,
        ]
        self._next_check = self._next_refresh = self._worked = 0.0
        self._had_results = False
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._tick)
        self._timer.start(0)

    def check(self) -> None:
        """Catch up with the scene now."""
        started = time.monotonic()
        self.session.check()
        now = time.monotonic()
        self._next_check = now + max(_BETWEEN_CHECKS, 20 * (now - started))
        self._refresh()

    def close(self) -> None:
        self._timer.stop()
        self._watcher.stop()

    def _tick(self) -> None:
        session = self.session
        try:
            if session.scene.IsBatchProcessing():
                return
            session.poll()
            if session.jobs.active:
                self._worked = time.monotonic()
            # Out of sight, only results that could go out of date need watching.
            visible, now = self.widget.visible, time.monotonic()
            if now > self._next_check and (
                visible or (session.state.outcome and not session.stale)
            ):
                self.check()
            elif visible and now > self._next_refresh:
                self._refresh()
        finally:
            alert = time.monotonic() < self._worked + _ALERT
            self._timer.start(_WORKING if alert else _RESTING)

    def _refresh(self) -> None:
        for section in self._sections:
            section.refresh()
        has_results = self.session.state.outcome is not None
        if has_results != self._had_results:  # the sliders and the table then fit on one screen
            self.ui.casesSection.collapsed = self._had_results = has_results
            if window := slicer.util.mainWindow():
                for probe in slicer.util.findChildren(window, "DataProbeCollapsibleWidget"):
                    probe.collapsed = probe.collapsed or has_results
        self._next_refresh = time.monotonic() + _BETWEEN_REFRESHES


class RunningSection:
    def __init__(self, ui: Any, session: Session) -> None:
        self._ui, self._session, self._new_step = ui, session, Changes()
        on_click(ui.applyButton, session.apply)
        on_click(ui.cancelButton, session.jobs.cancel)
        tint(ui.obstacleLabel, NOTICE)
        tint(ui.staleLabel, WARNING)
        tint(ui.messageLabel, FAILURE)
        say(ui.messageLabel, "")

    def refresh(self) -> None:
        ui, session = self._ui, self._session
        busy, step = session.jobs.busy, session.jobs.step
        ui.applyButton.enabled = not busy and not session.obstacle
        for widget in (ui.casesSection, ui.parametersSection):
            widget.enabled = not busy
        if not busy and session.catching_up and session.state.outcome:
            step = session.jobs.idle_step or (
                "Updating the cases",
                session.live.done,
                len(session.state.outcome.results.cases),
            )
        # Progress takes Apply's place, so that nothing moves under a slider that is being dragged.
        ui.applyButton.visible, ui.progressBox.visible = step is None, step is not None
        if self._new_step(step) and step:
            _, done, total = step
            ui.progressBar.maximum, ui.progressBar.value = max(total, 1), done
            ui.progressBar.format = describe_step(step)
        say(ui.obstacleLabel, "" if busy else session.obstacle)
        say(ui.staleLabel, "" if busy else session.stale)
        if in_panel_words(session.message) != ui.messageLabel.text:
            say(ui.messageLabel, session.message)
            qt.QTimer.singleShot(0, self._scroll_to_message)  # once it has been laid out

    def _scroll_to_message(self) -> None:
        """A failure of something pressed far down the panel must not go unseen."""
        label = area = self._ui.messageLabel
        while area and not isinstance(area, qt.QScrollArea):
            area = area.parent()
        if area and label.visible:
            area.ensureWidgetVisible(label)


_TOOLS = (
    SimulationTool,
    RecoveryTool,
    ModesTool,
    SimilarTool,
    GroupsTool,
    SweepTool,
    ValidationTool,
    MinimalTool,
)


class Toolbox:
    def __init__(self, section: Any, session: Session) -> None:
        self.tools: dict[type[Tool], Tool] = {kind: kind(session) for kind in _TOOLS}
        for tool in self.tools.values():
            section.layout().addWidget(tool.box)

    def refresh(self) -> None:
        for tool in self.tools.values():
            tool.refresh()
