"""Using a model on new cases: encode, decode and measure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import PARAMETERS, CodingKeywords, Settings
from SRDSLib.harmonics.basis import place
from SRDSLib.io.model_file import ModelInput, as_model, load_codes
from SRDSLib.model.coders import Code, decode_shape, decode_surfaces, require_own_codes
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cases import Inputs, find_sources
from SRDSLib.workflows.checks import crossing_warnings
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.measure import measure_codes
from SRDSLib.workflows.pipeline import correspond_to_model
from SRDSLib.workflows.results import CaseResult, Results

_MISSED = "It was outside its tolerance when it was encoded."
# A new value for one of a set replaces what the model remembers of the others.
_CHOSEN_TOGETHER = (("labels", "layers"), ("coder", "nonzeros", "tolerance"))


def evaluate(
    model: ModelInput,
    inputs: Inputs,
    *,
    runner: Runner | None = None,
    **options: Unpack[CodingKeywords],
) -> Results:
    """Code each case, and measure the decoded surfaces against the case's own.

    `options` change the model's settings for reading and coding. The result's `codes` can be saved.
    """
    model, runner = as_model(model), runner or Runner()
    return measure_codes(model, fit_to_model(model, inputs, runner, options), runner)


def fit_to_model(
    model: Model, inputs: Inputs, runner: Runner, options: Mapping[str, Any]
) -> Cohort:
    """Find new cases and put them in correspondence with a model's."""
    settings = settings_for(model, options)
    return correspond_to_model(model, find_sources(inputs, settings), settings, runner)


def decode(model: ModelInput, codes: Mapping[str, Code] | str | Path) -> Results:
    """The surfaces of named codes, or of a codes file, each where its case lay."""
    model = as_model(model)
    codes = codes if isinstance(codes, Mapping) else load_codes(codes, model)
    require_own_codes(model, codes)
    cases = []
    for name, code in codes.items():
        surfaces = decode_surfaces(model, code)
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
    for name in options:
        trained = getattr(model.settings, name)
        if PARAMETERS[name].stage in ("fit", "train") and getattr(settings, name) != trained:
            raise SRDSError(
                "The model was trained with ",
                Option(name),
                f" {trained}. Train again to change it.",
            )
    return settings
