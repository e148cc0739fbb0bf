"""Describing a shape with a few numbers, and getting its surfaces back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.sparse.corrections import apply_corrections, correction_count

if TYPE_CHECKING:
    from SRDSLib.model.model import Model

DEFAULT_NONZEROS = 50


@dataclass(frozen=True, eq=False)
class Code:
    """One case as a pose and a few numbers.

    Attributes:
        coder: Whose dictionary the indices are in.
        indices: (nonzeros,) uint32: atoms or, past them, local corrections.
        values: (nonzeros,) float32, in mm at the mean shape's size.
        pose: From the model's alignment to where the case lies, in LPS mm.
        model: The fingerprint of the model that made it.
        missed: Whether it is outside its tolerance.
    """

    coder: str
    indices: Array
    values: Array
    pose: Similarity
    model: str = ""
    missed: bool = False

    def __post_init__(self) -> None:
        # Rounded here, so that what is measured is what is stored.
        object.__setattr__(self, "indices", self.indices.astype(np.uint32))
        object.__setattr__(self, "values", self.values.astype(np.float32))

    @property
    def nonzeros(self) -> int:
        return len(self.indices)


def require_own_codes(model: "Model", codes: Mapping[str, Code]) -> None:
    """Another model's code would decode to a surface that looks right and is wrong."""
    for name, code in codes.items():
        if code.model and code.model != model.fingerprint:
            raise SRDSError(
                f"The code of {name} was made with another model. Give that model, or encode the "
                "case again with this one."
            )


def encode_shape(model: "Model", shape: Array, pose: Similarity, settings: Settings) -> Code:
    """Code an aligned shape. A tolerance needs the real surface: see `encode_case`."""
    coder, most = settings.chosen_coder, settings.nonzeros
    if coder == "ranked":
        size = DEFAULT_NONZEROS if most is None else most
        ranking = model.ranked_atoms.rank(shape - model.alignment.mean, most=size)
        return Code(coder, *ranking.entries(size), pose)
    if coder == "repursuit":
        indices, values = model.training_columns.pursue(shape, settings)
    else:
        eta = settings.eta if coder == "first" else None
        indices, values = model.dictionary.project(shape, delta=settings.delta, eta=eta)
    largest = slice(None) if most is None else np.argsort(-np.abs(values), stable=True)[:most]
    return Code(coder, indices[largest], values[largest], pose)


def decode_shape(model: "Model", code: Code) -> Array:
    """A code's coefficients, aligned to the model and without its local corrections."""
    indices, mean = code.indices.astype(np.int64), model.alignment.mean
    if code.coder == "ranked":
        atoms = indices < len(model.ranked_atoms)
        difference = model.ranked_atoms.combine(indices[atoms], code.values[atoms])
        return np.asarray(mean + difference.reshape(mean.shape))
    dictionary = model.training_columns if code.coder == "repursuit" else model.dictionary
    return dictionary.combine(indices, code.values).reshape(mean.shape)


def decode_surfaces(model: "Model", code: Code) -> tuple[Surface, ...]:
    """Each layer's surface, where the coded case lay."""
    surfaces = model.surfaces(decode_shape(model, code), code.pose)
    if code.coder != "ranked":
        return surfaces
    corrections = code.indices.astype(np.int64) - len(model.ranked_atoms)
    local = corrections >= 0
    return apply_corrections(surfaces, model.samplings, corrections[local], code.values[local])


def nonzeros_by_axis(model: "Model", code: Code) -> tuple[int, ...]:
    """The paper's sparsity on x, y and z; empty for a ranked code, whose atoms have no axis."""
    if code.coder == "ranked":
        return ()
    indices = code.indices.astype(np.int64)
    repursued = code.coder == "repursuit"
    axes = (
        model.training_columns.axes_of(indices)
        if repursued
        else model.dictionary.atom_axes[indices]
    )
    return tuple(np.bincount(axes, minlength=3).tolist())


def code_figures(model: "Model", code: Code) -> dict[str, int]:
    """The columns of cases.csv that count a code's entries."""
    axes = zip("xyz", nonzeros_by_axis(model, code), strict=False)
    return {"nonzeros": code.nonzeros} | {f"nonzeros_{axis}": count for axis, count in axes}


def index_limit(model: "Model", coder: str) -> int:
    """One more than the largest index that a code of this coder can hold."""
    if coder == "ranked":
        return len(model.ranked_atoms) + correction_count(model.samplings)
    return 3 * model.case_count if coder == "repursuit" else len(model.dictionary.atoms)
