"""Sparse coding: subspace pursuit, dictionaries and ranked atoms."""
