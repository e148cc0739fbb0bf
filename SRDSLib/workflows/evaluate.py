"""Using a model on new cases: encode, decode and measure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from SRDSLib.core.errors import Message, Option, SRDSError
from SRDSLib.core.settings import PARAMETERS, CodingKeywords, ReadingKeywords, Settings
from SRDSLib.core.surface import Array
from SRDSLib.geometry.nesting import nest_walls
from SRDSLib.harmonics.basis import place
from SRDSLib.io.model_file import ModelInput, as_model, load_codes
from SRDSLib.model.coders import Code, decode_shape, decode_surfaces, require_own_codes
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cases import (
    Inputs,
    Landmarks,
    gather_sources,
    sources_in_order,
)
from SRDSLib.workflows.checks import crossing_warnings, with_error_warnings
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.measure import aligned_shapes, measure_codes
from SRDSLib.workflows.pipeline import correspond_to_model
from SRDSLib.workflows.results import CaseResult, Results
from SRDSLib.workflows.study import study_of

_MISSED = "It was outside its tolerance when it was encoded."
# A new value for one of a set replaces what the model remembers of the others.
_CHOSEN_TOGETHER = (("labels", "layers"), ("coder", "nonzeros", "tolerance"))


def evaluate(
    model: ModelInput,
    inputs: Inputs,
    *,
    landmarks: Landmarks = None,
    runner: Runner | None = None,
    **options: Unpack[CodingKeywords],
) -> Results:
    """Code each case, and measure the decoded surfaces against the case's own.

    Args:
        model: A model, or its file.
        inputs, landmarks, runner: As for `fit`.
        options: Changes to the model's settings for reading and coding.

    Returns:
        Each case's decoded surfaces and their errors in mm, with the `codes`.
    """
    model, runner = as_model(model), runner or Runner()
    cohort = fit_to_model(model, inputs, runner, options, landmarks)
    results = with_error_warnings(measure_codes(model, cohort, runner))
    return replace(results, study=study_of(cohort))


def encode(model: Model, inputs: Inputs, **options: Unpack[CodingKeywords]) -> dict[str, Code]:
    """Each case's code by its name, in the order given. A case that fails raises `SRDSError`."""
    results = evaluate(model, sources_in_order(inputs, settings_for(model, options)), **options)
    _require_all({case.name: case.note for case in results.cases if case.status == "failed"})
    return results.codes


def scores(model: Model, inputs: Inputs, **options: Unpack[ReadingKeywords]) -> Array:
    """PCA scores (cases, modes) in mm, in the order given. A case that fails raises `SRDSError`."""
    sources = sources_in_order(inputs, settings_for(model, options))
    return cohort_scores(model, fit_to_model(model, sources, Runner(), options))


def cohort_scores(model: Model, cohort: Cohort) -> Array:
    """The same for cases that are in correspondence with the model."""
    _require_all(cohort.decided.failures)
    return model.pca.scores(aligned_shapes(cohort.cases, model.alignment))


def _require_all(failures: Mapping[str, str]) -> None:
    """A case that was passed over would leave the others' rows beside the wrong names."""
    if failures:
        raise SRDSError(Message("\n").join(failures.values()))


def fit_to_model(
    model: Model,
    inputs: Inputs,
    runner: Runner,
    options: Mapping[str, Any],
    landmarks: Landmarks = None,
) -> Cohort:
    """Find new cases and put them in correspondence with a model's."""
    settings = settings_for(model, options)
    sources, skipped = gather_sources(inputs, settings, landmarks)
    return correspond_to_model(model, sources, settings, runner).noting(skipped)


def decode(model: ModelInput, codes: Mapping[str, Code] | str | Path) -> Results:
    """Turn codes back into surfaces.

    Args:
        model: The model that made the codes, or its file.
        codes: Codes by their cases' names, or a codes file.

    Returns:
        Each case's surfaces, where it lay (LPS mm).
    """
    model = as_model(model)
    codes = codes if isinstance(codes, Mapping) else load_codes(codes, model)
    require_own_codes(model, codes)
    cases = []
    for name, code in codes.items():
        surfaces = nest_walls(decode_surfaces(model, code))
        cases.append(
            CaseResult(
                name,
                "out-of-tolerance" if code.missed else "ok",
                surfaces,
                point_arrays=({},) * len(surfaces),
                figures={"nonzeros": code.nonzeros, "scale": code.pose.scale},
                warnings=(
                    *[_MISSED] * code.missed,
                    *crossing_warnings(model.layer_names, surfaces),
                ),
                coefficients=place(decode_shape(model, code), code.pose),
                code=code,
            )
        )
    coders = {code.coder for code in codes.values()}
    settings = replace(
        model.settings, coder=min(coders, default=None), nonzeros=None, tolerance=None
    )
    return Results(
        "decode", settings, model.layer_names, tuple(cases), model.template.method, model=model
    )


def settings_for(model: Model, options: Mapping[str, Any]) -> Settings:
    """The model's settings with the user's changes, which cannot undo its training."""
    defaults = Settings()
    forgotten = {
        name: getattr(defaults, name)
        for names in _CHOSEN_TOGETHER
        if any(name in options for name in names)
        for name in names
    }
    if options.get("layers"):
        forgotten["hollow"] = False
    settings = replace(model.settings, **(forgotten | dict(options)))
    if settings.chosen_coder == "repursuit":
        model.require_cases(Option("coder", "repursuit"))
    for name in options:
        trained = getattr(model.settings, name)
        if PARAMETERS[name].stage in ("fit", "train") and getattr(settings, name) != trained:
            raise SRDSError(
                "The model was trained with ",
                Option(name),
                f" {trained}. Train again to change it.",
            )
    return settings
