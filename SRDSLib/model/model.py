"""Everything that training learns."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack, overload

import numpy as np

from SRDSLib.core.settings import CodingKeywords, ReadingKeywords, Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.sampling import Sampling, layer_surfaces
from SRDSLib.correspondence.template import Template
from SRDSLib.harmonics.basis import degree_of, place
from SRDSLib.model.coders import Code, decode_surfaces, require_own_codes
from SRDSLib.registration.procrustes import (
    Alignment,
    centroid_size,
    generalised_procrustes,
    procrustes_distance,
)
from SRDSLib.sparse.completed import MOST_MODES, CompletedDictionary, complete_dictionary
from SRDSLib.sparse.dictionary import Dictionary, TrainingColumns, learn_dictionary
from SRDSLib.sparse.ranked import RankedAtoms
from SRDSLib.statistics.classify import Classifier
from SRDSLib.statistics.gaussian_process import ShapeProcess, learn_shape_process
from SRDSLib.statistics.novelty import Novelty
from SRDSLib.statistics.pca import (
    ModeQuality,
    ShapeModes,
    learn_modes,
    measure_modes,
    principal_components,
    unexplained_variance,
)
from SRDSLib.statistics.shape_space import ShapeSpace


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """The cases that a model was learned from, in order of size and without their names.

    `shapes` (n, layers, harmonics, 3) have their poses taken out. Each has its pose as a 4 x 4
    matrix in `poses`, its group or "" in `groups`, and in `subjects` a number that the cases of
    one subject share.
    """

    shapes: Array
    poses: Array
    groups: tuple[str, ...]
    subjects: Array

    @property
    def scales(self) -> Array:
        """(n,) the scale that was taken out of each."""
        return np.asarray(np.cbrt(np.abs(np.linalg.det(self.poses))))


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` learns from a cohort: a template, an alignment, modes and dictionaries.

    Attributes:
        settings: Those it was trained with, which are the defaults for new cases.
        layer_names: One name for each of a case's surfaces.
        template: What new cases are put in correspondence with.
        alignment: The mean shape that new cases are aligned to, and the cohort's mean pose.
        dictionary: The paper's subspaces.
        completed: The dictionary of the `ranked` coder.
        cases: The training cases.
    """

    settings: Settings
    layer_names: tuple[str, ...]
    template: Template
    alignment: Alignment
    dictionary: Dictionary
    completed: CompletedDictionary
    cases: TrainingCases

    def encode(self, inputs: Any, **settings: Unpack[CodingKeywords]) -> dict[str, Code]:
        """Describe new cases with a few numbers each.

        Args:
            inputs: Whatever `fit` takes: files, images, meshes or cases.
            **settings: Changes to the model's settings for reading and coding.

        Returns:
            Each case's code by its name, in the order given. A case that fails raises `SRDSError`.
        """
        from SRDSLib.workflows.evaluate import encode

        return encode(self, inputs, **settings)

    @overload
    def decode(self, codes: Code) -> tuple[Surface, ...]: ...
    @overload
    def decode(self, codes: Mapping[str, Code]) -> dict[str, tuple[Surface, ...]]: ...
    def decode(self, codes: Code | Mapping[str, Code]) -> Any:
        """Turn codes back into surfaces.

        Args:
            codes: One code of this model, or several by name.

        Returns:
            A `Surface` for each layer, where the case lay (LPS mm); for several, these by name.
        """
        if isinstance(codes, Code):
            return self.decode({"this case": codes})["this case"]
        require_own_codes(self, codes)
        return {name: decode_surfaces(self, code) for name, code in codes.items()}

    def scores(self, inputs: Any, **settings: Unpack[ReadingKeywords]) -> Array:
        """Place new cases on the model's principal modes.

        Args:
            inputs: Whatever `fit` takes: files, images, meshes or cases.
            **settings: Changes to the model's settings for reading.

        Returns:
            (cases, modes) in mm, in the order given. Divide by `pca.deviations` for standard
            deviations. A case that fails raises `SRDSError`.
        """
        from SRDSLib.workflows.evaluate import scores

        return scores(self, inputs, **settings)

    def surfaces(self, shape: Array, pose: Similarity) -> tuple[Surface, ...]:
        """Each layer's surface, for aligned coefficients (layers, harmonics, 3) in this pose."""
        return layer_surfaces(self.samplings, place(shape, pose), mirrored=pose.mirrored)

    def __repr__(self) -> str:
        layers = ", ".join(self.layer_names)
        return f"<Model of {self.case_count} cases at degree {self.degree}: {layers}>"

    @property
    def degree(self) -> int:
        return degree_of(self.alignment.mean.shape[1])

    @property
    def samplings(self) -> tuple[Sampling, ...]:
        return self.template.samplings(self.degree, self.settings.points_for(self.degree))

    @property
    def case_count(self) -> int:
        return len(self.cases.shapes)

    @property
    def subject_count(self) -> int:
        return len(np.unique(self.cases.subjects))

    @property
    def group_sizes(self) -> dict[str, int]:
        """How many training cases each group has, in the order of their names."""
        return dict(Counter(group for group in sorted(self.cases.groups) if group))

    @cached_property
    def usual_distance(self) -> float:
        """The median Procrustes distance of a training shape from the mean, in mm."""
        mean = self.alignment.mean
        return float(np.median([procrustes_distance(shape, mean) for shape in self.cases.shapes]))

    @cached_property
    def pca(self) -> ShapeModes:
        return learn_modes(self.cases.shapes, self.samplings, self.alignment.pose)[0]

    @cached_property
    def mode_quality(self) -> ModeQuality:
        return measure_modes(self.pca.scores(self.cases.shapes), self.cases.subjects)

    @cached_property
    def training_columns(self) -> TrainingColumns:
        return TrainingColumns(self.cases.shapes)

    @cached_property
    def ranked_atoms(self) -> RankedAtoms:
        return RankedAtoms(self.completed, self.alignment.mean)

    @cached_property
    def space(self) -> ShapeSpace:
        """Where shapes are compared. Pose never counts there, even if the dictionary keeps it."""
        alignment = self.alignment
        if alignment.align == "none":
            alignment = generalised_procrustes(self.cases.shapes)
        return ShapeSpace(alignment.mean, self.samplings)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.space, self.cases.shapes, self.cases.scales, self.cases.subjects)

    @cached_property
    def classifier(self) -> Classifier:
        cases = self.cases
        return Classifier(self.space, cases.shapes, cases.scales, cases.groups, cases.subjects)

    @cached_property
    def recovery_prior(self) -> ShapeProcess:
        cases = self.cases
        return learn_shape_process(
            cases.shapes, cases.shapes, cases.poses, cases.subjects, self.alignment.pose
        )

    @cached_property
    def fingerprint(self) -> str:
        """Names the arrays that give a code its meaning. Stored codes depend on this recipe."""
        digest = hashlib.sha256(str(self.settings.points_for(self.degree)).encode())
        for array in (self.cases.shapes, self.dictionary.atoms, self.completed.mixing):
            digest.update(np.ascontiguousarray(array, dtype="<f4").tobytes())
        return digest.hexdigest()[:32]

    def retuned(self, settings: Settings) -> "Model":
        """This model under other pursuit or coding settings; only what they change is redone."""
        same = self.settings.first_changed_stage(settings) in (None, "code")
        dictionary = self.dictionary if same else learn_dictionary(self.cases.shapes, settings)
        retuned = replace(self, settings=settings, dictionary=dictionary)
        # A slider should not pay at every step for what it cannot change.
        known = {**vars(self), "novelty": self.novelty}
        vars(retuned).update(known | vars(retuned))
        if not same:
            vars(retuned).pop("fingerprint", None)
        return retuned

    def __getattr__(self, name: str) -> Any:  # until the callers have moved
        if name == "frame":
            return self.alignment
        if name in ("shapes", "poses", "groups", "subjects", "scales"):
            return getattr(self.cases, name)
        raise AttributeError(name)


def learn_model(
    cases: Array,
    template: Template,
    settings: Settings,
    *,
    layer_names: tuple[str, ...],
    mirrored: Sequence[bool],
    groups: Sequence[str],
    subjects: Sequence[str],
) -> Model:
    """Learn from world coefficients (n, layers, harmonics, 3), whose order does not matter."""
    order = sorted(range(len(cases)), key=lambda i: (centroid_size(cases[i]), cases[i].tobytes()))
    cases, sides = cases[order], [mirrored[i] for i in order]
    alignment = generalised_procrustes(cases, sides, settings.align)
    separated = [alignment.separate(c, mirrored=s) for c, s in zip(cases, sides, strict=True)]
    numbers: dict[str | int, int] = {}
    training = TrainingCases(
        shapes=np.array([shape for shape, _ in separated]),
        poses=np.array([pose.matrix for _, pose in separated]),
        groups=tuple(groups[i] for i in order),
        subjects=np.array([numbers.setdefault(subjects[i] or i, len(numbers)) for i in order]),
    )
    dictionary = learn_dictionary(training.shapes, settings)
    completed = _completed_dictionary(training.shapes, alignment.mean)
    return Model(settings, layer_names, template, alignment, dictionary, completed, training)


def _completed_dictionary(shapes: Array, mean: Array) -> CompletedDictionary:
    differences = (shapes - mean).reshape(len(shapes), -1)
    # A small cohort says little, so it also borrows the mean shape's own spectrum.
    borrowed = (0.1 * mean.ravel() / len(shapes)) ** 2
    unexplained = unexplained_variance(differences, MOST_MODES) + borrowed
    return complete_dictionary(shapes, *principal_components(differences, MOST_MODES), unexplained)
