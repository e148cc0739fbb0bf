"""Sparse representation of deformable surfaces.

Names are imported on first use, so that the command and Slicer start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from SRDSLib.version import __version__

if TYPE_CHECKING:
    from SRDSLib.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "Case",
    "CaseResult",
    "Classification",
    "Code",
    "Comparison",
    "Deviations",
    "Mask",
    "Model",
    "Recovered",
    "Recovery",
    "Results",
    "Runner",
    "SRDSError",
    "Settings",
    "ShapeTransformer",
    "Similarity",
    "Study",
    "Surface",
    "__version__",
    "carry_landmarks",
    "classify",
    "compare",
    "cross_classify",
    "cross_validate",
    "decode",
    "deviation",
    "evaluate",
    "fit",
    "load_codes",
    "load_model",
    "load_study",
    "minimal",
    "minimal_deformation",
    "mode_quality",
    "modes",
    "read_mesh",
    "recover",
    "save_classification",
    "save_codes",
    "save_comparison",
    "save_findings",
    "save_landmarks",
    "save_minimal",
    "save_model",
    "save_modes",
    "save_results",
    "save_study",
    "save_sweep",
    "save_validation",
    "shape_modes",
    "similar",
    "simulate",
    "summarise",
    "sweep",
    "to_polydata",
    "train",
    "umeyama",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("SRDSLib.api"), name)


def __dir__() -> list[str]:
    return __all__
