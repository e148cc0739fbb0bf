"""The module at work in one scene. The panels only show this, and pass on what the user does."""

from dataclasses import replace
from typing import Any, Protocol

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.model.model import Model
from SRDSLib.scene import playback, study, tasks
from SRDSLib.scene.applying import apply_job, obstacle, options_of, pinned, run_key
from SRDSLib.scene.copies import Copies
from SRDSLib.scene.jobs import Job, Jobs
from SRDSLib.scene.live import Live
from SRDSLib.scene.presenter import Presenter
from SRDSLib.scene.roster import Roster, make_roster
from SRDSLib.scene.selection import Selection
from SRDSLib.scene.study import Study
from SRDSLib.scene.wording import in_panel_words
from SRDSLib.workflows.results import CaseResult


class Helper(Protocol):
    def next_job(self) -> Job | None:
        """A short job for when there is nothing else to do."""

    def draw(self) -> None:
        """Show what its jobs have found. The child process is at the next one meanwhile."""


class Session:
    """Call `poll` often, and `check` now and then. `message` is the last failure, if any."""

    def __init__(self, scene: Any) -> None:
        self.scene = scene
        self.jobs = Jobs(self._idle_job, self._fail)
        self.helpers: list[Helper] = []
        self.restore()

    def restore(self) -> None:
        """Drop all work, and take up what the scene holds."""
        self.jobs.close()
        self._stored = study.stored_text(self.scene)
        self.message, self._cases_changed = "", False
        self.live, self.copies = Live(self.jobs, self._keep), Copies()
        self.presenter, self.study, self.roster = Presenter(self.scene), Study(), Roster()
        try:
            self.study = study.restore_choices(self.scene)
            study.restore_archives(self.scene, self.study)
        except SRDSError as error:
            self.message = str(error)
        self.check()
        if outcome := self.study.outcome:
            self.presenter.resume(outcome, self.shown, self.study.view)

    @property
    def model(self) -> Model | None:
        """The loaded model, or else the last run's, if that run trained it."""
        outcome = self.study.outcome
        trained = outcome.results.model if outcome and outcome.training else None
        return self.study.loaded_model or trained

    @property
    def shown(self) -> CaseResult | None:
        """The result on show, which during live tuning is ahead of the others."""
        name, preview = self.study.view.case, self.live.preview
        if preview and preview.name == name and self.catching_up:
            return preview
        return self.study.outcome.case(name) if self.study.outcome else None

    @property
    def catching_up(self) -> bool:
        outcome = self.study.outcome
        live = self.live.follows(self.settings) or self._refit_under
        return bool(outcome and self.settings != outcome.asked and live)

    @property
    def _refit_under(self) -> Settings | None:
        outcome = None if self._cases_changed else self.study.outcome
        return self.live.refit_under(outcome, self.settings) if outcome else None

    @property
    def stale(self) -> str:
        """Why the results are out of date, if they are."""
        if self.study.outcome is None:
            return ""
        if self._cases_changed:
            return "The cases or the model have changed since these results. Press Apply."
        if self.settings != self.study.outcome.asked and not self.catching_up:
            return "These results are from other settings. Press Apply."
        return ""

    def check(self, *, fully: bool = False) -> None:
        """Look for changes in the scene. Unless `fully`, many cases take several calls."""
        if study.stored_text(self.scene) != self._stored:  # a script has run in the same scene
            self.restore()
        kept = self.study
        training = kept.loaded_model is None
        self.roster = make_roster(
            self.scene, kept.selection, training=training, spheres=kept.spheres
        )
        self._read_options()
        if kept.outcome:
            differ = self.copies.differ(
                self.roster.used, kept.applied, kept.outcome.asked, fully=fully
            )
            if differ is not None:
                self._cases_changed = differ or kept.applied.get("") != run_key(self.scene, kept)

    def poll(self) -> None:
        """Move the work on, and bring the views up to date."""
        self.jobs.poll()
        for helper in self.helpers:
            helper.draw()
        if outcome := self.study.outcome:
            self.presenter.draw(self.roster, self.study, self.shown, bool(self.stale))
            frames = playback.frames_with(self.roster.entries, self.roster.entry(self.view.case))
            playing = playback.playing_frame(frames)
            if playing and playing.name != self.view.case and outcome.case(playing.name):
                self.set_view(case=playing.name)

    def start(self, title: str, job: Job) -> None:
        self.message = ""
        self.jobs.start(title, job)

    def select(self, selection: Selection) -> None:
        self.study.selection, self.message = selection, ""
        self._store()
        self.check()

    def set_options(self, **options: Any) -> None:
        """Change settings. The results follow at once where no new fits are needed."""
        self.study.options, self.message = self.study.options | options, ""
        self._read_options()
        self.live.wake()
        self._reconsider()
        self._store()

    def restore_defaults(self) -> None:
        model = self.study.loaded_model
        self.study.options = {}
        self.set_options(**options_of(model.settings) if model else {})

    @property
    def view(self) -> study.View:
        return self.study.view

    def set_view(self, **changes: Any) -> None:
        self.study.view = replace(self.study.view, **changes)
        self._store()

    def show(self, name: str) -> None:
        """Show a case over its scan, with the slices at its worst point."""
        self.set_view(case=name, cohort=False)
        self.presenter.aim()
        self._reconsider()

    def apply(self) -> None:
        """Fit, train, code and measure. The scene changes only once all of that is done."""
        self.check()
        if self.settings and not self.obstacle:
            job = apply_job(self.scene, self.study, self.roster, self.settings, self.copies)
            self.start("Reading", self._applying(job, self.roster))

    def use_model(self, model: Model | None, text: str | None) -> None:
        """Take a model and its packed text in place of training, or with None train again."""
        self.study.loaded_model = model
        self.live.begin(None)
        study.store_archive(self.scene, study.LOADED_MODEL, text)
        self.check()

    def _applying(self, job: Any, roster: Roster) -> Job:
        packed, self.study.applied = yield from job
        outcome = packed.outcome
        self.study.selection = pinned(self.study.selection, roster, bool(outcome.training))
        self._keep(packed)
        self.live.begin(outcome.asked)
        self.set_view(limit=outcome.colour_limit)
        self.show(next(case for case in outcome.judged.worst_first() if case.surfaces).name)
        self._cases_changed = False
        self.check()

    def _refitting(self, settings: Settings) -> Job:
        """Apply, but for the views: the fits are in neither a saved scene nor an ended process."""
        job = apply_job(self.scene, self.study, self.roster, settings, self.copies)
        packed, applied = yield from job
        self._cases_changed |= applied != self.study.applied
        if not self._cases_changed:
            self._keep(packed)
            self.live.begin(settings)

    def _reconsider(self) -> None:
        if not self._refit_under:  # which serves wherever the slider ends up
            self.jobs.reconsider()

    def _store(self) -> None:
        study.store_choices(self.scene, self.study)
        self._stored = study.stored_text(self.scene)

    def _keep(self, packed: tasks.Packed) -> None:
        self.study.outcome = packed.outcome
        study.store_archive(self.scene, study.MODEL, packed.model)
        study.store_archive(self.scene, study.RESULTS, packed.results)

    def _read_options(self) -> None:
        """Set `settings`, or None if they disagree, and any `obstacle` to Apply."""
        self.settings: Settings | None = None
        try:
            self.settings = Settings(**self.study.options, **dict(self.roster.reading))
            self.obstacle = obstacle(self.scene, self.study, self.roster)
        except SRDSError as error:
            self.obstacle = in_panel_words(str(error))

    def _idle_job(self) -> Job | None:
        outcome, view, job = self.study.outcome, self.view, None
        if settings := self._refit_under:
            return self._refitting(settings)
        following = self.live.follows(self.settings)
        if outcome and self.settings and following:
            job = self.live.tune(outcome, view.case, self.settings)
        job = job or next(filter(None, (helper.next_job() for helper in self.helpers)), None)
        if outcome and not job:
            job = self.presenter.fetch_original(self.roster, outcome, view, self.copies)
        if outcome and not job and following and not self.catching_up:
            job = self.live.plot(outcome, view.case)
        return job

    def _fail(self, message: str, was_idle: bool) -> None:
        self.message = in_panel_words(message)
        if was_idle:  # or it would be tried again for ever
            self.live.begin(None)
