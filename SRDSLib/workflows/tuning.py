"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.pipeline import Plan, needs_fitting
