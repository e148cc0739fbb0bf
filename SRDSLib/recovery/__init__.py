"""Whole organs from a few points, by Gaussian-process regression."""
