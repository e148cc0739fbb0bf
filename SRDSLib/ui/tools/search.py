"""The tables of "Similar cases" and "Groups"."""

from SRDSLib.scene.tools import study_tasks
from SRDSLib.ui.tools.tool import RunTool
from SRDSLib.ui.widgets import cell, fill, say
from SRDSLib.workflows.classify import Assignment
from SRDSLib.workflows.search import Neighbour


class _CaseTable(RunTool):
    def build(self) -> None:
        self.found = self.table()
        self.found.connect("cellClicked(int,int)", self._show)

    def forget(self) -> None:
        super().forget()
        self.found.visible = False

    def _show(self, row: int, _: int) -> None:
        self.session.show(self.found.item(row, 0).text())


class SimilarTool(_CaseTable):
    title = "Similar cases"
    purpose = "The cases nearest in shape and size to the one on show, wherever they lie."

    def build(self) -> None:
        self.start = self.button("Find similar cases", "Click a row to see that case.", self._find)
        super().build()

    def obstacle(self) -> str:
        shown = self.session.shown
        return super().obstacle() or "Show a case that has a result." * (not (shown and shown.code))

    def _find(self) -> None:
        name = self.session.view.case

        def show(neighbours: list[Neighbour]) -> None:
            rows = [[cell(n.case), cell(f"{n.distance:.2f}", number=True)] for n in neighbours]
            fill(self.found, ["Case", "Distance mm"], rows, most=6)
            self.found.visible = True
            say(self.status, f"Nearest to {name} first.")

        self.run("Comparing", show, study_tasks.similar, self.session.settings, name)


class GroupsTool(_CaseTable):
    title = "Groups"
    purpose = "Assign each test case to one of the groups that the training cases were given."

    def build(self) -> None:
        self.start = self.button("Classify", "Click a row to see that case.", self._classify)
        super().build()

    def obstacle(self) -> str:
        model = self.session.model
        if model and len(model.group_sizes) < 2:
            return 'Tick "Details" under Cases, give the training cases their groups, and Apply.'
        return super().obstacle()

    def _classify(self) -> None:
        assert self.session.state.outcome
        names = {case.name for case in self.session.state.outcome.judged.cases}
        self.run(
            "Classifying", self._classified, study_tasks.classify, self.session.settings, names
        )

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
