"""Which cases are held out together. A subject's cases are never on both sides of a split."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from SRDSLib.core.surface import Array


def subject_numbers(subjects: Sequence[str], digests: Sequence[str]) -> Array:
    """A number from 0 for each person, in the order of their digests, whatever the cases' order.

    Cases are one person's if their subjects agree, letter case aside, or if they are copies: they
    have the same digest of their content. A case with an empty subject is a person of its own.
    """
    contents = np.unique(np.array(digests, str), return_inverse=True)[1]
    first: dict[str, int] = {}
    partners = [
        first.setdefault(subject.casefold(), content) if subject else content
        for subject, content in zip(subjects, contents, strict=True)
    ]
    count = len(set(digests))
    links = coo_array((np.ones(len(contents)), (contents, partners)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1][contents], np.int64)


def split_units(subjects: Array) -> Array:
    """For each case, a number from 0 that it shares with the cases that are held out with it.

    Where all are of one subject, as simulated shapes are, each case stands alone.
    """
    units = np.unique(subjects, return_inverse=True)[1]
    return np.asarray(units if units.any() else np.arange(len(units)))


def deal_folds(
    units: Array, count: int, strata: Sequence[int] | Array | None = None
) -> list[Array]:
    """At most `count` masks of held-out cases, of like size and with like shares of each stratum.

    Units are dealt in turn, in the order of their numbers within each stratum.
    """
    firsts = np.unique(units, return_index=True)[1]
    order = np.argsort(
        np.zeros(len(firsts)) if strata is None else np.take(strata, firsts), stable=True
    )
    fold_of = np.empty(len(firsts), int)
    fold_of[order] = np.arange(len(firsts)) % count
    return [fold_of[units] == fold for fold in range(min(count, len(firsts)))]


def draw_runs(units: Array, runs: int, size: int, rng: np.random.Generator) -> list[Array]:
    """At most `runs` different masks, each of whole units with about `size` cases in all.

    No unit is held out a second time while another has not been, and one always stays in.
    """
    cases = np.bincount(units)
    if len(cases) < 2:
        return []
    drawn: dict[bytes, Array] = {}
    waiting: list[int] = []
    for _ in range(runs):
        chosen: set[int] = set()
        while cases[list(chosen)].sum() < size and len(chosen) < len(cases) - 1:
            waiting = waiting or rng.permutation(len(cases)).tolist()
            chosen.add(waiting.pop())
        held_out = np.isin(units, list(chosen))
        drawn[held_out.tobytes()] = held_out
    return list(drawn.values())
