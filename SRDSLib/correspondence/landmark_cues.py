"""Where landmarks that a template never saw lie in its frame."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from SRDSLib.core.similarity import Similarity
from SRDSLib.correspondence.learning import _cue
from SRDSLib.correspondence.target import TargetOrgan
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.organ import Organ
from SRDSLib.registration.pose import Cue


def new_landmark_cues(
    template: Template, matched: Sequence[tuple[Organ, Similarity]]
) -> dict[str, Cue]:
    """From organs whose poses are decided, each with the pose that takes the template to it."""
    offsets = defaultdict(list)
    for organ, pose in matched:
        for name, offset in TargetOrgan(organ).offsets.items():
            if name.startswith("landmark") and name not in template.cues:
                offsets[name].append(offset @ pose.rotation)
    return {name: _cue(name, np.array(offsets[name]), {}) for name in sorted(offsets)}
