"""Describing a shape with a few numbers, and getting its surfaces back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.sparse.corrections import apply_corrections, correction_count
from SRDSLib.sparse.dictionary import Entries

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
    """Code an aligned shape by itself, so an extended code is only its core: see `encode_case`."""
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


def with_entries(model: "Model", code: Code, indices: Array, values: Array) -> Code:
    """A ranked or extended code, with more entries that are numbered as a ranked code's are."""
    indices = np.r_[code.indices, _subspace_atoms(model, code.coder) + indices]
    return replace(code, indices=indices, values=np.r_[code.values, values])


def decode_shape(model: "Model", code: Code) -> Array:
    """A code's coefficients, aligned to the model and without its local corrections."""
    core, ranked, _ = _parts(model, code)
    shape = model.alignment.mean
    if code.coder != "ranked":
        dictionary = model.training_columns if code.coder == "repursuit" else model.dictionary
        shape = dictionary.combine(*core).reshape(shape.shape)
    if len(ranked[0]):
        shape = shape + model.ranked_atoms.combine(*ranked).reshape(shape.shape)
    return shape


def decode_surfaces(model: "Model", code: Code) -> tuple[Surface, ...]:
    """Each layer's surface, where the coded case lay."""
    surfaces = model.surfaces(decode_shape(model, code), code.pose)
    return apply_corrections(surfaces, model.samplings, *_parts(model, code)[2])


def nonzeros_by_axis(model: "Model", code: Code) -> tuple[int, ...]:
    """The paper's sparsity on x, y and z; empty for a ranked code, whose atoms have no axis."""
    if code.coder == "ranked":
        return ()
    indices = _parts(model, code)[0][0]
    repursued = code.coder == "repursuit"
    axes = indices // model.case_count if repursued else model.dictionary.atom_axes[indices]
    return tuple(np.bincount(axes, minlength=3).tolist())


def code_figures(model: "Model", code: Code) -> dict[str, int]:
    """The columns of cases.csv that count a code's entries."""
    figures, axes = {"nonzeros": code.nonzeros}, nonzeros_by_axis(model, code)
    if code.coder == "extended":
        figures |= {"subspace_nonzeros": sum(axes), "added_nonzeros": code.nonzeros - sum(axes)}
    return figures | {f"nonzeros_{axis}": count for axis, count in zip("xyz", axes, strict=False)}


def index_limit(model: "Model", coder: str) -> int:
    """One more than the largest index that a code of this coder can hold."""
    limit = _subspace_atoms(model, coder)
    if coder in ("ranked", "extended"):
        limit += len(model.ranked_atoms) + correction_count(model.samplings)
    return limit


def _subspace_atoms(model: "Model", coder: str) -> int:
    if coder == "ranked":
        return 0
    return 3 * model.case_count if coder == "repursuit" else len(model.dictionary.atoms)


def _parts(model: "Model", code: Code) -> tuple[Entries, Entries, Entries]:
    """The entries on the paper's atoms, on ranked atoms and on corrections, each from index 0."""
    indices, values = code.indices.astype(np.int64), code.values
    ranked = _subspace_atoms(model, code.coder)
    core = indices < ranked
    local = ranked if core.all() else ranked + len(model.ranked_atoms)
    atoms, patches = ~core & (indices < local), indices >= local
    return (
        (indices[core], values[core]),
        (indices[atoms] - ranked, values[atoms]),
        (indices[patches] - local, values[patches]),
    )
