"""The controls of "Minimal deformation"."""

import qt

from SRDSLib.scene.tools.minimal import split_transform
from SRDSLib.statistics.minimal import MinimalDeformation
from SRDSLib.ui.tools.tool import Tool
from SRDSLib.ui.widgets import node_box, say, tip
from SRDSLib.workflows.minimal import summarise_minimal


class MinimalTool(Tool):
    title = "Minimal deformation"
    purpose = "Take position, turn and size out of a registration, and keep what is deformation."

    def build(self) -> None:
        scene, masks = self.session.scene, ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"]
        self.transform = node_box(scene, ["vtkMRMLTransformNode"], "A grid transform.")
        self.mask = node_box(scene, masks, "Only its voxels count.", none="Everywhere")
        self.scaling = qt.QCheckBox("Take size out too")
        self.scaling.checked = True
        self.scaling.toolTip = tip("Otherwise growth and shrinkage count as deformation.")
        self.form.addRow("Transform:", self.transform)
        self.form.addRow("Within:", self.mask)
        self.form.addRow(self.scaling)
        self.start = self.button("Split", "Add both parts to the scene as transforms.", self._split)

    def obstacle(self) -> str:
        return "" if self.transform.currentNode() else "Choose a grid transform."

    def _split(self) -> None:
        nodes = self.transform.currentNode(), self.mask.currentNode()
        split_transform(self.session, *nodes, self._show, scaling=self.scaling.checked)

    def _show(self, result: MinimalDeformation) -> None:
        where = 'Both parts are in the Data module, under "SRDS results".'
        say(self.status, " ".join([*summarise_minimal(result), where]))
