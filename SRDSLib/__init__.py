"""Sparse representation of deformable surfaces.

Names are imported on first use, so that the command and Slicer start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from SRDSLib.version import __version__ as __version__

if TYPE_CHECKING:
    from SRDSLib.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("SRDSLib.api"), name)


def __dir__() -> list[str]:
    return ["__version__", *(name for name in vars(import_module("SRDSLib.api")) if name[0] != "_")]
