"""Telling groups apart by shape and size, with shrinkage linear discriminant analysis.

How far to shrink the covariance, how much the last feature counts and how sure to be are all
learned from held-out cases. The candidates are averaged by how well they predicted those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array
from SRDSLib.sparse.completed import principal_modes
from SRDSLib.statistics.shape_space import ShapeSpace
from SRDSLib.statistics.splits import deal_folds

_FOLDS = 5
_RIDGES = np.logspace(-4, 1, 6)  # as shares of the total variance
_LAST_WEIGHTS = (0.3, 3.0)
_SHARPNESS = np.geomspace(0.05, 50, 25)  # the root mean square of the held-out log odds


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`weights` (features + 1, classes), whose last row is the offset, and each class's share."""

    weights: Array
    shares: Array

    def probabilities(self, features: Array, trust: Array | float = 1.0) -> Array:
        """(n, classes). With no `trust` in a case's features, only the classes' shares remain."""
        evidence = _padded(features) @ self.weights * np.reshape(trust, (-1, 1))
        return np.asarray(softmax(evidence + np.log(self.shares), axis=1))


def learn_discriminant(features: Array, classes: Array, units: Array) -> Discriminant:
    """Learn `classes`, numbered from 0 with none absent. The cases of a unit stay together."""
    counts = np.bincount(classes)
    candidates, shares = _candidates(features, classes), counts / len(classes)
    folds = class_folds(classes, units, _FOLDS)
    if not folds:
        return Discriminant(candidates[-1], shares)
    evidence = np.concatenate(
        [_padded(features[out]) @ _candidates(features[~out], classes[~out]) for out in folds],
        axis=1,
    )
    truth = np.concatenate([classes[out] for out in folds])
    # Platt's targets: a few cases without a mistake do not make a classifier certain.
    doubt = 1 / (counts[truth, None] + 2)
    targets = np.where(np.eye(len(counts), dtype=bool)[truth], 1 - doubt, doubt / (len(counts) - 1))
    factors = _SHARPNESS[:, None] / np.sqrt(np.mean(evidence**2, axis=(1, 2)) + 1e-30)
    logits = factors[..., None, None] * evidence + np.log(shares)
    likelihoods = np.sum(targets * log_softmax(logits, axis=-1), axis=(2, 3))
    mix = np.sum(softmax(likelihoods) * factors, axis=0)
    return Discriminant(np.tensordot(mix, candidates, 1), shares)


def class_folds(classes: Array, units: Array, count: int) -> list[Array]:
    """Masks of held-out cases that leave every class something to learn from."""
    numbers = np.unique(units, return_inverse=True)[1]
    folds = []
    for out in deal_folds(numbers, count, classes):
        needed = units[~np.isin(classes, classes[~out])]
        if (spared := out & ~np.isin(units, needed)).any():
            folds.append(spared)
    return folds


def _candidates(features: Array, classes: Array) -> Array:
    """(candidates, features + 1, classes): log likelihoods under a shared, shrunk covariance."""
    found = []
    for last in _LAST_WEIGHTS:
        scaling = np.append(np.ones(features.shape[1] - 1), last)
        scaled = features * scaling
        means = np.array([scaled[classes == c].mean(axis=0) for c in range(classes.max() + 1)])
        within = scaled - means[classes]
        variances, axes = np.linalg.eigh(within.T @ within / len(within))
        centre = means.mean(axis=0)
        for ridge in _RIDGES * (scaled.var(axis=0).sum() + 1e-12):
            weights = axes / (variances + ridge) @ (axes.T @ (means - centre).T)
            offsets = -np.einsum("cf,fc->c", (means + centre) / 2, weights)
            found.append(np.vstack([weights * scaling[:, None], offsets - offsets.mean()]))
    return np.array(found)


def _padded(features: Array) -> Array:
    return np.column_stack([features, np.ones(len(features))])


_MOST_MODES = 100
_ACCURACY_FOLDS = 10


@dataclass(frozen=True)
class Accuracy:
    """The share of `cases` that were `right` when held out, and the largest group's share.

    It is not `by_subject` where some group has a single subject.
    """

    right: float
    chance: float
    cases: int
    by_subject: bool


class Classifier:
    """Learns from those of the training `shapes` that have a group. `names` are the groups."""

    def __init__(
        self,
        space: ShapeSpace,
        shapes: Array,
        scales: Array,
        groups: Sequence[str],
        subjects: Array,
    ) -> None:
        self.names = tuple(sorted(set(groups) - {""}))
        if len(self.names) < 2:
            had = f"only the group {self.names[0]!r}" if self.names else "no groups"
            raise SRDSError(
                f"The model was trained with {had}. Train it with two or more: give --groups "
                "FILE.csv, or a cohort table with a group column."
            )
        known = [case for case, group in enumerate(groups) if group]
        offsets, sizes = space.describe(shapes[known], scales[known])
        self._space = space
        self._modes, _ = principal_modes(offsets - offsets.mean(axis=0), _MOST_MODES)
        self._features = self._features_of(offsets, sizes)
        self._classes = np.array([self.names.index(groups[case]) for case in known])
        pairs = np.unique(np.column_stack([self._classes, subjects[known]]), axis=0)
        self._by_subject = bool(np.bincount(pairs[:, 0]).min() > 1)
        self._units = subjects[known] if self._by_subject else np.array(known)

    def probabilities(
        self, shapes: Sequence[Array], scales: Sequence[float], trust: Array | float = 1.0
    ) -> Array:
        """(n, groups) for shapes in the model's frame, whose poses have these scales."""
        features = self._features_of(*self._space.describe(shapes, scales))
        return self._discriminant.probabilities(features, trust)

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """Ten-fold cross-validation, with every choice made afresh in each fold.

        None if every group has a single case.
        """
        guesses, truths = [], []
        for out in class_folds(self._classes, self._units, _ACCURACY_FOLDS):
            learned = learn_discriminant(
                self._features[~out], self._classes[~out], self._units[~out]
            )
            guesses += learned.probabilities(self._features[out]).argmax(axis=1).tolist()
            truths += self._classes[out].tolist()
        if not truths:
            return None
        right, chance = np.mean(np.equal(guesses, truths)), np.bincount(truths).max() / len(truths)
        return Accuracy(float(right), float(chance), len(truths), self._by_subject)

    @cached_property
    def _discriminant(self) -> Discriminant:
        return learn_discriminant(self._features, self._classes, self._units)

    def _features_of(self, offsets: Array, sizes: Array) -> Array:
        return np.column_stack([offsets @ self._modes.T, self._space.radius * np.log(sizes)])
