"""What the user chose under "Cases": the inputs, the organ's parts, and each case's marks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from SRDSLib.core.settings import Settings
from SRDSLib.scene.inputs import Input

UNSAID, ORGAN, WALLS, CASES = "", "organ", "walls", "cases"


@dataclass(frozen=True)
class Selection:
    """With no `inputs` chosen, the list follows the scene; with no `ticked`, an only part is it.

    A part is a segment name or a label value. The `mode` says whether the ticked parts make one
    organ, its walls, or separate cases; while it is unsaid, the cases decide. `walls` gives the
    walls that a part lies inside, with commas between them. `marks` holds, by case, a role,
    subject, group or side that the user set.
    """

    inputs: tuple[Input, ...] | None = None
    mode: str = UNSAID
    ticked: tuple[str, ...] | None = None
    walls: dict[str, str] = field(default_factory=dict)
    marks: dict[str, dict[str, str]] = field(default_factory=dict)

    def read_as(self, settings: Settings, parts: Sequence[str] | None = None) -> "Selection":
        """With the settings' labels or layers ticked, if there are such parts."""
        walls = defaultdict(list)
        for name, labels in settings.layers:
            for label in labels:
                walls[label].append(name)
        ticked = settings.labels or tuple(walls)
        if not ticked or (parts is not None and not set(ticked) <= set(parts)):
            return self
        named = {label: ", ".join(names) for label, names in walls.items()}
        return replace(self, mode=WALLS if walls else ORGAN, ticked=ticked, walls=named)

    def layers(self, parts: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """The parts that make up each wall."""
        layers = defaultdict(list)
        for part in parts:
            names = [name.strip() for name in self.walls.get(part, "").split(",") if name.strip()]
            for name in names or [part]:
                layers[name].append(part)
        return {name: tuple(members) for name, members in layers.items()}
