"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.cases import CohortCase as FittedCase
from SRDSLib.workflows.cohort import harmonic_surfaces, true_locators
