"""What Slicer discovers. The work is in SRDSLib, which is imported when the module is opened."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Installed, the library lies beside this file; in a clone, beside its folder.
_CLONE = Path(__file__).resolve().parents[1]
if (_CLONE / "SRDSLib").is_dir() and str(_CLONE) not in sys.path:
    sys.path.insert(0, str(_CLONE))

_HELP = """
<p>Learns the shape of an organ from your own segmentations, and answers four questions: how few
numbers describe it, where a tumour is after it has moved, whether it is abnormal, and whether
groups differ. Each answer is a map in millimetres.</p>
<p>Choose a question, and press <b>Load example</b> to try it.</p>
<p>This is research software, not a medical device.</p>
"""
_CITATION = """
The method is that of D. Wang, A. H. Tewfik, Y. Zhang and Y. Shen, "Sparse Representation of
Deformable 3D Organs with Spherical Harmonics and Structured Dictionary", International Journal of
Biomedical Imaging, 2011, doi:10.1155/2011/658930. Please cite it in work that uses this module.
"""


class SRDS(ScriptedLoadableModule):  # type: ignore[misc]
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "SRDS"
        parent.categories = ["Shape Analysis"]
        parent.dependencies = ["Segmentations", "Sequences", "Markups", "Colors", "Plots", "Texts"]
        parent.contributors = ["The SRDS contributors"]
        parent.helpText = _HELP
        parent.acknowledgementText = _CITATION


class SRDSWidget(ScriptedLoadableModuleWidget):  # type: ignore[misc]
    panel: Any = None

    def setup(self) -> None:
        from SRDSLib.ui.panel import ModulePanel

        super().setup()
        self.panel = ModulePanel(self.resourcePath("UI/SRDS.ui"))
        self.logic = self.panel.logic
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        if self.panel:
            self.panel.session.message = ""  # its cause has most likely been seen to
            self.panel.check()

    def cleanup(self) -> None:
        if self.panel:
            self.panel.close()


class SRDSTest(ScriptedLoadableModuleTest):  # type: ignore[misc]
    """Presses the panel's own buttons. Each method runs a story of ui/selftest."""

    def _play(self, story: str) -> None:
        from SRDSLib.ui.selftest.user import play

        play(self, story)

    def test_main_path(self) -> None:
        self._play("main_path.example")

    def test_few_clicks(self) -> None:
        self._play("main_path.few_clicks")

    def test_interruptions(self) -> None:
        self._play("scenes.interruptions")

    def test_other_inputs(self) -> None:
        self._play("main_path.other_inputs")

    def test_from_disk(self) -> None:
        self._play("main_path.from_disk")

    def test_saving(self) -> None:
        self._play("scenes.saving")

    def test_carry(self) -> None:
        self._play("carry.story")

    def test_abnormal(self) -> None:
        self._play("studies.abnormal")

    def test_groups(self) -> None:
        self._play("studies.groups")

    def test_examples(self) -> None:
        self._play("tools.examples")

    def test_tools(self) -> None:
        self._play("tools.with_a_model")

    def test_one_scan(self) -> None:
        self._play("tools.one_scan")


def __getattr__(name: str) -> Any:
    """`SRDSLogic`, on first use: importing it takes longer than Slicer's start should wait."""
    if name != "SRDSLogic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from SRDSLib.scene.logic import SRDSLogic

    return SRDSLogic
