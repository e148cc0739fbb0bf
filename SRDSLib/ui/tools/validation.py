"""The controls of "Sweep a parameter" and "Leave one subject out"."""

import qt

from SRDSLib.core.settings import PARAMETERS, SWEEP_VALUES
from SRDSLib.report.saving import save_sweep, save_validation
from SRDSLib.scene.tools import tasks
from SRDSLib.scene.wording import in_panel_words
from SRDSLib.ui.chart import Chart
from SRDSLib.ui.tools.tool import RunTool
from SRDSLib.ui.widgets import cell, fill, say, tip
from SRDSLib.workflows.summary import summarise
from SRDSLib.workflows.sweep import Sweep
from SRDSLib.workflows.validation import Validation

_EXPORT = "Write the table, and the report if its packages are installed."


class _Retraining(RunTool):
    def obstacle(self) -> str:
        if self.session.study.loaded_model:
            return "This trains on your own cases. Unload the model, and press Apply."
        return super().obstacle()


class SweepTool(_Retraining):
    title = "Sweep a parameter"
    purpose = "Error and size of the codes as one parameter changes, on cases not trained on."

    def build(self) -> None:
        self._sweep: Sweep | None = None
        self.parameter = qt.QComboBox()
        self.parameter.addItems([PARAMETERS[name].title for name in SWEEP_VALUES])
        self.form.addRow("Parameter:", self.parameter)
        self.start = self.button("Sweep", "The other parameters stay as they are.", self._begin)
        self._chart = Chart()
        self.form.addRow(self._chart.widget)
        self.found = self.table()
        self.export = self.button("Export...", _EXPORT, lambda: self.save(save_sweep, self._sweep))

    def forget(self) -> None:
        super().forget()
        self._chart.widget.visible = self.found.visible = self.export.visible = False

    def _begin(self) -> None:
        assert self.session.study.outcome
        name = list(SWEEP_VALUES)[self.parameter.currentIndex]
        training = set(self.session.study.outcome.training)
        self.run("Sweeping", self._show, tasks.sweep, self.session.settings, training, name)

    def _show(self, sweep: Sweep) -> None:
        self._sweep, name = sweep, sweep.parameters[0]
        values, sizes, worst, pca = (
            sweep.curve(name, column)
            for column in ("value", "nonzeros", "hausdorff_mm", "pca_hausdorff_mm")
        )
        curves = {"SRDS": worst, "PCA of the same size": pca}
        points = {title: list(zip(values, ys, strict=True)) for title, ys in curves.items()}
        self._chart.draw(PARAMETERS[name].title, "Worst error, mm", points, {})
        rows = [
            [cell(f"{value:g}"), cell(f"{size:.0f}", number=True), cell(f"{mm:.2f}", number=True)]
            for value, size, mm in zip(values, sizes, worst, strict=True)
        ]
        fill(self.found, [PARAMETERS[name].title, "Numbers", "Worst mm"], rows, most=8)
        self._chart.widget.visible = self.found.visible = self.export.visible = True
        say(self.status, in_panel_words(" ".join([*sweep.notes, *sweep.failures.values()])))


class ValidationTool(_Retraining):
    title = "Leave one subject out"
    purpose = "How well a new subject is described: train without each, then code its shapes."

    def build(self) -> None:
        self._validation: Validation | None = None
        self.add_one = qt.QCheckBox("Train on one shape of that subject too")
        self.add_one.toolTip = tip("As in the paper, where the patient has had one scan already.")
        self.form.addRow(self.add_one)
        what = 'Uses the training and the test cases. Subjects are under "Details" in Cases.'
        self.start = self.button("Validate", what, self._begin)
        self.found = self.table()
        self.export = self.button(
            "Export...", _EXPORT, lambda: self.save(save_validation, self._validation)
        )

    def forget(self) -> None:
        super().forget()
        self.found.visible = self.export.visible = False

    def _begin(self) -> None:
        task = (tasks.cross_validate, self.session.settings, self.add_one.checked)
        self.run("Validating", self._show, *task)

    def _show(self, validation: Validation) -> None:
        self._validation = validation
        rows = [
            [
                cell(str(fold["held_out"]), tooltip=str(fold["held_out"])),
                cell(f"{fold['nonzeros']:.0f}", number=True),
                cell(f"{fold['hausdorff_mm']:.2f}", number=True),
            ]
            for fold in sorted(validation.folds, key=lambda fold: -float(fold["hausdorff_mm"]))
        ]
        fill(self.found, ["Left out", "Numbers", "Worst mm"], rows, most=6)
        self.found.visible = self.export.visible = True
        say(self.status, in_panel_words(" ".join(summarise(validation))))
