"""Keeping the views in step with the results and the user's choice of what to see."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.scene.cases.case import CaseCopies
from SRDSLib.scene.cases.case_list import CaseList
from SRDSLib.scene.display import playback, views
from SRDSLib.scene.display.maps import (
    ON_STAGE,
    ColourScale,
    clear_stage,
    colour,
    draw_layers,
    hide,
    layer_nodes,
    point_marker,
    retitle,
    show_outlines,
    unclip,
)
from SRDSLib.scene.display.views import follow_point, look_at, to_the_left
from SRDSLib.scene.jobs import tasks
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.nodes import outputs
from SRDSLib.scene.storage.state import SceneState, ViewChoice
from SRDSLib.workflows.results import ERROR, CaseResult, Outcome


class Presenter:
    """Draws only what has changed since it last drew.

    `strangers` are the volumes in the slices that are not known to be the shown case's.
    """

    def __init__(self, scene: Any) -> None:
        self.strangers: list[Any] = []
        self._scene = scene
        self._judged: object = None
        self._drawn: object = None
        self._played: object = None
        self._aim = self._stale = False
        self._pointed: tuple[Outcome, Array | None] | None = None
        self._original: tuple[tuple[str, str], tuple[Surface, ...]] = (("", ""), ())

    def aim(self) -> None:
        """Draw again, and point the views at what is drawn."""
        self._drawn, self._aim = None, True

    def resume(self, outcome: Outcome, case: CaseResult | None, view: ViewChoice) -> None:
        """Take over a scene that was just opened, leaving it alone if it shows something else."""
        nodes = layer_nodes(self._scene, RECONSTRUCTION)
        if nodes and not nodes[0].GetDisplayNode().GetVisibility():
            self._drawn = (outcome, case, view, ())
            unclip(self._scene)

    def draw(
        self, case_list: CaseList, state: SceneState, case: CaseResult | None, stale: bool
    ) -> None:
        """Going out of date changes only the legend, since a tool may have taken the views."""
        outcome, view = state.outcome, state.view
        assert outcome
        original = self._original[1] if self._original[0][0] == view.case else ()
        changed = self._drawn != (outcome, case, view, original)
        if changed:
            self._drawn = (outcome, case, view, original)
            self._draw(case_list, outcome, case, view, original, _fingerprint(state, view.case))
        if changed or stale != self._stale:
            self._stale = stale
            mark_stale(self._scene, stale)
        volumes = [] if view.cohort else views.volumes_in_view(self._scene)
        if changed or self._judged != (view.case, volumes):
            self._keep_off_strangers(case_list, state, volumes)

    def claim_strangers(self, case_list: CaseList, state: SceneState) -> None:
        """Take the user's word that they are the shown case's, and so its whole sequence's."""
        frames = playback.frames_with(case_list.entries, case_list.entry(state.view.case))
        names = [entry.name for entry in frames] or [state.view.case]
        for volume in self.strangers:
            views.claim(volume, [_fingerprint(state, name) for name in names])
        self._judged = None

    def _keep_off_strangers(
        self, case_list: CaseList, state: SceneState, volumes: list[Any]
    ) -> None:
        scene, name, entries = self._scene, state.view.case, case_list.entries
        entry, self._judged, before = case_list.entry(name), (name, volumes), self.strangers
        own = (
            volumes
            and entry
            and views.own_volumes(scene, entries, entry, _fingerprint(state, name))
        )
        self.strangers = [volume for volume in volumes if volume not in (own or ())]
        show_in_slices(scene, state.view, not self.strangers)
        if self.strangers != before and not state.view.cohort:
            views.show_labels(scene, entries, None if self.strangers else entry)

    def _draw(
        self,
        case_list: CaseList,
        outcome: Outcome,
        case: CaseResult | None,
        view: ViewChoice,
        original: tuple[Surface, ...],
        fingerprint: str,
    ) -> None:
        scene, entry, aim, self._aim = self._scene, case_list.entry(view.case), self._aim, False
        if view.cohort or case is None:
            draw_cohort(scene, outcome, view)
            if aim:
                views.show_labels(scene, case_list.entries, None)
                look_at(scene, outcome.results.mean_surfaces)
            return
        if aim and entry and entry.sequence:
            playback.go_to_frame(entry)
        if not view.error_map:
            if aim:
                views.show_input(scene, case_list.entries, entry, fingerprint)
            return
        draw_case(scene, outcome, case, view)
        layers = outcome.results.layer_names
        drawn = draw_original(scene, layers, case.surfaces and original, view.original)
        frames = playback.frames_with(case_list.entries, entry)
        if case.surfaces and self._played != (played := (outcome, [e.name for e in frames])):
            self._played = played
            proxies = layer_nodes(scene, RECONSTRUCTION)
            playback.draw_sequences(scene, outcome, frames, proxies)
            if entry and frames:
                playback.go_to_frame(entry)
        if aim:
            views.show_input(scene, case_list.entries, entry, fingerprint)
            self.strangers = []
        if aim and case.surfaces:
            look_at(scene, case.surfaces, case.worst_point, also=drawn)
            self._pointed = outcome, case.worst_point
            self._aim = view.original == "beside" and not drawn  # again, when it has come
        elif self._pointed and self._pointed[0] is not outcome:  # not under a moving slider
            if self._pointed[1] is not None and case.worst_point is not None:
                follow_point(scene, self._pointed[1], case.worst_point)
            self._pointed = outcome, case.worst_point

    def fetch_original(
        self, case_list: CaseList, outcome: Outcome, view: ViewChoice, copies: CaseCopies
    ) -> Job | None:
        """Have the child process mesh the shown case's input, if that is wanted and not here."""
        entry = case_list.entry(view.case)
        if entry is None or view.cohort or view.original == "hidden":
            return None
        source, fingerprint = copies.of(entry, outcome.asked)
        key = (entry.name, fingerprint + str(outcome.results.layer_names))
        if key == self._original[0]:
            return None

        def job() -> Job:
            self._original = key, ()
            try:
                with suppress(SRDSError):  # the case's own row says why
                    organ = yield call(tasks.original, source, outcome.asked)
                    walls = dict(zip(organ.layer_names, organ.surfaces, strict=True))
                    names = outcome.results.layer_names
                    if len(walls) == len(names):
                        order = names if set(names) == set(walls) else walls
                        self._original = key, tuple(walls[name] for name in order)
            except GeneratorExit:
                self._original = ("", ""), ()
                raise

        return job()


def _fingerprint(state: SceneState, name: str) -> str:
    """Unlike its name, this cannot pass to another patient."""
    return state.applied.get(name, [""])[-1]


RECONSTRUCTION, ORIGINAL, COHORT, WORST = "reconstruction", "original", "cohort", "worst"
_TITLES = {RECONSTRUCTION: "Error (mm)", COHORT: "90th percentile\nof error (mm)"}


def draw_case(scene: Any, outcome: Outcome, case: CaseResult, view: ViewChoice) -> None:
    """A case's reconstruction, coloured by its error."""
    if not case.surfaces:
        clear_stage(scene)
        return
    clear_stage(scene, RECONSTRUCTION, ORIGINAL, WORST)
    layers = outcome.results.layer_names
    nodes = draw_layers(
        scene, RECONSTRUCTION, "SRDS reconstruction", layers, case.surfaces, case.point_arrays
    )
    colour(nodes, ColourScale(ERROR, _TITLES[RECONSTRUCTION], view.limit), wall=view.wall)
    mark_worst(scene, case)


def draw_cohort(scene: Any, outcome: Outcome, view: ViewChoice) -> None:
    """On the mean shape, the error that nine in ten of the cases stay under."""
    results = outcome.judged
    clear_stage(scene, COHORT)
    arrays = [{ERROR: errors} for errors in results.percentile_map()]
    nodes = draw_layers(
        scene, COHORT, "SRDS 90th percentile", results.layer_names, results.mean_surfaces, arrays
    )
    colour(nodes, ColourScale(ERROR, _TITLES[COHORT], view.limit), outline=False, wall=view.wall)


def draw_original(
    scene: Any, layer_names: Sequence[str], surfaces: Sequence[Surface], manner: str
) -> list[Surface]:
    """The input's own surface, through or beside the map, as it was drawn."""
    if manner == "hidden" or not surfaces:
        hide(layer_nodes(scene, ORIGINAL))
        return []
    beside = manner == "beside"
    if beside:
        shift = to_the_left(scene, surfaces)
        surfaces = [Surface(surface.points + shift, surface.faces) for surface in surfaces]
    name = "SRDS original (moved aside)" if beside else "SRDS original"
    for node in draw_layers(scene, ORIGINAL, name, layer_names, surfaces):
        display = node.GetDisplayNode()
        display.SetColor(0.95, 0.92, 0.88)
        display.SetOpacity(1.0 if beside and len(surfaces) == 1 else 0.4)
        display.SetVisibility(True)
    return list(surfaces)


def show_in_slices(scene: Any, view: ViewChoice, visible: bool) -> None:
    """Whether the slices have the shown case at all."""
    show_outlines(layer_nodes(scene, RECONSTRUCTION), visible)
    for role, wanted in ((ORIGINAL, view.original == "through"), (WORST, True)):
        for node in layer_nodes(scene, role):
            node.GetDisplayNode().SetVisibility2D(visible and wanted)


def mark_worst(scene: Any, case: CaseResult | None) -> None:
    if case is None or case.worst_point is None:
        hide(outputs(scene, f"{ON_STAGE}{WORST}/"))
        return
    node = point_marker(scene, WORST, "SRDS worst point", (1.0, 0.2, 0.2))
    node.SetNthControlPointPosition(0, *swap_ras_lps(case.worst_point))
    node.SetNthControlPointLabel(0, f"{case.hausdorff:.2f} mm")


def mark_stale(scene: Any, stale: bool) -> None:
    """Say so in the legends, where a screenshot will show it too."""
    for role, title in _TITLES.items():
        retitle(layer_nodes(scene, role), "OUT OF DATE\n" * stale + title)
