"""Keeping the views in step with the results and the user's choice of what to see."""

from contextlib import suppress
from typing import Any

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface
from SRDSLib.scene import playback, scans, stage, tasks
from SRDSLib.scene.copies import Copies
from SRDSLib.scene.jobs import Job, call
from SRDSLib.scene.maps import layer_nodes, unclip
from SRDSLib.scene.roster import Roster
from SRDSLib.scene.study import Study, View
from SRDSLib.scene.views import follow_point, look_at
from SRDSLib.workflows.outcome import Outcome
from SRDSLib.workflows.results import CaseResult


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

    def resume(self, outcome: Outcome, case: CaseResult | None, view: View) -> None:
        """Take over a scene that was just opened, leaving it alone if it shows something else."""
        nodes = layer_nodes(self._scene, stage.RECONSTRUCTION)
        if nodes and not nodes[0].GetDisplayNode().GetVisibility():
            self._drawn = (outcome, case, view, ())
            unclip(self._scene)

    def draw(self, roster: Roster, study: Study, case: CaseResult | None, stale: bool) -> None:
        """Going out of date changes only the legend, since a tool may have taken the views."""
        outcome, view = study.outcome, study.view
        assert outcome
        original = self._original[1] if self._original[0][0] == view.case else ()
        changed = self._drawn != (outcome, case, view, original)
        if changed:
            self._drawn = (outcome, case, view, original)
            self._draw(roster, outcome, case, view, original, _fingerprint(study, view.case))
        if changed or stale != self._stale:
            self._stale = stale
            stage.mark_stale(self._scene, stale)
        volumes = [] if view.cohort else scans.volumes_in_view(self._scene)
        if changed or self._judged != (view.case, volumes):
            self._keep_off_strangers(roster, study, volumes)

    def claim_strangers(self, roster: Roster, study: Study) -> None:
        """Take the user's word that they are the shown case's, and so its whole sequence's."""
        frames = playback.frames_with(roster.entries, roster.entry(study.view.case))
        names = [entry.name for entry in frames] or [study.view.case]
        for volume in self.strangers:
            scans.claim(volume, [_fingerprint(study, name) for name in names])
        self._judged = None

    def _keep_off_strangers(self, roster: Roster, study: Study, volumes: list[Any]) -> None:
        scene, name, entries = self._scene, study.view.case, roster.entries
        entry, self._judged, before = roster.entry(name), (name, volumes), self.strangers
        own = (
            volumes
            and entry
            and scans.own_volumes(scene, entries, entry, _fingerprint(study, name))
        )
        self.strangers = [volume for volume in volumes if volume not in (own or ())]
        stage.show_in_slices(scene, study.view, not self.strangers)
        if self.strangers != before and not study.view.cohort:
            scans.show_labels(scene, entries, None if self.strangers else entry)

    def _draw(
        self,
        roster: Roster,
        outcome: Outcome,
        case: CaseResult | None,
        view: View,
        original: tuple[Surface, ...],
        fingerprint: str,
    ) -> None:
        scene, entry, aim, self._aim = self._scene, roster.entry(view.case), self._aim, False
        if view.cohort or case is None:
            stage.draw_cohort(scene, outcome, view)
            if aim:
                scans.show_labels(scene, roster.entries, None)
                look_at(scene, outcome.results.mean_surfaces)
            return
        if aim and entry and entry.sequence:
            playback.go_to_frame(entry)
        stage.draw_case(scene, outcome, case, view)
        layers = outcome.results.layer_names
        drawn = stage.draw_original(scene, layers, case.surfaces and original, view.original)
        frames = playback.frames_with(roster.entries, entry)
        if case.surfaces and self._played != (played := (outcome, [e.name for e in frames])):
            self._played = played
            proxies = layer_nodes(scene, stage.RECONSTRUCTION)
            playback.draw_sequences(scene, outcome, frames, proxies)
            if entry and frames:
                playback.go_to_frame(entry)
        if aim:
            scans.show_input(scene, roster.entries, entry, fingerprint)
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
        self, roster: Roster, outcome: Outcome, view: View, copies: Copies
    ) -> Job | None:
        """Have the child process mesh the shown case's input, if that is wanted and not here."""
        entry = roster.entry(view.case)
        if entry is None or view.cohort or view.original == "hidden":
            return None
        copy = copies.of(entry, outcome.asked)
        key = (entry.name, copy.fingerprint + str(outcome.results.layer_names))
        if key == self._original[0]:
            return None

        def job() -> Job:
            self._original = key, ()
            try:
                with suppress(SRDSError):  # the case's own row says why
                    organ = yield call(tasks.original, copy.source, outcome.asked)
                    walls = dict(zip(organ.layer_names, organ.surfaces, strict=True))
                    names = outcome.results.layer_names
                    if len(walls) == len(names):
                        order = names if set(names) == set(walls) else walls
                        self._original = key, tuple(walls[name] for name in order)
            except GeneratorExit:
                self._original = ("", ""), ()
                raise

        return job()


def _fingerprint(study: Study, name: str) -> str:
    """Unlike its name, this cannot pass to another patient."""
    return study.applied.get(name, [""])[-1]
