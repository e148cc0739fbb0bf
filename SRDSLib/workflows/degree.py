"""`--degree auto`: the lowest degree at which a cohort's surfaces are within the tolerance."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.correspondence.fit import raise_degree
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import SurfaceLocator
from SRDSLib.harmonics.basis import harmonic_count
from SRDSLib.model.tolerance import is_within
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.checkpoint import resumable_map, work_key
from SRDSLib.workflows.fitting import (
    FittedCase,
    fit_member,
    fit_members,
    harmonic_surfaces,
    true_locators,
    true_surfaces,
)
from SRDSLib.workflows.members import Member

_DEGREES = (*range(2, 20, 2), *range(20, 40, 4), *range(40, 81, 8))
_STILL_HELPS = 0.9  # the error must fall to this share within three steps
_FIRST_DEGREE_TO_GIVE_UP = 32
_MOST_EXTRA_STEPS = 3


@dataclass(frozen=True)
class _Need:
    """The degree at which a case `met` the tolerance, or else past which it hardly improved."""

    degree: int
    met: bool


def choose_degree(
    template: Template, settings: Settings, members: Sequence[Member], runner: Runner
) -> tuple[Settings, tuple[FittedCase, ...], dict[str, str], tuple[str, ...]]:
    """The settings with their degree chosen, the fits at it, the failures, and what to say."""
    needs = {
        member.name: need
        for member, need in resumable_map(
            runner,
            "Choosing the degree",
            partial(_need, template, settings),
            members,
            key=work_key(settings, "degree", settings.tolerance, arrays=template.to_arrays()),
            pack=lambda need: (asdict(need), {}),
            unpack=lambda record: _Need(**record[0]),
        )
        if isinstance(need, _Need)
    }
    lowest = max((need.degree for need in needs.values()), default=0)
    reachable = {name for name, need in needs.items() if need.met}
    # Later cases are fitted straight at this degree, so that is the fit which has to be within.
    for degree in [d for d in _degrees(template, settings) if d >= lowest][: _MOST_EXTRA_STEPS + 1]:
        chosen = replace(settings, degree=degree)
        cases, failures = fit_members(template, chosen, members, runner)
        expected = [case for case in cases if case.member.name in reachable]
        if all(list(runner.map("Checking", partial(_is_within, template, chosen), expected))):
            break
    notes = [f"Degree {chosen.degree} was chosen for a tolerance of {settings.tolerance:g} mm."]
    if stalled := len(needs) - len(reachable):
        notes.append(
            f"For {stalled} of {len(needs)} cases, more degrees stopped helping (or the points ran "
            "out) before the tolerance was met."
        )
    return chosen, cases, failures, tuple(notes)


def _degrees(template: Template, settings: Settings) -> list[int]:
    """The steps that there are enough points for."""
    points = settings.points
    degrees = [d for d in _DEGREES if points is None or points >= 2 * harmonic_count(d)]
    if template.meshes:
        degrees = [d for d in _DEGREES if all(d <= mesh.highest_degree for mesh in template.meshes)]
    if not degrees:
        raise SRDSError("The surfaces have too few points for any degree. Use more.")
    return degrees


def _need(template: Template, settings: Settings, member: Member) -> _Need:
    """Raise the degree until the tolerance is met, or more degrees stop helping."""
    assert settings.tolerance is not None
    organ, degrees = member.organ(settings), _degrees(template, settings)
    fit = fit_member(template, replace(settings, degree=degrees[0]), member, organ)
    truths = [SurfaceLocator(surface) for surface in true_surfaces(organ, fit)]
    errors: list[float] = []
    for degree in degrees:
        if errors:
            fit = raise_degree(
                template, organ, fit, degree=degree, points=settings.points_for(degree)
            )
        surfaces = harmonic_surfaces(template, settings, fit)
        errors.append(max(error.hausdorff for error in fit.errors))
        if errors[-1] <= settings.tolerance and is_within(surfaces, truths, settings.tolerance):
            return _Need(degree, True)
        if degree >= _FIRST_DEGREE_TO_GIVE_UP and min(errors[-3:]) > _STILL_HELPS * min(
            errors[:-3]
        ):
            break
    nearly_best = (
        d for d, e in zip(degrees, errors, strict=False) if _STILL_HELPS * e <= min(errors)
    )
    return _Need(next(nearly_best), False)


def _is_within(template: Template, settings: Settings, case: FittedCase) -> bool:
    assert settings.tolerance is not None
    truths = true_locators(case, settings)
    return is_within(harmonic_surfaces(template, settings, case.fit), truths, settings.tolerance)
