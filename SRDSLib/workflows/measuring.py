"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.measure import coded_result, eof_percent, error_figures
