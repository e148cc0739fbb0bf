"""A run that keeps its stages, so that a changed setting redoes only the stages after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings, default_points
from SRDSLib.core.surface import Surface
from SRDSLib.harmonics.basis import at_degree
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cohort import Cohort, correspond, correspond_to_model
from SRDSLib.workflows.evaluate import measure_codes
from SRDSLib.workflows.fit import measure_fits
from SRDSLib.workflows.fitting import FittedCase, fit_members
from SRDSLib.workflows.members import require_some
from SRDSLib.workflows.outcome import Outcome
from SRDSLib.workflows.results import CaseResult, Results, failed
from SRDSLib.workflows.sources import Source
from SRDSLib.workflows.train import train_model


@dataclass(frozen=True, eq=False)
class Plan:
    """The cases of a run. With a `model` there is no training; one case alone is only fitted."""

    training: tuple[Source, ...]
    testing: tuple[Source, ...] = ()
    model: Model | None = None
    sphere: tuple[Surface, ...] = ()


def needs_fitting(fitted: Settings, wanted: Settings) -> bool:
    """Whether fits made under one set of settings cannot serve the other."""
    if _lowers_degree(fitted, wanted):
        wanted = replace(wanted, degree=fitted.degree)
    return fitted.first_changed_stage(wanted) in ("extract", "fit")


class Tuning:
    """`run` fits the cases; `result` and `catch_up` then follow settings that need no fitting.

    Test cases shape neither the template nor the model.
    """

    def __init__(
        self, plan: Plan, settings: Settings, runner: Runner, last: "Tuning | None" = None
    ):
        """Fit the cases, taking from the `last` run whichever stages still hold."""
        self._plan, self._fitted = plan, settings
        self._identity = _identity(plan)
        self._model: Model | None = plan.model
        if plan.model:
            self._fits = correspond_to_model(plan.model, plan.testing, settings, runner)
        else:
            self._fits = self._training_fits(runner, last)
            if len(plan.training + plan.testing) > 1:
                runner.progress("Learning the dictionary", 0, 1)
                self._model = train_model(self._fits)
                self._fits = _with_tests(self._fits, self._model, plan.testing, runner)
        self._asked, self._cohort = settings, self._fits
        self._done: dict[str, CaseResult] = {}
        self._last: Results | None = None

    def run(self, runner: Runner) -> Outcome:
        """Measure every case at once."""
        self._last = self._measure(self._cohort, runner)
        self._done = {case.name: case for case in self._last.cases}
        return self._outcome()

    def result(self, name: str, settings: Settings) -> CaseResult:
        """One case under new settings."""
        self._retune(settings)
        if name not in self._done:
            try:
                self._last = self._measure(self._cohort.where(lambda s: s.name == name), Runner())
                self._done[name] = self._last.cases[0]
            except SRDSError as error:
                self._done[name] = failed(name, str(error))
        return self._done[name]

    def catch_up(self, settings: Settings) -> Outcome | int:
        """Measure one more case and say how many are done, or give the outcome once all are."""
        self._retune(settings)
        waiting = [source.name for source in self._cohort.sources if source.name not in self._done]
        if not waiting:
            return self._outcome()
        self.result(waiting[0], settings)
        return len(self._done)

    def stages(self, settings: Settings) -> tuple[Model | None, Cohort]:
        """The model, and every case's fit, under settings that need no fitting."""
        self._retune(settings)
        return self._model, self._cohort

    def _training_fits(self, runner: Runner, last: "Tuning | None") -> Cohort:
        settings, plan = self._fitted, self._plan
        if not (
            last and last._identity == self._identity and _same_template(last._fitted, settings)
        ):
            return correspond(plan.training, settings, runner, plan.sphere)
        kept = replace(last._training(last._fits), sources=plan.training)
        if last._fitted.first_changed_stage(settings) != "fit":
            return replace(kept, settings=replace(settings, degree=kept.settings.degree))
        if kept.failures or settings.degree == "auto":
            return correspond(plan.training, settings, runner, plan.sphere)
        members = [case.member for case in kept.cases]
        cases, failures = fit_members(kept.template, settings, members, runner)
        require_some(cases, failures)
        return Cohort(settings, kept.template, plan.training, cases, failures)

    def _training(self, cohort: Cohort) -> Cohort:
        names = {source.name for source in self._plan.training}
        return cohort.where(lambda source: source.name in names)

    def _retune(self, settings: Settings) -> None:
        if settings == self._asked:
            return
        if needs_fitting(self._fitted, settings):
            raise ValueError("These settings need new fits.")
        before = self._cohort.settings
        if _lowers_degree(self._fitted, settings):
            cohort = _cut(self._fits, settings)
        else:
            degree = self._fits.settings.degree
            cohort = replace(self._fits, settings=replace(settings, degree=degree))
        reshaped = before.degree != cohort.settings.degree or before.align != settings.align
        model = self._model
        if model and reshaped:
            model = train_model(self._training(cohort))
        elif model and not self._plan.model:
            model = model.retuned(cohort.settings)
        # All at once, since the caller may be interrupted.
        self._asked, self._cohort, self._model, self._done = settings, cohort, model, {}

    def _measure(self, cohort: Cohort, runner: Runner) -> Results:
        if self._model is None:
            return measure_fits(cohort, runner)
        return measure_codes(self._model, cohort, runner)

    def _outcome(self) -> Outcome:
        cases = tuple(self._done[source.name] for source in self._cohort.sources)
        require_some([c for c in cases if c.surfaces], {case.name: case.note for case in cases})
        assert self._last
        training = frozenset(source.name for source in self._plan.training)
        return Outcome(self._asked, replace(self._last, cases=cases), training)


def _identity(plan: Plan) -> object:
    cases = [(s.name, s.subject, s.group, s.side, s.paths, s.digest()) for s in plan.training]
    return cases, [surface.points.tobytes() for surface in plan.sphere]


def _same_template(a: Settings, b: Settings) -> bool:
    return a.first_changed_stage(b) != "extract" and (a.method, a.mirror) == (b.method, b.mirror)


def _lowers_degree(fitted: Settings, wanted: Settings) -> bool:
    if fitted.degree == "auto" or wanted.degree == "auto":
        return False
    return wanted.degree < fitted.degree and wanted.points == fitted.points


def _with_tests(cohort: Cohort, model: Model, testing: Sequence[Source], runner: Runner) -> Cohort:
    if not testing:
        return cohort
    cases: tuple[FittedCase, ...] = ()
    try:
        tests = correspond_to_model(model, testing, cohort.settings, runner)
        cases, failures = tests.cases, tests.failures
    except SRDSError as error:
        failures = {source.name: str(error) for source in testing}
    return replace(
        cohort,
        sources=(*cohort.sources, *testing),
        cases=cohort.cases + cases,
        failures=cohort.failures | failures,
    )


def _cut(fits: Cohort, settings: Settings) -> Cohort:
    """The same fits without their higher degrees, on the same vertices."""
    degree, fitted = int(settings.degree), int(fits.settings.degree)
    if (points := fits.settings.points_for(fitted)) != default_points(degree):
        settings = replace(settings, points=points)
    cases = tuple(
        FittedCase(c.member, replace(c.fit, coefficients=at_degree(c.fit.coefficients, degree)))
        for c in fits.cases
    )
    note = f"Degree {degree} is cut from the fits at degree {fitted}; Apply fits it afresh."
    return replace(fits, settings=settings, cases=cases, notes=(note,))
