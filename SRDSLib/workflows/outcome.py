"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.results import Outcome, scale_top
