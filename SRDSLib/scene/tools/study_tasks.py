"""The statistical tools' work on the last run's fits, as the child process runs it."""

from pathlib import Path

from SRDSLib.core.question import Question
from SRDSLib.core.settings import Settings
from SRDSLib.io.tables import read_covariates
from SRDSLib.scene.jobs.process import Workspace
from SRDSLib.scene.jobs.tasks import stages
from SRDSLib.statistics.study import Study
from SRDSLib.workflows.classify import Assignment, Classification, assign_groups, cross_classify
from SRDSLib.workflows.compare import Comparison, answer
from SRDSLib.workflows.deviation import Deviations, judge_cohort
from SRDSLib.workflows.search import AlignedCases, Neighbour, rank_cases
from SRDSLib.workflows.study import study_of, with_covariates
from SRDSLib.workflows.summary import describe_groups

Rows = dict[str, dict[str, str]]  # each case's cells by column


def read_columns(_: Workspace, path: Path) -> Rows:
    return read_covariates(path)


def compare(workspace: Workspace, settings: Settings, more: Rows, question: Question) -> Comparison:
    with workspace.runner() as runner:
        return answer(_study(workspace, settings, more), question, runner)


def predict(workspace: Workspace, settings: Settings, more: Rows, column: str) -> Classification:
    with workspace.runner() as runner:
        return cross_classify(_study(workspace, settings, more), column, runner=runner)


def deviation(workspace: Workspace, settings: Settings, names: set[str], typed: Rows) -> Deviations:
    model, cohort = stages(workspace, settings)
    return judge_cohort(model, cohort.where(lambda source: source.name in names), typed or None)


def similar(workspace: Workspace, settings: Settings, name: str) -> list[Neighbour]:
    model, cohort = stages(workspace, settings)
    cases = AlignedCases().add_fits(model, cohort).cases
    return rank_cases(model, {name: cases.pop(name)}, cases)


def classify(
    workspace: Workspace, settings: Settings, names: set[str]
) -> tuple[list[Assignment], list[str]]:
    model, cohort = stages(workspace, settings)
    aligned = AlignedCases().add_fits(model, cohort.where(lambda source: source.name in names))
    return assign_groups(model, aligned.cases), describe_groups(model)


def _study(workspace: Workspace, settings: Settings, more: Rows) -> Study:
    return with_covariates(study_of(stages(workspace, settings)[1]), more or None)
