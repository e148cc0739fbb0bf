"""The sliders of "Modes of variation"."""

import ctk

from SRDSLib.core.settings import DEFAULT_MODES
from SRDSLib.report.saving import save_modes
from SRDSLib.scene.scans import show_labels
from SRDSLib.scene.tools import tasks
from SRDSLib.scene.tools.modes import FARTHEST, draw_modes
from SRDSLib.scene.views import look_at
from SRDSLib.ui.tools.tool import Tool
from SRDSLib.ui.widgets import quietly, say, tip
from SRDSLib.workflows.modes import ModeStudy


class ModesTool(Tool):
    title = "Modes of variation"
    purpose = "The main ways in which the training shapes differ from their mean."

    def build(self) -> None:
        self._study: ModeStudy | None = None
        self.start = self.button("Show the mean shape", "And put each slider at 0.", self._begin)
        self.sliders = [ctk.ctkSliderWidget() for _ in range(DEFAULT_MODES)]
        for slider in self.sliders:
            slider.minimum, slider.maximum, slider.value = -FARTHEST, FARTHEST, 0
            slider.decimals, slider.singleStep, slider.suffix = 1, 0.1, " SD"
            slider.toolTip = tip(
                "Standard deviations along a mode, named with its share of them all."
            )
            slider.connect("valueChanged(double)", lambda _: self._draw())
            self.form.addRow("Mode", slider)
        what = "The modes as meshes, and a table with compactness, generalisation and specificity."
        self.export = self.button("Export...", what, lambda: self.save(save_modes, self._study))

    def obstacle(self) -> str:
        return "" if self.session.model else "Train a model with Apply, or load one, first."

    def subject(self) -> object:
        return self.session.model and self.session.model.fingerprint

    def forget(self) -> None:
        self._show(None)

    def _begin(self) -> None:
        self.run("Finding the modes", self._show, tasks.study_modes, self.session.model)

    def _show(self, study: ModeStudy | None) -> None:
        self._study = study
        shares = study.modes.shares.tolist() if study else []
        for mode, slider in enumerate(self.sliders):
            label = self.form.labelForField(slider)
            slider.visible = label.visible = mode < len(shares)
            label.text = f"Mode {mode + 1} ({shares[mode]:.0%}):" if mode < len(shares) else ""
            with quietly(slider):
                slider.value = 0
        self.export.visible = study is not None
        say(self.status, " ".join(study.summary()) if study else "")
        if study:
            self._draw()
            show_labels(self.session.scene, self.session.roster.entries, None)
            look_at(self.session.scene, study.modes.surfaces())

    def _draw(self) -> None:
        if self._study:
            weights = [slider.value for slider in self.sliders][: len(self._study.modes.modes)]
            draw_modes(self.session.scene, self._study.modes, weights)
