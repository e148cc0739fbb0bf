"""Comparing coded cases: with each other, and with a model's groups."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array
from SRDSLib.model.coders import Code, decode_shape
from SRDSLib.model.model import Model

_NONZEROS = 300  # a code of this size searches as well as all the harmonics
_NO_TRUST = 1.5  # the novelty from which a shape says nothing about its group


@dataclass(frozen=True)
class Neighbour:
    """The `case` that is `rank`th nearest the `query`, from 1, at `distance` mm."""

    query: str
    rank: int
    case: str
    distance: float


@dataclass(frozen=True)
class Assignment:
    """A case's likeliest `group`, and the probability that it is right."""

    case: str
    group: str
    confidence: float


def search_code(model: Model, shape: Array, pose: Similarity) -> Code:
    """A ranked code to compare a shape by. It is not stored, so it is made quickly, not short."""
    indices, values, _ = model.completed.largest_entries(shape - model.frame.mean)
    return Code("ranked", indices[:_NONZEROS], values[:_NONZEROS], pose)


def rank_codes(
    model: Model, queries: Mapping[str, Code], among: Mapping[str, Code], *, top: int | None = None
) -> list[Neighbour]:
    """For each query, the `top` nearest cases (all by default). Size counts, and pose does not."""
    check_top(top)
    if not queries or not among:
        return []
    names = sorted(among)
    candidates = _vectors(model, {name: among[name] for name in names})
    table = model.space.distances(_vectors(model, queries), candidates)
    return [
        Neighbour(query, rank, names[case], float(distances[case]))
        for query, distances in zip(queries, table, strict=True)
        for rank, case in enumerate(np.argsort(distances, stable=True)[:top], 1)
    ]


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise SRDSError(f"--top cannot be {top}. Use 1 or more.")


def classify_codes(model: Model, codes: Mapping[str, Code]) -> list[Assignment]:
    """Assign the groups given at training. A shape unlike all of them gets a low confidence."""
    classifier = model.classifier
    if not codes:
        return []
    shapes, scales = _decoded(model, codes)
    novelty = np.array(
        [model.novelty.judge(*case).score for case in zip(shapes, scales, strict=True)]
    )
    trust = np.clip((_NO_TRUST - novelty) / (_NO_TRUST - 1), 1e-6, 1)
    return [
        Assignment(name, classifier.names[row.argmax()], float(row.max()))
        for name, row in zip(codes, classifier.probabilities(shapes, scales, trust), strict=True)
    ]


def _decoded(model: Model, codes: Mapping[str, Code]) -> tuple[list[Array], list[float]]:
    shapes = [decode_shape(model, code) for code in codes.values()]
    for name, shape in zip(codes, shapes, strict=True):
        if np.linalg.matrix_rank(shape[:, 1:].reshape(-1, 3)) < 3:
            raise SRDSError(
                f"The code of {name} is too short to give a solid shape. Encode it again with "
                "--nonzeros 50."
            )
    return shapes, [code.pose.scale for code in codes.values()]


def _vectors(model: Model, codes: Mapping[str, Code]) -> Array:
    return model.space.at_own_size(*model.space.describe(*_decoded(model, codes)))
