"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.pipeline import trials
