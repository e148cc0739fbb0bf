"""One experiment: train, choose epsilon and delta on the training set, and run every trial."""

from dataclasses import dataclass, replace

import numpy as np
from paper_trials import RankedCodes, coded, harmonic, principal, subjects_of, within

from SRDSLib import Runner, Settings
from SRDSLib.core.settings import SWEEP_VALUES
from SRDSLib.core.surface import Surface
from SRDSLib.workflows.evaluate import fit_to_model
from SRDSLib.workflows.pipeline import train_model
from SRDSLib.workflows.sweep import sweep_cohort
from SRDSLib.workflows.train import fit_cohort

# The paper's range of epsilon, and a tenth of it: on our scale the knee lies lower.
EPSILONS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01)
DELTAS = SWEEP_VALUES["delta"]
_TRIVIAL_LOSS = 1.1
_SWEEP_STRIDE = 3
_MOST_TO_TOLERANCE = 11  # cases; each can take a second


@dataclass(frozen=True, eq=False)
class Outcome:
    """`trials` by name, and the `dictionaries` at the "stated" and the "chosen" values."""

    trials: dict
    dictionaries: dict
    chosen: Settings
    mean_surface: Surface
    vertices: tuple
    methods: set
    depths: tuple
    gap: float | None
    sweeps: dict


def run_experiment(stand_in, published, *, sweep=False):
    settings = Settings(degree=stand_in.degree, coder="best", keep_cases=True)  # as in the paper
    training = fit_cohort(stand_in.training, settings, Runner(), stand_in.sphere)
    model = train_model(training)
    cohorts = {"training": training, "tested": fit_to_model(model, stand_in.tested, Runner(), {})}
    if stand_in.familiar:
        cohorts["familiar"] = fit_to_model(model, stand_in.familiar, Runner(), {})
    if failures := [cause for cohort in cohorts.values() for cause in cohort.failures.values()]:
        raise RuntimeError(f"Leaving cases out would flatter the figures: {failures}")

    distances = published.measure == "hausdorff"
    subjects = {
        part: subjects_of(model, cohort, distances=distances, smoothed=stand_in.smoothed)
        for part, cohort in cohorts.items()
    }
    models = {"stated": model, "chosen": choose_on_training(model, subjects["training"])}
    trials = _trials(models, subjects, published)
    inputs = subjects_of(model, cohorts["tested"], distances=distances, smoothed=False)
    trials["harmonics"] = harmonic(model, inputs)
    chosen = models["chosen"].settings
    surfaces = model.surfaces(model.alignment.mean, model.alignment.pose)
    return Outcome(
        trials,
        {values: each.dictionary for values, each in models.items()},
        chosen,
        mean_surface=surfaces[0],
        vertices=tuple(len(surface.points) for surface in surfaces),
        methods={case.fit.method for cohort in cohorts.values() for case in cohort.cases},
        depths=stand_in.depths,
        gap=stand_in.gap,
        sweeps=_sweeps(training, cohorts["tested"], chosen) if sweep else {},
    )


def choose_on_training(model, training):
    """The model at the knee of epsilon's curve, and then of delta's."""
    training = [replace(subject, truths=()) for subject in training]
    for name, values in (("epsilon", EPSILONS), ("delta", DELTAS)):
        untrimmed = replace(model.settings, delta=0.0)
        models = [model.retuned(replace(untrimmed, **{name: value})) for value in values]
        model = models[knee([coded(each, training).eof.mean() for each in models])]
    return model


def knee(errors):
    """The last place on a curve at which the error is only trivially above its least."""
    return int(np.flatnonzero(np.array(errors) <= _TRIVIAL_LOSS * min(errors))[-1])


def _trials(models, subjects, published):
    tested, trials = subjects["tested"], {}
    ranked = RankedCodes(models["stated"], tested)
    for values, model in models.items():
        trials[f"{values} training"] = coded(model, subjects["training"])
        trials[values] = test = coded(model, tested)
        trials[f"{values} repursuit"] = coded(model, tested, coder="repursuit")
        trials[f"{values} pca"] = principal(model, tested, test.nonzeros)
        trials[f"{values} ranked"] = ranked.of_size(test.nonzeros)
    model = models["chosen"]
    if "familiar" in subjects:
        trials["familiar"] = coded(model, subjects["familiar"])
    whole = replace(
        model.settings, epsilon=0.0, eta=0.0, delta=0.0, max_atoms=len(model.cases.shapes)
    )
    trials["span"] = coded(model.retuned(whole), tested)
    trials["ranked"] = ranked.of_size(published.nonzeros)
    goal = min(published.figures)
    if published.measure == "hausdorff":
        trials["goal"] = within(model, tested[:_MOST_TO_TOLERANCE], goal)
    else:
        trials["goal"] = ranked.reaching(goal, published.nonzeros)
    return trials


def _sweeps(training, tested, chosen):
    """Epsilon's with nothing trimmed, and delta's at the chosen epsilon."""
    tested = replace(tested, cases=tested.cases[::_SWEEP_STRIDE])
    untrimmed = replace(training, settings=replace(chosen, delta=0.0))
    return {
        name: sweep_cohort(untrimmed, vary={name: values}, test=tested)
        for name, values in (("epsilon", EPSILONS), ("delta", DELTAS))
    }
