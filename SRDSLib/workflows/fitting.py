"""Fitting each case to a template."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Surface
from SRDSLib.correspondence.fit import Fit, fit_organ
from SRDSLib.correspondence.sampling import layer_surfaces
from SRDSLib.correspondence.template import Template
from SRDSLib.geometry.distance import SurfaceLocator
from SRDSLib.geometry.organ import Organ
from SRDSLib.harmonics.basis import at_degree, degree_of
from SRDSLib.parallel.runner import Failure, Runner
from SRDSLib.workflows.checkpoint import Record, resumable_map, work_key
from SRDSLib.workflows.distances import Distances, keep_distances
from SRDSLib.workflows.members import Member

_Fitted = tuple[Fit, tuple[Distances, ...]]


@dataclass(frozen=True, eq=False)
class FittedCase:
    """`distances` are those of this fit's own surfaces, if they have been measured already."""

    member: Member
    fit: Fit
    distances: tuple[Distances, ...] = ()


def fit_members(
    template: Template, settings: Settings, members: Sequence[Member], runner: Runner
) -> tuple[tuple[FittedCase, ...], dict[str, str]]:
    """The cases that could be fitted, and the cause for each of the others."""
    cases, failures = [], {}
    for member, fitted in resumable_map(
        runner,
        "Fitting",
        partial(_fit_compactly, template, settings),
        members,
        key=work_key(settings, "fit", arrays=template.to_arrays()),
        pack=_pack,
        unpack=_unpack,
    ):
        if isinstance(fitted, Failure):
            failures[member.name] = fitted.message
        else:
            cases.append(FittedCase(member, *fitted))
    return tuple(cases), failures


def fit_member(template: Template, settings: Settings, member: Member, organ: Organ) -> Fit:
    """One case's fit at the settings' degree."""
    degree = int(settings.degree)
    try:
        return fit_organ(
            template,
            organ,
            degree=degree,
            points=settings.points_for(degree),
            side=member.source.side,
            strict=settings.method != "auto",
        )
    except SRDSError as error:
        raise SRDSError(f"{member.name}: {error}") from None


def true_surfaces(organ: Organ, fit: Fit) -> tuple[Surface, ...]:
    """What errors are measured against: a kept correspondence leaves the holes open."""
    return organ.surfaces if fit.method == "given" else organ.closed


def true_locators(case: FittedCase, settings: Settings) -> list[SurfaceLocator]:
    """The same, ready to be measured against."""
    return [SurfaceLocator(s) for s in true_surfaces(case.member.organ(settings), case.fit)]


def harmonic_surfaces(template: Template, settings: Settings, fit: Fit) -> tuple[Surface, ...]:
    """A fit's own surfaces, with no dictionary."""
    degree = degree_of(fit.coefficients.shape[1])
    samplings = template.samplings(degree, settings.points_for(degree))
    return layer_surfaces(samplings, fit.coefficients, mirrored=fit.mirrored)


def _fit_compactly(template: Template, settings: Settings, member: Member) -> _Fitted:
    organ = member.organ(settings)
    fit = fit_member(template, settings, member, organ)
    if settings.smooth is not None:
        smoothed = at_degree(at_degree(fit.coefficients, settings.smooth), int(settings.degree))
        return replace(fit, coefficients=smoothed, errors=()), ()
    surfaces = harmonic_surfaces(template, settings, fit)
    return replace(fit, errors=()), keep_distances(surfaces, true_surfaces(organ, fit), fit.errors)


def _pack(fitted: _Fitted) -> Record:
    fit = fitted[0]
    values = {
        name: getattr(fit, name) for name in ("mirrored", "folded", "method", "ambiguous", "notes")
    }
    arrays = {f"samples{layer}": points for layer, points in enumerate(fit.samples)}
    return values, {"coefficients": fit.coefficients, "pose": fit.pose.matrix, **arrays}


def _unpack(record: Record) -> _Fitted:
    values, arrays = record
    fit = Fit(
        coefficients=arrays["coefficients"],
        samples=tuple(arrays[f"samples{layer}"] for layer in range(len(arrays["coefficients"]))),
        errors=(),
        pose=Similarity.from_matrix(arrays["pose"]),
        notes=tuple(values.pop("notes")),
        **values,
    )
    return fit, ()
