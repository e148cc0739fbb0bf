"""Disclosure control: what a model may hold of its cohort, so that no one case can be read out.

A complete basis spans every case exactly, and two of them that weigh the cases differently give
each case back. So a model is built from one mean and the leading modes, which other cohorts have
too. A subject who alone would be a mode counts in the mean only, and a subspace needs many members.
"""

from dataclasses import dataclass, replace

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.sparse.dictionary import Dictionary, learn_dictionary, unit_columns
from SRDSLib.sparse.pursuit import leading_vectors, nearest_subspaces
from SRDSLib.statistics.pca import ShapeModes, learn_modes, principal_components

HANDFUL = 5  # so few subjects cannot hide each other, and nothing is withheld
FEW = 9  # the mean and modes of so few still resemble each of them
_KEPT = 2 / 3  # modes, as a share of the cases
# The dominance rule: a mode is a subject's if they have this share of its variance, and it has
# that share of theirs.
_OWNED, _CARRIED = 2 / 3, 1 / 2
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class SharedShapes:
    """The modes that a model may hold, and what they keep of each of its `shapes`.

    `counted` (n,) marks the cases that the modes were learned from, and `scores` are theirs on
    every mode, kept or not. A `whole` cohort has had nothing withheld.
    """

    pca: ShapeModes
    shapes: Array
    counted: Array
    scores: Array
    whole: bool


def share_shapes(
    shapes: Array,
    subjects: Array,
    samplings: tuple[Sampling, ...],
    pose: Similarity,
    *,
    whole: bool,
) -> SharedShapes:
    """From aligned shapes (n, layers, harmonics, 3), whose `subjects` (n,) are numbers."""
    pca, scores = learn_modes(shapes, samplings, pose)
    if whole or len(set(subjects)) <= HANDFUL:
        return SharedShapes(pca, shapes, np.ones(len(shapes), bool), scores, whole=True)
    counted, count = _shareable(scores, subjects)
    if not counted.all():
        # The mean stays everyone's: two means that differ by one case would give that case.
        others, scores = learn_modes(shapes[counted], samplings, pose)
        pca = replace(others, mean=pca.mean)
    pca = replace(pca, modes=pca.modes[:count], deviations=pca.deviations[:count])
    shared = np.repeat(pca.mean[None], len(shapes), axis=0)
    shared[counted] += np.tensordot(scores[:, :count], pca.modes, 1)
    return SharedShapes(pca, shared, counted, scores, whole=False)


def _shareable(rows: Array, subjects: Array) -> tuple[Array, int]:
    """Which rows (n, d) may count in their principal components, and how many may be kept."""
    counted = np.ones(len(rows), bool)
    while rows.shape[1]:
        centred = rows[counted] - rows[counted].mean(axis=0)
        people = np.unique(subjects[counted])
        scores = centred @ principal_components(centred)[0].T
        squares = np.equal.outer(people, subjects[counted]) @ scores**2
        owned = squares > _OWNED * squares.sum(axis=0)
        exposed = (owned & (squares > _CARRIED * squares.sum(axis=1, keepdims=True))).any(axis=1)
        if not exposed.any() or len(people) <= HANDFUL:
            break
        counted &= subjects != people[np.argmax(exposed * squares.sum(axis=1))]
    return counted, int(_KEPT * np.count_nonzero(counted))


def share_dictionary(
    shapes: Array, subjects: Array, shared: SharedShapes, settings: Settings
) -> Dictionary:
    """The paper's dictionary, whose atoms are then made afresh from what may be shared.

    The pursuit decides who belongs together, and how many atoms they need. The members of a
    subspace with a handful of subjects go to the nearest larger one, or all to a single one.
    """
    pursued = learn_dictionary(shapes, settings)
    if shared.whole:
        return pursued
    subjects, found = subjects[shared.counted], []
    real, kept = (unit_columns(each[shared.counted]) for each in (shapes, shared.shapes))
    for axis in range(3):
        bases = pursued.bases(axis)
        groups = _pooled(bases, real[axis], subjects)
        everyone = shared.shapes[..., axis].reshape(len(shapes), -1)
        for members, size in groups:
            own = everyone
            if len(groups) > 1:
                own = _shared_rows(kept[axis][members], subjects[members])
            # The members' own directions first; room that is left over serves new shapes.
            first = principal_components(own, settings.max_atoms)[0]
            rest, spreads = principal_components(everyone - everyone @ first.T @ first)
            rest = rest[spreads > _ROUNDING * np.abs(everyone).max()]
            basis = np.r_[first, rest][: settings.max_atoms].T
            # Members that came from elsewhere may need more atoms than the pursuit gave.
            left = 1 - np.cumsum((kept[axis][members] @ basis) ** 2, axis=1).min(axis=0)
            basis = basis[:, : max(size, np.count_nonzero(left > settings.eta**2) + 1)]
            found.append((axis, basis @ leading_vectors(basis.T @ everyone.T, basis.shape[1])))
    return Dictionary.of(found)


def _pooled(bases: list[Array], columns: Array, subjects: Array) -> list[tuple[Array, int]]:
    """The members (n,) and number of atoms of each subspace that has enough subjects."""
    most = max(basis.shape[1] for basis in bases)
    while len(bases) > 1:
        owners = nearest_subspaces(bases, columns.T)
        people = [len(set(subjects[owners == i])) for i in range(len(bases))]
        if min(people) > HANDFUL:
            return [(owners == i, basis.shape[1]) for i, basis in enumerate(bases)]
        del bases[len(people) - 1 - int(np.argmin(people[::-1]))]
    return [(np.ones(len(columns), bool), most)]


def _shared_rows(rows: Array, subjects: Array) -> Array:
    """A subspace's members (n, d) under the same rules as the whole cohort."""
    counted, count = _shareable(rows, subjects)
    centred = rows[counted] - rows[counted].mean(axis=0)
    modes, _ = principal_components(centred, count)
    return np.asarray(rows.mean(axis=0) + centred @ modes.T @ modes)
