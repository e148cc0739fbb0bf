"""Finite elements of soft tissue."""
