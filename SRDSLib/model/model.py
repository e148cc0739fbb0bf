"""Everything that training learns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.correspondence.sampling import Sampling, layer_surfaces
from SRDSLib.correspondence.template import Template
from SRDSLib.harmonics.basis import degree_of, place
from SRDSLib.registration.procrustes import Frame, learn_frame, shape_size
from SRDSLib.sparse.completed import CompletedDictionary, complete_dictionary
from SRDSLib.sparse.dictionary import Dictionary, TrainingColumns, learn_dictionary
from SRDSLib.sparse.ranked import RankedAtoms
from SRDSLib.statistics.classify import Classifier
from SRDSLib.statistics.novelty import Novelty
from SRDSLib.statistics.shape_space import ShapeSpace


@dataclass(frozen=True, eq=False)
class Model:
    """A cohort's template, frame and dictionaries. It holds no name or path of any case.

    `shapes` (n, layers, harmonics, 3) are the training cases with their poses taken out. Each
    has its pose as a 4 x 4 matrix in `poses`, its group or "" in `groups`, and in `subjects` a
    number that the cases of one subject share.
    """

    settings: Settings
    layer_names: tuple[str, ...]
    template: Template
    frame: Frame
    shapes: Array
    poses: Array
    groups: tuple[str, ...]
    subjects: Array
    dictionary: Dictionary
    completed: CompletedDictionary

    @property
    def degree(self) -> int:
        return degree_of(self.shapes.shape[2])

    @property
    def scales(self) -> Array:
        """The scale that was taken out of each training case."""
        return np.asarray(np.cbrt(np.abs(np.linalg.det(self.poses))))

    @property
    def samplings(self) -> tuple[Sampling, ...]:
        return self.template.samplings(self.degree, self.settings.points_for(self.degree))

    @cached_property
    def training_columns(self) -> TrainingColumns:
        return TrainingColumns(self.shapes)

    @cached_property
    def ranked_atoms(self) -> RankedAtoms:
        return RankedAtoms(self.completed, self.frame.mean)

    @cached_property
    def space(self) -> ShapeSpace:
        """Where shapes are compared. Pose never counts there, even if the dictionary keeps it."""
        frame = self.frame
        if frame.align == "none":
            frame = learn_frame(self.shapes, [False] * len(self.shapes), "similarity")
        return ShapeSpace(frame.mean, self.samplings)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.space, self.shapes, self.scales, self.subjects)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.space, self.shapes, self.scales, self.groups, self.subjects)

    @cached_property
    def fingerprint(self) -> str:
        """Names the arrays that give a code its meaning. Stored codes depend on this recipe."""
        digest = hashlib.sha256(str(self.settings.points_for(self.degree)).encode())
        for array in (self.shapes, self.dictionary.atoms, self.completed.mixing):
            digest.update(np.ascontiguousarray(array, dtype="<f4").tobytes())
        return digest.hexdigest()[:32]

    def surfaces(self, shape: Array, pose: Similarity) -> tuple[Surface, ...]:
        """Each layer's surface, for a shape in the model's frame."""
        return layer_surfaces(self.samplings, place(shape, pose), mirrored=pose.mirrored)

    def retuned(self, settings: Settings) -> "Model":
        """This model under other pursuit or coding settings; only what they change is redone."""
        same = self.settings.first_changed_stage(settings) in (None, "code")
        dictionary = self.dictionary if same else learn_dictionary(self.shapes, settings)
        retuned = replace(self, settings=settings, dictionary=dictionary)
        # A slider should not pay at every step for what it cannot change.
        known = {**vars(self), "novelty": self.novelty}
        lasting = ["novelty", "ranked_atoms", "training_columns", "space", "classifier"]
        lasting += ["fingerprint"] * same
        vars(retuned).update({name: known[name] for name in lasting if name in known})
        return retuned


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
    order = sorted(range(len(cases)), key=lambda i: (shape_size(cases[i]), cases[i].tobytes()))
    cases, sides = cases[order], [mirrored[i] for i in order]
    frame = learn_frame(cases, sides, settings.align)
    separated = [frame.separate(c, mirrored=side) for c, side in zip(cases, sides, strict=True)]
    shapes = np.array([shape for shape, _ in separated])
    numbers: dict[str | int, int] = {}
    return Model(
        settings=settings,
        layer_names=layer_names,
        template=template,
        frame=frame,
        shapes=shapes,
        poses=np.array([pose.matrix for _, pose in separated]),
        groups=tuple(groups[i] for i in order),
        subjects=np.array([numbers.setdefault(subjects[i] or i, len(numbers)) for i in order]),
        dictionary=learn_dictionary(shapes, settings),
        completed=complete_dictionary(shapes, frame.mean),
    )
