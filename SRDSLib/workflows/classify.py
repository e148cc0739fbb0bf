"""Assigning groups: to new cases by a model, or to a study's own cases out of fold."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import FitKeywords, ReadingKeywords
from SRDSLib.core.surface import Array
from SRDSLib.io.model_file import ModelInput, as_model
from SRDSLib.io.output import staged_folder
from SRDSLib.io.tables import write_table
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.statistics.classify import Accuracy, Discriminant, LabelledShapes
from SRDSLib.statistics.design import AS_GROUPS, column_name, read_variable
from SRDSLib.statistics.splits import subject_numbers
from SRDSLib.workflows.covariates import Covariates, chosen_columns
from SRDSLib.workflows.saving import write_rows
from SRDSLib.workflows.search import AlignedCase, Findings, Searchables, align_inputs
from SRDSLib.workflows.study import StudyInput, open_study, study_notes

CLASSES_TABLE = "classes.csv"
_TRAINED_ON = "The model was trained on it, so its group is no test of the model."
_NO_TRUST = 1.5  # the novelty from which a shape says nothing about its group


@dataclass(frozen=True)
class Assignment:
    """A case's likeliest `group`, and the probability that it is right."""

    case: str
    group: str
    confidence: float


def classify(
    model: ModelInput,
    inputs: Searchables,
    *,
    runner: Runner | None = None,
    **options: Unpack[ReadingKeywords],
) -> Findings[Assignment]:
    """Assign each case one of the groups that a model was trained with.

    Args:
        model: A model, or its file.
        inputs: Whatever `fit` takes, codes by name, or files of codes. If the model's subjects
            had phases, a subject's cases are judged together.
        runner, options: As for `evaluate`.

    Returns:
        A row for each case. A shape that is unlike all the training cases gets a low confidence.
    """
    model = as_model(model)
    _classifier(model)  # refuses a model without groups before any case is fitted
    aligned = align_inputs(model, inputs, runner, options)
    rows = assign_groups(model, aligned.cases)
    warnings = aligned.warnings(model) + [(name, _TRAINED_ON) for name in aligned.trained_on]
    return Findings(tuple(rows), tuple(aligned.failures.items()), tuple(warnings))


def assign_groups(model: Model, cases: Mapping[str, AlignedCase]) -> list[Assignment]:
    classifier = _classifier(model)
    shapes, scales, subjects, phases = zip(*cases.values(), strict=True)
    pairs = list(zip(shapes, scales, strict=True))
    novelty = np.array([model.novelty.judge(*pair).score for pair in pairs])
    verdicts = classifier.assign(
        np.array([shape * scale for shape, scale in pairs]),
        model.samplings,
        subject_numbers(subjects, list(cases)),
        phases,
        trust=np.clip((_NO_TRUST - novelty) / (_NO_TRUST - 1), 0, 1),
    )
    return [Assignment(name, *verdict) for name, verdict in zip(cases, verdicts, strict=True)]


def _classifier(model: Model) -> Discriminant:
    if model.classifier is None:
        had = "".join(f"only the group {group!r}" for group in model.group_sizes) or "no groups"
        raise SRDSError(
            f"The model was trained with {had}. Train it with two or more: give ",
            Option("groups"),
            " a column of the cohort table, or a table of its own.",
        )
    return model.classifier


@dataclass(frozen=True, eq=False)
class Classification:
    """What `cross_classify` found.

    Attributes:
        column: The column that was learned.
        groups: Its values, in sorted order.
        rows: For each case, its `true` group, the `group` that it was given when held out, the
            `confidence` in that, and the probability of each group as `p_GROUP`.
        confusion: (true, assigned) counts. A subject whose phases are judged together counts once.
        accuracy: The share that was `right`, from `low` to `high`, beside `chance`.
        notes: The cases that were left out.
        left_out: The cause for each case that failed or was set aside, by its name.
        ok: Whether no case failed.
    """

    column: str
    groups: tuple[str, ...]
    rows: tuple[dict[str, float | str], ...]
    confusion: Array
    accuracy: Accuracy
    notes: tuple[str, ...]
    left_out: dict[str, str]
    ok: bool

    def table(self) -> list[dict[str, float | str]]:
        """The rows of classes.csv, as `pandas.DataFrame` takes them."""
        return list(self.rows)

    def summary(self) -> list[str]:
        sizes = dict(zip(self.groups, self.confusion.sum(axis=1).tolist(), strict=True))
        mistakes = [
            f"{self.confusion[true, given]} {self.groups[true]} for {self.groups[given]}"
            for true, given in np.argwhere(self.confusion)
            if true != given
        ]
        mistaken = [f"Mistaken: {', '.join(mistakes)}."] * bool(mistakes)
        return [self.accuracy.sentence(sizes), *mistaken, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def cross_classify(
    study: StudyInput,
    groups: str,
    *,
    covariates: Covariates | None = None,
    runner: Runner | None = None,
    **options: Unpack[FitKeywords],
) -> Classification:
    """Measure how well shape predicts a column, by cross-validated discriminant analysis.

    One subject is left out at a time, or with over 60, a tenth. Copies count as one subject.

    Args:
        study, covariates, runner, options: As for `compare`.
        groups: The column to learn.

    Returns:
        Out-of-fold predictions, their confusion matrix, and the accuracy with its interval.
    """
    runner = runner or Runner()
    study = open_study(study, [groups], covariates, runner, options)
    ((asked, cells),) = chosen_columns(study.columns, [groups]).items()
    variable = read_variable(column_name(asked) + AS_GROUPS, cells)
    known = [case for case, cell in enumerate(cells) if cell]
    labels = [variable.level_of(cells[case]) for case in known]
    if 2 * len(variable.levels) > len(known):
        raise SRDSError(
            f"{variable.name} has {len(variable.levels)} values in {len(known)} cases, too few of "
            "each to learn. Choose a column of groups; `compare` tests a quantity."
        )
    runner.progress("Measuring", 0, 1)
    phases = [study.column("phase")[case] for case in known]
    cases = LabelledShapes(study.shapes[known], study.mean, study.subjects[known], labels, phases)
    probabilities = cases.held_out(lambda done, total: runner.progress("Classifying", done, total))
    accuracy, names = cases.accuracy(probabilities), cases.names
    assert accuracy  # some group has two cases
    confusion = np.zeros((len(names), len(names)), int)
    counted = cases.counted(probabilities)
    np.add.at(confusion, (cases.classes[counted], probabilities[counted].argmax(axis=1)), 1)

    rows: list[dict[str, float | str]] = []
    for case, label, row in zip(known, labels, probabilities, strict=True):
        rows.append({"case": study.names[case], "true": label})
        if np.isfinite(row).all():
            rows[-1] |= {"group": names[row.argmax()], "confidence": float(row.max())}
            rows[-1] |= {f"p_{name}": p for name, p in zip(names, row.tolist(), strict=True)}
    lone = Counter(str(row["true"]) for row in rows if "group" not in row)
    notes = [f"The group {name!r} has too few subjects for any to be held out." for name in lone]
    notes += study_notes(study, {asked: cells})
    rows.sort(key=lambda row: row["case"])
    return Classification(
        variable.name,
        names,
        tuple(rows),
        confusion,
        accuracy,
        tuple(notes),
        study.left_out,
        study.ok,
    )


def write_classification(
    found: Classification,
    folder: Path,
    *,
    extra: Callable[[Path], None] | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Replace the folder's earlier run with classes.csv, confusion.csv and summary.txt."""
    with staged_folder(folder, inputs) as staging:
        write_rows(
            staging / CLASSES_TABLE, list({k: 0 for row in found.rows for k in row}), found.rows
        )
        columns = ["true / assigned", *found.groups]
        counts = zip(found.groups, found.confusion.tolist(), strict=True)
        rows = [dict(zip(columns, [group, *row], strict=True)) for group, row in counts]
        write_table(staging / "confusion.csv", columns, rows)
        (staging / "summary.txt").write_text("\n".join([*found.summary(), ""]), "utf-8")
        if extra:
            extra(staging)
