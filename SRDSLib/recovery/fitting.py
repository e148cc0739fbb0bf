"""Moved to `fit`."""

from SRDSLib.recovery.fit import Recovered, Recovery

__all__ = ["Recovered", "Recovery"]
