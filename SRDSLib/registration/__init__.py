"""Procrustes alignment, closest-point matching and ICP, shared by correspondence and recovery."""
