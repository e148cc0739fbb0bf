"""One case's error against the size of its code."""

from dataclasses import replace

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.geometry.distance import two_way
from SRDSLib.model.coders import decode_surfaces, encode_shape
from SRDSLib.model.model import Model
from SRDSLib.workflows.fitting import FittedCase, true_locators

_DELTAS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.0)
_NONZEROS = (3, 6, 12, 25, 50, 75, 100, 150, 200)


def trials(settings: Settings) -> list[Settings]:
    """Settings that trace the curves of the paper's coder and of the ranked one."""
    plain = replace(settings, degree=20, points=None, tolerance=None, nonzeros=None)
    return [
        *(replace(plain, coder="best", delta=delta) for delta in _DELTAS),
        *(replace(plain, coder="ranked", nonzeros=count) for count in _NONZEROS),
    ]


def try_code(model: Model, case: FittedCase, trial: Settings) -> tuple[int, float]:
    """The code's non-zeros, and its Hausdorff distance from the case's own surfaces in mm."""
    shape, pose = model.frame.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
    code = encode_shape(model, shape, pose, trial)
    pairs = zip(decode_surfaces(model, code), true_locators(case, trial), strict=True)
    return code.nonzeros, float(np.max([two_way(*pair).hausdorff for pair in pairs]))
