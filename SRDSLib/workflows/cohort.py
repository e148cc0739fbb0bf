"""From cases to corresponded harmonic coefficients: the first half of every workflow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.correspondence.learning import TEMPLATE_CASES, learn_template
from SRDSLib.correspondence.template import Template
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.registration.procrustes import shape_size
from SRDSLib.workflows.checkpoint import keep, recall, work_key
from SRDSLib.workflows.degree import choose_degree
from SRDSLib.workflows.fitting import FittedCase, fit_members
from SRDSLib.workflows.members import Member, read_members, require_some
from SRDSLib.workflows.sources import Source

_NO_FRAME = (
    "The cases do not lie alike in their scanners, so shape alone chose their poses. If the organ "
    "is nearly symmetric, check that none is matched end over end."
)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Cases in correspondence. `failures` gives the cause for each of the other `sources`.

    The degree in `settings` is the one that was used, never "auto".
    """

    settings: Settings
    template: Template
    sources: tuple[Source, ...]
    cases: tuple[FittedCase, ...]
    failures: dict[str, str]
    notes: tuple[str, ...] = ()

    @property
    def layer_names(self) -> tuple[str, ...]:
        return self.cases[0].member.layer_names

    def where(self, wanted: Callable[[Source], bool]) -> "Cohort":
        """The part of the cohort whose sources are wanted."""
        sources = tuple(source for source in self.sources if wanted(source))
        names = {source.name for source in sources}
        cases = tuple(case for case in self.cases if case.member.name in names)
        failures = {name: cause for name, cause in self.failures.items() if name in names}
        require_some(cases, failures)
        return replace(self, sources=sources, cases=cases, failures=failures)


def correspond(
    sources: Sequence[Source], settings: Settings, runner: Runner, sphere: Sequence[Surface] = ()
) -> Cohort:
    """Learn a template from the cases, and fit each of them to it."""
    members, failures = read_members(sources, settings, runner)
    template = _template(members, settings, runner, sphere)
    notes: tuple[str, ...] = ()
    if settings.degree == "auto":
        settings, cases, unfitted, notes = choose_degree(template, settings, members, runner)
    else:
        cases, unfitted = fit_members(template, settings, members, runner)
    require_some(cases, failures | unfitted)
    if not settings.mirror and {"left", "right"} <= {source.side for source in sources}:
        notes += ("The cases are of both sides, and were not mirrored. --mirror does that.",)
    if not template.anatomical:
        notes += (_NO_FRAME,)
    return Cohort(settings, template, tuple(sources), cases, failures | unfitted, notes)


def correspond_to_model(
    model: Model, sources: Sequence[Source], settings: Settings, runner: Runner
) -> Cohort:
    """Fit new cases to a model's template, by `map` where the model's own method cannot."""
    members, failures = read_members(
        sources, settings, runner, layer_names=model.layer_names, size=shape_size(model.frame.mean)
    )
    cases, unfitted = fit_members(model.template, replace(settings, method="auto"), members, runner)
    require_some(cases, failures | unfitted)
    return Cohort(settings, model.template, tuple(sources), cases, failures | unfitted)


def _template(
    members: Sequence[Member], settings: Settings, runner: Runner, sphere: Sequence[Surface]
) -> Template:
    """Learn from an even sample by volume, which depends on neither the order nor the pose."""
    by_volume = sorted(members, key=lambda member: (member.volume, member.digest))
    count = min(TEMPLATE_CASES, len(members))
    sample = [by_volume[i] for i in ((np.arange(count) + 0.5) * len(members) / count).astype(int)]
    sides = [member.source.side for member in sample]
    maps = {str(layer): surface.points for layer, surface in enumerate(sphere)}
    key = work_key(settings, [member.digest for member in sample], sides, arrays=maps)
    if record := recall(runner, key):
        return Template.from_arrays(record[1])
    template = learn_template(
        [member.organ(settings) for member in sample],
        settings,
        sides=sides,
        sphere=sphere or None,
        run=partial(_run_all, runner),
    )
    keep(runner, key, ({}, template.to_arrays()))
    return template


def _run_all(runner: Runner, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    results = list(runner.map("Learning the template", function, list(items)))
    for result in results:
        if isinstance(result, Failure):
            raise SRDSError(result.message)
    return results
