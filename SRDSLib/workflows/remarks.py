"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.checks import crossing_warnings
