"""Moved; this goes when its importers have followed."""

# ruff: noqa
from SRDSLib.workflows.cases import Input, Inputs, Source, find_sources

LoadedCase = lambda *parts: parts[4]
