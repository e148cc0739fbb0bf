"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.cases import require_some
