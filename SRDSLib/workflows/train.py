"""The paper's flowchart: surfaces, correspondence, harmonics, subspaces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from SRDSLib.core.settings import SettingKeywords, Settings
from SRDSLib.core.surface import Surface
from SRDSLib.io.meshes import read_mesh
from SRDSLib.io.tables import read_groups
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cases import Inputs, find_sources
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.measure import measure_fits
from SRDSLib.workflows.pipeline import Pipeline
from SRDSLib.workflows.results import Results

Spheres = str | Path | Sequence[str | Path]
_NAMED = 5


def train(
    inputs: Inputs,
    *,
    groups: str | Path | Mapping[str, str] | None = None,
    sphere: Spheres = (),
    runner: Runner | None = None,
    **options: Unpack[SettingKeywords],
) -> Results:
    """Learn a sparse shape model by orthogonal subspace pursuit (Wang and Tewfik, 2011).

    Args:
        inputs, sphere, runner, options: As for `fit`.
        groups: Each case's group by its name, as a mapping or a table with columns case, group.

    Returns:
        The training cases' harmonic surfaces and their errors in mm, with the `model`.
    """
    settings, pipeline = Settings.of(options), Pipeline(runner or Runner())
    group_of = read_groups(Path(groups)) if isinstance(groups, str | Path) else groups
    sources, maps = find_sources(inputs, settings), _read_spheres(sphere)

    # 1. A closed triangle mesh of each segmentation.
    surfaces = pipeline.extract_surfaces(sources, settings)
    # 2. One mean shape, mapped to the sphere, on which all cases correspond.
    template = pipeline.learn_template(surfaces, settings, maps)
    # 3. The spherical harmonics of each case.
    cohort = pipeline.fit_harmonics(surfaces, template, settings)
    # 4. Procrustes alignment, then subspace pursuit on each axis: the dictionary.
    model = pipeline.learn_dictionary(cohort, group_of)

    fits = measure_fits(cohort, pipeline.runner)
    notes = (*fits.notes, *_ungrouped(cohort, group_of))
    return replace(fits, kind="train", model=model, notes=notes)


def fit(
    inputs: Inputs,
    *,
    sphere: Spheres = (),
    runner: Runner | None = None,
    **options: Unpack[SettingKeywords],
) -> Results:
    """Put cases in correspondence, decompose them in spherical harmonics, and measure the errors.

    Args:
        inputs: A path (a file, folder or cohort table), `Case`, SimpleITK image, vtkPolyData,
            `Surface` or `Mask`; a list of them; or a mapping of names to them. LPS millimetres.
        sphere: For meshes that share their vertices, their map to the sphere: a file a layer.
        runner: Where the work runs. By default, in this process.
        options: Fields of `Settings`.

    Returns:
        A result for every input. A case that cannot be used has the status "failed".
    """
    runner = runner or Runner()
    return measure_fits(fit_cohort(inputs, Settings.of(options), runner, sphere), runner)


def fit_cohort(inputs: Inputs, settings: Settings, runner: Runner, sphere: Spheres = ()) -> Cohort:
    """Find the cases and put them in correspondence: the first three steps of `train`."""
    sources = find_sources(inputs, settings)
    return Pipeline(runner).correspond(sources, settings, _read_spheres(sphere))


def _read_spheres(sphere: Spheres) -> list[Surface]:
    return [read_mesh(path) for path in ([sphere] if isinstance(sphere, str | Path) else sphere)]


def _ungrouped(cohort: Cohort, groups: Mapping[str, str] | None) -> list[str]:
    """A misspelt name in the table would otherwise drop its case from the groups in silence."""
    left = [s.name for s in cohort.sources if groups and not (s.group or s.name in groups)]
    if not groups or not left:
        return []
    unmatched = sorted(set(groups) - {source.name for source in cohort.sources})
    return [
        f"{title} ({len(names)}): {', '.join(names[:_NAMED])}{', ...' * (len(names) > _NAMED)}."
        for title, names in (("Cases with no group", left), ("Rows that match no case", unmatched))
        if names
    ]
