"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.train import Spheres, fit_cohort
from SRDSLib.workflows.measure import gather_results
