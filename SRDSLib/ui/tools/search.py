"""The tables of "Similar cases" and "Groups"."""

from typing import Any

from SRDSLib.scene.cases.case import TEST, TRAIN
from SRDSLib.scene.tools import study_tasks
from SRDSLib.ui.tools.study import OneClickTool
from SRDSLib.ui.tools.tool import RunTool, Tool
from SRDSLib.ui.widgets import cell, fill, say
from SRDSLib.workflows.classify import Assignment
from SRDSLib.workflows.search import Neighbour


def _case_table(tool: Tool) -> Any:
    """A table whose first column names cases, which a click shows."""
    table = tool.table()
    table.connect(
        "cellClicked(int,int)", lambda row, _: tool.session.show(table.item(row, 0).text())
    )
    return table


class SimilarTool(RunTool):
    title = "Similar cases"
    purpose = "The cases nearest in shape and size to the one on show, wherever they lie."

    def build(self) -> None:
        self.start = self.button("Find similar cases", "Click a row to see that case.", self._find)
        self.found = _case_table(self)

    def obstacle(self) -> str:
        shown = self.session.shown
        return super().obstacle() or "Show a case that has a result." * (not (shown and shown.code))

    def forget(self) -> None:
        super().forget()
        self.found.visible = False

    def _find(self) -> None:
        name = self.session.view.case

        def show(neighbours: list[Neighbour]) -> None:
            rows = [[cell(n.case), cell(f"{n.distance:.2f}", number=True)] for n in neighbours]
            fill(self.found, ["Case", "Distance mm"], rows, most=6)
            self.found.visible = True
            say(self.status, f"Nearest to {name} first.")

        self.run("Comparing", show, study_tasks.similar, self.session.settings, name)


class GroupsTool(OneClickTool):
    title = "Groups"
    purpose = "Assign each test case to one of the groups that the training cases were given."

    def build(self) -> None:
        self.start = self.button("Classify", "Click a row to see that case.", self._classify)
        self.found = _case_table(self)

    def obstacle(self) -> str:
        model, used = self.session.state.loaded_model, self.session.case_list.used
        groups = model.group_sizes if model else {e.group for e in used if e.role == TRAIN} - {""}
        lacking = "It takes training cases in two or more groups, or a model of them."
        return super().obstacle() or lacking * (len(groups) < 2)

    def clear(self) -> None:
        self.found.visible = False

    def _classify(self) -> None:
        used = self.session.case_list.used
        names = {e.name for e in used if e.role == TEST} or {e.name for e in used}
        self.ask("Classifying", self._classified, study_tasks.classify, names)

    def _classified(self, found: tuple[list[Assignment], list[str]]) -> None:
        assignments, lines = found
        outcome = self.session.state.outcome
        assert outcome
        unlike = {case.name: case.figures.get("novelty", 0) for case in outcome.results.cases}
        rows = [
            [
                cell(each.case),
                cell(each.group),
                cell(f"{each.confidence:.0%}", number=True),
                cell(f"{unlike[each.case]:.2f}", number=True, tooltip=_UNLIKE),
            ]
            for each in assignments
        ]
        fill(self.found, ["Case", "Group", "Sure", "Unlike"], rows, most=6)
        self.found.visible = True
        trained = assignments[0].case in outcome.training
        say(self.status, " ".join(lines + ["These are the training cases themselves."] * trained))


_UNLIKE = "Above 1, the shape is unlike the training set's, and its group means little."
