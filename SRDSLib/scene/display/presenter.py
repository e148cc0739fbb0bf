"""Keeping the views in step with the results and the user's choice of what to see."""

from contextlib import suppress
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, Surface, swap_ras_lps
from SRDSLib.scene.cases.case import CaseCopies, SceneCase
from SRDSLib.scene.cases.case_list import CaseList
from SRDSLib.scene.display import playback, views
from SRDSLib.scene.display.backdrop import load_backdrop, remove_backdrop
from SRDSLib.scene.display.maps import (
    ColourScale,
    clear_stage,
    colour,
    draw_layers,
    hide,
    layer_nodes,
    paint,
    point_marker,
    retitle,
    show_outlines,
    unclip,
)
from SRDSLib.scene.display.views import follow_point, look_at, to_the_left
from SRDSLib.scene.jobs import tasks
from SRDSLib.scene.jobs.scheduler import Job, call
from SRDSLib.scene.messages import largest_error
from SRDSLib.scene.storage.state import (
    ERROR_MAP,
    INPUT_ALONE,
    LEFT_TO_TOOL,
    TEMPLATE_COLOURS,
    SceneState,
    ViewChoice,
)
from SRDSLib.workflows.cases import Source
from SRDSLib.workflows.results import ERROR, CaseResult, Outcome

RECONSTRUCTION, ORIGINAL, COHORT, WORST = "reconstruction", "original", "cohort", "worst"
_TITLES = {RECONSTRUCTION: "Error (mm)", COHORT: "90th percentile\nof error (mm)"}
_TEMPLATE = "Template colours"


class Presenter:
    """Draws only what has changed since it last drew.

    `strangers` are the volumes in the slices that are not known to be the shown case's, and
    `scan_problem` is why its scan on disk could not be read.
    """

    def __init__(self, scene: Any, copies: CaseCopies) -> None:
        self.strangers: list[Any] = []
        self.scan_problem = ""
        self._scene, self._copies = scene, copies
        self._judged: object = None
        self._drawn: object = None
        self._played: object = None
        self._backdrop_of: object = None
        self._aim = self._stale = self._lacks_backdrop = False
        self._pointed: tuple[Outcome, Array | None] | None = None
        self._original: tuple[tuple[str, str], dict[str, Surface]] = (("", ""), {})

    def aim(self) -> None:
        """Draw again, and point the views at what is drawn."""
        self._drawn, self._aim = None, True

    def resume(self, outcome: Outcome | None, case: CaseResult | None, view: ViewChoice) -> None:
        """Take over a scene that was just opened, leaving it alone if it shows something else."""
        nodes = layer_nodes(self._scene, RECONSTRUCTION)
        if nodes and not nodes[0].GetDisplayNode().GetVisibility():
            self._drawn = (outcome, case, view, {})
            unclip(self._scene)

    def draw(
        self, case_list: CaseList, state: SceneState, case: CaseResult | None, stale: bool
    ) -> None:
        """Going out of date changes only the legend, since a tool may have taken the views."""
        outcome, view = state.outcome, state.view
        if not view.case:
            return
        original = self._original[1] if self._original[0][0] == view.case else {}
        changed = self._drawn != (outcome, case, view, original)
        if changed:
            self._drawn = (outcome, case, view, original)
            self._draw(case_list, state, case, original)
        if changed or stale != self._stale:
            self._stale = stale
            mark_stale(self._scene, stale)
        volumes = [] if view.cohort or not outcome else views.volumes_in_view(self._scene)
        if changed or self._judged != (view.case, volumes):
            self._keep_off_strangers(case_list, state, volumes)

    def claim_strangers(self, case_list: CaseList, state: SceneState) -> None:
        """Take the user's word that they are the shown case's, and so its whole sequence's."""
        frames = playback.frames_with(case_list.entries, case_list.entry(state.view.case))
        names = [entry.name for entry in frames] or [state.view.case]
        for volume in self.strangers:
            views.claim(volume, [_fingerprint(state, name) for name in names])
        self._judged = None

    def next_job(self, case_list: CaseList, state: SceneState, settings: Settings) -> Job | None:
        """Have the child process read what the views want of the shown case, and lack."""
        view = state.view
        entry = case_list.entry(view.case)
        if entry is None or view.cohort:
            return None
        if self._lacks_backdrop:
            return self._fetch_backdrop(case_list, state, entry, settings)
        if view.surface != INPUT_ALONE and view.original == "hidden":
            return None
        source, fingerprint = self._copies.of(entry, settings)
        key = (entry.name, fingerprint + repr((settings.hollow, settings.piece, case_list.reading)))
        return None if key == self._original[0] else self._fetch_original(key, source, settings)

    def _fetch_original(self, key: tuple[str, str], source: Source, settings: Settings) -> Job:
        walls: dict[str, Surface] = {}
        with suppress(SRDSError):  # the case's own row says why
            organ = yield call(tasks.original, source, settings)
            walls = dict(zip(organ.layer_names, organ.surfaces, strict=True))
        self._original = key, walls

    def _fetch_backdrop(
        self, case_list: CaseList, state: SceneState, entry: SceneCase, settings: Settings
    ) -> Job:
        scene, wanted, problem = self._scene, self._backdrop_of, ""
        source, _ = self._copies.of(entry, settings)
        try:
            yield from load_backdrop(
                scene, source, entry.scan_file, settings, blank=bool(entry.sequence)
            )
        except SRDSError as error:
            problem = error.message
        if wanted != self._backdrop_of:  # another case was chosen meanwhile
            remove_backdrop(scene)
            return
        self._lacks_backdrop, self.scan_problem = False, problem
        if not self.strangers:
            entries, shown = case_list.entries, case_list.entry(entry.name)
            views.show_input(scene, entries, shown, _fingerprint(state, entry.name))

    def _choose_backdrop(self, case_list: CaseList, state: SceneState) -> None:
        """The last case's must be gone before this one is drawn."""
        entry = None if state.view.cohort else case_list.entry(state.view.case)
        wanted = entry and (entry.sequence or (entry.name, entry.stamp(), case_list.reading))
        if wanted == self._backdrop_of:
            return
        remove_backdrop(self._scene)
        self._backdrop_of, self._lacks_backdrop, self.scan_problem = wanted, False, ""
        if entry and self._scene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode"):
            fingerprint = _fingerprint(state, entry.name)
            own = views.own_volumes(self._scene, case_list.entries, entry, fingerprint)
            self._lacks_backdrop = bool(entry.file or not own)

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
        state: SceneState,
        case: CaseResult | None,
        original: dict[str, Surface],
    ) -> None:
        scene, outcome, view = self._scene, state.outcome, state.view
        entry, aim, self._aim = case_list.entry(view.case), self._aim, False
        self._choose_backdrop(case_list, state)
        if outcome and view.cohort:
            draw_cohort(scene, outcome, view)
            if aim:
                views.show_labels(scene, case_list.entries, None)
                look_at(scene, outcome.results.mean_surfaces)
            return
        if aim:
            if entry and entry.sequence:
                playback.go_to_frame(entry)
            views.show_input(scene, case_list.entries, entry, _fingerprint(state, view.case))
            self.strangers = []
        if view.surface == LEFT_TO_TOOL:
            for role in (RECONSTRUCTION, ORIGINAL, COHORT, WORST):
                hide(layer_nodes(scene, role))
            return
        views.hide_models(entry)
        if view.surface == INPUT_ALONE or not outcome or not case:
            clear_stage(scene)
            if (drawn := draw_original(scene, original, "alone")) and aim:
                look_at(scene, drawn)
            self._aim = aim and not drawn  # again, when it has come
        else:
            self._draw_result(case_list, outcome, case, view, original, aim)

    def _draw_result(
        self,
        case_list: CaseList,
        outcome: Outcome,
        case: CaseResult,
        view: ViewChoice,
        original: dict[str, Surface],
        aim: bool,
    ) -> None:
        scene, entry = self._scene, case_list.entry(view.case)
        draw_case(scene, outcome, case, view)
        if not case.surfaces:
            return
        # In the template's colours the view holds still, so that a flip shows from case to case.
        if aim and view.surface == ERROR_MAP and case.worst_point is not None:
            views.turn_to(scene, case.surfaces, case.worst_point)
        drawn = draw_original(scene, original, view.original)
        frames = playback.frames_with(case_list.entries, entry)
        if self._played != (played := (outcome, view.surface, [e.name for e in frames])):
            self._played = played
            proxies = layer_nodes(scene, RECONSTRUCTION)
            playback.draw_sequences(scene, outcome, frames, proxies, _colours(outcome, view))
            if entry and frames:
                playback.go_to_frame(entry)
        if aim:
            look_at(scene, case.surfaces, case.worst_point, also=drawn)
            self._pointed = outcome, case.worst_point
            self._aim = view.original == "beside" and not drawn  # again, when it has come
        elif self._pointed and self._pointed[0] is not outcome:  # not under a moving slider
            if self._pointed[1] is not None and case.worst_point is not None:
                follow_point(scene, self._pointed[1], case.worst_point)
            self._pointed = outcome, case.worst_point


def _fingerprint(state: SceneState, name: str) -> str:
    """Unlike its name, this cannot pass to another patient."""
    return state.applied.get(name, [""])[-1]


def draw_case(scene: Any, outcome: Outcome, case: CaseResult, view: ViewChoice) -> None:
    """A case's reconstruction, coloured by its error or by the template."""
    if not case.surfaces:
        clear_stage(scene)
        return
    clear_stage(scene, RECONSTRUCTION, ORIGINAL)
    layers = outcome.results.layer_names
    arrays = [a | b for a, b in zip(case.point_arrays, _colours(outcome, view), strict=True)]
    nodes = draw_layers(scene, RECONSTRUCTION, "SRDS reconstruction", layers, case.surfaces, arrays)
    colour(nodes, ColourScale(ERROR, _TITLES[RECONSTRUCTION], view.limit), wall=view.wall)
    if view.surface == TEMPLATE_COLOURS:
        paint(nodes, _TEMPLATE)
    elif case.worst_point is not None:
        node = point_marker(scene, WORST, "SRDS worst point", (1.0, 0.2, 0.2))
        node.SetNthControlPointPosition(0, *swap_ras_lps(case.worst_point))
        tolerance = outcome.asked.tolerance if case is outcome.case(case.name) else None
        node.SetNthControlPointLabel(0, f"{largest_error(case, tolerance)} mm")


def draw_cohort(scene: Any, outcome: Outcome, view: ViewChoice) -> None:
    """On the mean shape, the error that nine in ten of the cases stay under."""
    results = outcome.judged
    clear_stage(scene, COHORT)
    errors, layers = results.percentile_map(), results.layer_names
    arrays = [{ERROR: e} | own for e, own in zip(errors, _colours(outcome, view), strict=True)]
    nodes = draw_layers(
        scene, COHORT, "SRDS 90th percentile", layers, results.mean_surfaces, arrays
    )
    colour(nodes, ColourScale(ERROR, _TITLES[COHORT], view.limit), outline=False, wall=view.wall)
    if view.surface == TEMPLATE_COLOURS:
        paint(nodes, _TEMPLATE)


def _colours(outcome: Outcome, view: ViewChoice) -> list[dict[str, Array]]:
    if view.surface != TEMPLATE_COLOURS:
        return [{} for _ in outcome.results.layer_names]
    return [{_TEMPLATE: colours} for colours in outcome.results.template_colours()]


def draw_original(scene: Any, walls: dict[str, Surface], manner: str) -> list[Surface]:
    """The input's own surfaces: alone, through the map or beside it. Gives them as drawn."""
    surfaces, beside = list(walls.values()), manner == "beside"
    if manner == "hidden" or not surfaces:
        hide(layer_nodes(scene, ORIGINAL))
        return []
    if beside:
        shift = to_the_left(scene, surfaces)
        surfaces = [Surface(surface.points + shift, surface.faces) for surface in surfaces]
    name = "SRDS original (moved aside)" if beside else "SRDS original"
    for node in draw_layers(scene, ORIGINAL, name, list(walls), surfaces):
        display = node.GetDisplayNode()
        display.SetColor(0.95, 0.92, 0.88)
        display.SetOpacity(1.0 if manner != "through" and len(surfaces) == 1 else 0.4)
        display.SetVisibility(True)
    return surfaces


def show_in_slices(scene: Any, view: ViewChoice, visible: bool) -> None:
    """Whether the slices have the shown case at all."""
    show_outlines(layer_nodes(scene, RECONSTRUCTION), visible)
    for role, wanted in ((ORIGINAL, view.original == "through"), (WORST, True)):
        for node in layer_nodes(scene, role):
            node.GetDisplayNode().SetVisibility2D(visible and wanted)


def mark_stale(scene: Any, stale: bool) -> None:
    """Say so in the legends, where a screenshot will show it too."""
    for role, title in _TITLES.items():
        retitle(layer_nodes(scene, role), "OUT OF DATE\n" * stale + title)
