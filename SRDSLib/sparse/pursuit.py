"""Orthogonal subspace pursuit (OSP), on orthogonal least squares (OLS)."""

from collections.abc import Callable

import numpy as np

from SRDSLib.core.surface import Array

NEGLIGIBLE = 1e-7  # a unit vector's residual below this is rounding


def select_columns(
    columns: Array, target: Array, *, epsilon: float, most: int, skip: int | None = None
) -> tuple[list[int], float]:
    """Pick unit columns until the target's residual is at most epsilon, or `most` are picked.

    Returns the picks, and the length of what they leave of the target.
    """
    available = np.ones(columns.shape[1])
    if skip is not None:
        available[skip] = 0
    return orthogonal_least_squares(
        lambda vector: vector @ columns,
        lambda index: columns[:, index],
        available,
        target,
        epsilon=epsilon,
        most=most,
    )


def orthogonal_least_squares(
    correlate: Callable[[Array], Array],
    atom_at: Callable[[int], Array],
    unexplained: Array,
    target: Array,
    *,
    epsilon: float,
    most: int,
    negligible: float = NEGLIGIBLE,
) -> tuple[list[int], float]:
    """The same for unit atoms that are never formed as a matrix.

    `unexplained` is 1 for each atom that may be picked, and is used up.
    """
    basis = np.empty((min(most, len(target), len(unexplained)), len(target)))
    correlation = correlate(target)
    residual = float(target @ target)
    picks: list[int] = []
    while len(picks) < len(basis) and residual > max(epsilon, NEGLIGIBLE) ** 2:
        gain = correlation**2 / np.where(unexplained > negligible**2, unexplained, np.inf)
        pick = int(gain.argmax())
        if gain[pick] <= NEGLIGIBLE**2:
            break
        earlier, atom = basis[: len(picks)], atom_at(pick)
        for _ in range(2):  # shapes are nearly parallel, and one pass leaves too much
            atom = atom - (earlier @ atom) @ earlier
        atom /= np.sqrt(atom @ atom)
        along, entry = correlate(atom), float(atom @ target)
        unexplained -= along**2
        unexplained[pick] = 0
        correlation -= along * entry
        residual -= entry**2
        basis[len(picks)] = atom
        picks.append(pick)
    return picks, float(np.sqrt(max(residual, 0)))


def least_squares(columns: Array, target: Array) -> Array:
    """The weights of independent columns that come nearest the target."""
    orthonormal, triangle = np.linalg.qr(columns)
    return np.asarray(np.linalg.solve(triangle, target @ orthonormal))


_FEW_MEMBERS = 2
_MOST_CAPPED = 8
_JOINS_TRIED = 3
_MOST_REFITS = 10
_OUTSIDER_WEIGHT = 0.03


def pursue_subspaces(columns: Array, *, epsilon: float, eta: float, max_atoms: int) -> list[Array]:
    """Orthonormal bases (rows, atoms) of the subspaces that hold the columns, fullest first.

    Within a basis the atoms are ordered by how much of the columns they carry, so that trimming
    a code by delta loses as little as it can.
    """
    # With few shapes and many harmonics, all the work fits in the columns' own span.
    span, coordinates = np.linalg.qr(columns)
    bases = _identify(coordinates, epsilon, eta, max_atoms)
    bases = _join_fragments(bases, coordinates, epsilon, eta, max_atoms)
    bases = [bases[i] for i in _prune(_residuals(bases, coordinates), eta)]
    bases, owner = _refit_capped(bases, coordinates, max_atoms)
    members = np.bincount(owner, minlength=len(bases))
    fullest_first = np.argsort(-members, kind="stable")[: np.count_nonzero(members)]
    return [
        span @ bases[i] @ leading_vectors(bases[i].T @ coordinates, bases[i].shape[1])
        for i in fullest_first
    ]


def _identify(columns: Array, epsilon: float, eta: float, max_atoms: int) -> list[Array]:
    """One subspace for each seed. One that the cap cut short has an atom too many: its seed."""
    bases: list[Array] = []
    unclustered = np.ones(columns.shape[1], dtype=bool)
    # Capped subspaces show that there is no finer structure to find. The refit takes the rest.
    while unclustered.any() and sum(b.shape[1] > max_atoms for b in bases) < _MOST_CAPPED:
        waiting = np.flatnonzero(unclustered)
        closeness = columns[:, waiting].mean(axis=1) @ columns[:, waiting]
        # Two columns always tie for nearest their mean; rounding must not decide between them.
        seed = int(waiting[np.argmax(closeness >= closeness.max() - 1e-10)])
        picks, residual = select_columns(
            columns, columns[:, seed], epsilon=epsilon, most=max_atoms, skip=seed
        )
        if residual > max(epsilon, NEGLIGIBLE):
            picks.append(seed)
        bases.append(np.linalg.qr(columns[:, picks])[0])
        unclustered &= _residuals(bases[-1:], columns)[0] > max(eta, NEGLIGIBLE)
        unclustered[seed] = False
    return bases


def _join_fragments(
    bases: list[Array], columns: Array, epsilon: float, eta: float, max_atoms: int
) -> list[Array]:
    """Join two subspaces where most of the smaller lies in the larger, and no member loses.

    Among many columns, a few come within epsilon of a seed by chance. That stops the pursuit
    early, and leaves one subspace in several overlapping pieces.
    """
    joined: list[Array] = []
    for basis in sorted(bases, key=lambda basis: -basis.shape[1]):
        overlaps = [-np.linalg.norm(basis.T @ other) for other in joined]
        for i in np.argsort(overlaps, stable=True)[:_JOINS_TRIED]:
            smaller, larger = sorted([basis.shape[1], joined[i].shape[1]])
            most = min(max_atoms, larger + (smaller - 1) // 2)
            if larger > most:
                continue
            before = _residuals([basis, joined[i]], columns).min(axis=0)
            members = before <= max(eta, NEGLIGIBLE)
            leading = leading_vectors(columns[:, members], most)
            left = 1 - np.cumsum((leading.T @ columns[:, members]) ** 2, axis=0)
            allowed = np.maximum(before[members], max(epsilon, NEGLIGIBLE))
            if (enough := (left <= allowed**2).all(axis=1)).any():
                joined[i] = leading[:, : enough.argmax() + 1]
                break
        else:
            joined.append(basis)
    return joined


def _prune(residuals: Array, eta: float) -> list[int]:
    """Drop the subspaces with few members, if those members stay within eta elsewhere."""
    kept = list(range(len(residuals)))
    for candidate in np.argsort(np.bincount(_owners(residuals), minlength=len(kept)), stable=True):
        others = [i for i in kept if i != candidate]
        members = np.array(kept)[_owners(residuals[kept])] == candidate
        if others and members.sum() <= _FEW_MEMBERS:
            elsewhere = residuals[others][:, members].min(axis=0)
            if (elsewhere <= max(eta, NEGLIGIBLE)).all():
                kept = others
    return kept


def _refit_capped(bases: list[Array], columns: Array, max_atoms: int) -> tuple[list[Array], Array]:
    """Refit each capped subspace to its members and repartition, until no column moves.

    The other columns count a little, so that room left over by the members serves new shapes.
    """
    owner = nearest_subspaces(bases, columns)
    everyone = _OUTSIDER_WEIGHT**2 * columns @ columns.T
    capped = [i for i, basis in enumerate(bases) if basis.shape[1] > max_atoms]
    for _ in range(_MOST_REFITS):
        for i in capped:
            members = columns[:, owner == i]
            bases[i] = np.linalg.eigh(everyone + members @ members.T)[1][:, -max_atoms:]
        previous, owner = owner, nearest_subspaces(bases, columns)
        if (owner == previous).all():
            break
    return bases, owner


def nearest_subspaces(bases: list[Array], columns: Array) -> Array:
    """Which of the orthonormal bases each column belongs to."""
    return _owners(_residuals(bases, columns))


def _owners(residuals: Array) -> Array:
    """Each column's best subspace; the earliest, where several hold it exactly."""
    return np.asarray(np.maximum(residuals, NEGLIGIBLE).argmin(axis=0))


def _residuals(bases: list[Array], columns: Array) -> Array:
    """(subspaces, columns) distances."""
    kept = np.array([np.sum((basis.T @ columns) ** 2, axis=0) for basis in bases])
    return np.asarray(np.sqrt(np.maximum(np.sum(columns**2, axis=0) - kept, 0)))


def leading_vectors(matrix: Array, count: int) -> Array:
    """The first left singular vectors."""
    return np.asarray(np.linalg.svd(matrix, full_matrices=False)[0][:, :count])
