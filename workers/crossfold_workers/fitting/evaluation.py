"""Runs a batch: walks its recipes as a tree, so that what they have in common is fitted once."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from sklearn import config_context

from crossfold_workers import spare_cores
from crossfold_workers.copies import BufferPool, PrivateCopies
from crossfold_workers.fitting import equal_data
from crossfold_workers.fitting.batch import Batch, Family, Recipe, Step
from crossfold_workers.fitting.outcomes import OutcomeMaker
from crossfold_workers.fitting.plain import fit_model, fit_transformer, transform
from crossfold_workers.fitting.recording import FitRecorder, Pause, TaskProgress
from crossfold_workers.fitting.sharing import Sharing, Unshareable
from crossfold_workers.fitting.stages import FoldData, Stage
from crossfold_workers.job import Job
from crossfold_workers.messages import Ended, Failure, Message, Notice, Outcome
from crossfold_workers.notices import recording
from crossfold_workers.pipelines import is_resampler
from crossfold_workers.scoring.scorers import Scoring
from crossfold_workers.shortcuts.cache import KEPT_BYTES, Cache
from crossfold_workers.shortcuts.protocol import Split, Transformed

SHARED_STEPS = "pipeline steps"


class Workspace:
    """What a process keeps from one batch of a job to the next."""

    def __init__(self, job: Job, cache_bytes: int = KEPT_BYTES) -> None:
        self.job = job
        self.cache = Cache(cache_bytes)
        self.outcomes = Cache(equal_data.KEPT_BYTES)
        self.pool = BufferPool()
        self.threads = 1
        self._fold: FoldData | None = None

    def fold(self, index: int, pairwise: bool) -> FoldData:
        if not self._fold or (self._fold.index, self._fold.pairwise) != (index, pairwise):
            self._fold = None  # Never two folds in memory at once.
            self._fold = FoldData(self.job, index, pairwise)
        return self._fold

    def evaluate(
        self,
        batch: Batch,
        report: Callable[[Message], None],
        inherited: Mapping[str, Stage],
        must_stop: Callable[[], bool] = bool,
    ) -> tuple[Ended, Any]:
        """Report each pair's outcome. Also gives the model, or the stages that the rest need."""
        task = TaskProgress(report, batch.seconds, must_stop)
        with (
            config_context(**self.job.config),
            recording(self.job.warning_filters) as notices,
            suppress(Pause),
        ):
            for family in _rejoined(batch.families, inherited):
                task.may_pause()
                walk = _FamilyWalk(self, batch, family, task, notices)
                walk.run(inherited)
        result = walk.model if batch.keep_model else walk.stages_to_pass_on()
        fold, opened = walk.recorder.fold, frozenset(walk.recorder.opened)
        return Ended(task.savings, fold, opened, result is not None, task.declines.counts()), result


def _rejoined(families: Sequence[Family], inherited: Mapping[str, Stage]) -> list[Family]:
    """Pieces of a divided family that meet in one task can share their fits again."""
    groups: dict[Hashable, list[Family]] = defaultdict(list)
    for family in families:
        first = family.recipes[0]
        stage = _latest_stage(first, inherited)
        groups[family.fold, first.steps[stage.depth if stage else 0].path[0]].append(family)
    return [
        Family(group[0].fold, tuple(recipe for family in group for recipe in family.recipes))
        for group in groups.values()
    ]


def _latest_stage(recipe: Recipe, stages: Mapping[str, Stage]) -> Stage | None:
    return next((stages[step.key] for step in reversed(recipe.steps) if step.key in stages), None)


class _FamilyWalk:
    """Fits the recipes of one family, depth first, and finishes each pair as it is reached."""

    def __init__(
        self,
        workspace: Workspace,
        batch: Batch,
        family: Family,
        task: TaskProgress,
        take_notices: Callable[[], tuple[Notice, ...]],
    ) -> None:
        self._workspace, self._batch, self._family = workspace, batch, family
        self._outcomes = OutcomeMaker(workspace.job, family.fold, take_notices)
        self.recorder = FitRecorder(task, family.fold, workspace.job.seed)
        self._equal = equal_data.EqualData(workspace.outcomes, family.fold, self.recorder)
        self._waiting = {recipe.key: recipe for recipe in family.recipes}
        self._stages: list[Stage] = []
        """Those that some waiting recipe has yet to go on from, the latest last."""
        self.model: Any = None
        """The last that was fitted, if the batch asks for it."""

    def run(self, inherited: Mapping[str, Stage]) -> None:
        first, *others = recipes = self._family.recipes
        one_fit = not others and not first.steps[0].links
        self._stages.append(_latest_stage(first, inherited) or self._fold.first_stage(one_fit))
        self.recorder.restart_clock()
        self._descend(recipes)

    def stages_to_pass_on(self) -> dict[str, Stage] | None:
        """The latest stage of each pair left waiting, unless none is new."""
        held = {stage.key: stage for stage in self._stages}
        latest = (_latest_stage(recipe, held) for recipe in self._waiting.values())
        needed = {stage.key: stage for stage in latest if stage}
        return needed if needed.keys() & self.recorder.opened else None

    @property
    def _fold(self) -> FoldData:
        return self._workspace.fold(self._family.fold, self._family.recipes[0].pairwise)

    def _descend(self, recipes: Sequence[Recipe]) -> None:
        """Finish these recipes, starting from the latest stage."""
        while self._fit_next_steps(recipes):
            pass
        self._stages.pop()

    def _fit_next_steps(self, recipes: Sequence[Recipe]) -> bool:
        """True if all have the same one, whose stage has then replaced this one to save memory."""
        stage, steps, recorder = self._stages[-1], {}, self.recorder
        self._equal.enter(stage)
        for recipe in (recipe for recipe in recipes if recipe.key in self._waiting):
            if known := self._equal.find(stage, recipe):
                self._finish(known)
                continue
            step = recipe.steps[stage.depth]
            steps[step.key] = step
            recorder.users[step.key].append(recipe)
        split_for = partial(self._split, stage) if self._batch.shortcuts and stage.intact else None
        sharing = Sharing(partial(self._fit, stage), split_for, recorder, self._workspace.pool)
        for step, product in sharing.products(list(steps.values())):
            recorder.task.has_fitted = True
            goes_on = self._follow(stage, step, product, sharing)
            del product  # It may be large, and the next is about to be fitted.
            recorder.restart_clock()
            if goes_on and len(steps) == 1:
                del self._stages[-2]
                return True
            if goes_on:
                self._descend(recorder.users[step.key])
        return False

    def _follow(self, stage: Stage, step: Step, product: Any, sharing: Sharing) -> bool:
        """Finish the step's pairs, or else add its stage and return True."""
        users, task = self.recorder.users[step.key], self.recorder.task
        stage = replace(
            stage,
            seconds=stage.seconds + self.recorder.take_share(step),
            seconds_alone=stage.seconds_alone + sharing.seconds_alone[step.key],
            notices=stage.notices + self._outcomes.take_notices(),
        )
        for decline in step.declines:
            task.declines.add(decline, 1)
        if isinstance(product, Failure):
            for recipe in users:
                self._finish(self._outcomes.failed(stage, recipe, product))
        elif isinstance(product, Unshareable):
            for recipe in users:
                self._finish(self._evaluate_alone(recipe, stage.seconds))
        elif step.key == users[0].key:
            queries = map(sharing.copies.of, stage.queries)
            outcome = self._score(stage, users[0], product, queries, self._fold.scorings)
            self._equal.keep(users[0], outcome)
            self._finish(outcome)
        else:
            if isinstance(product, Transformed):
                product = Stage(step.key, product.train, stage.y, tuple(product.queries))
            self.recorder.opened.add(step.key)
            task.count_saving(SHARED_STEPS, len(users), 1)
            costs = {"seconds": stage.seconds, "seconds_alone": stage.seconds_alone}
            following = replace(product, depth=stage.depth + 1, notices=stage.notices, **costs)
            if self._batch.shortcuts and len(users) > 1 and users[0].steps[-1].own_key:
                following = replace(following, content=equal_data.content_of(following))
            self._stages.append(following)
            return True
        return False

    def _fit(self, stage: Stage, step: Step) -> Any:
        workspace, copies = self._workspace, PrivateCopies(self._workspace.pool)
        own, params = stage.private(copies), self._fit_params(step)
        if step.key == (recipe := self.recorder.users[step.key][0]).key:
            # A plain forest cannot give cores back, so only the refit, which is last, borrows any.
            is_refit = not len(workspace.job.folds[self._family.fold].test)
            cores = spare_cores.available() if is_refit else workspace.threads
            product = fit_model(step, own, params, cores, recipe.ranked_trees)
        else:
            product = fit_transformer(step, own, params, keep=workspace.job.inspects_models)
        # A training score is taken on the rows as the fit of the whole pipeline has left them.
        return Unshareable() if workspace.job.train_scores and copies.changed() else product

    def _fit_params(self, step: Step) -> dict[str, Any]:
        return PrivateCopies().of_params(self._fold.fit_params(step.arguments))

    def _split(self, stage: Stage, step: Step) -> Split:
        return Split(
            key=stage.identity,
            X=stage.X,
            y=stage.y,
            fit_params=self._fold.fit_params(step.arguments),
            queries=stage.queries,
            whole=None if stage.depth else self._fold.whole,
            cache=self._workspace.cache,
            fit=lambda positions: iter(()),
        )

    def _evaluate_alone(self, recipe: Recipe, spent: float) -> Outcome:
        """Fit all steps on one copy of the fold, and only then transform the rows to score."""
        start, copies, (*earlier, last) = perf_counter(), PrivateCopies(), recipe.steps
        stage = first = self._fold.first_stage().private(copies)
        try:
            for depth, step in enumerate(earlier, 1):
                self.recorder.begin(step.key)
                stage = fit_transformer(step, stage, self._fit_params(step), keep=True)
                stage = replace(stage, depth=depth)
            self.recorder.begin(last.key)
            model = fit_model(last, stage, self._fit_params(last), self._workspace.threads)
        except (Exception, SystemExit) as error:
            model = Failure.of(error)
        seconds, notices = perf_counter() - start, self._outcomes.take_notices()
        stage = replace(stage, seconds=spent + seconds, seconds_alone=seconds, notices=notices)
        if isinstance(model, Failure):
            return self._outcomes.failed(stage, recipe, model)
        queries = list(map(copies.of, first.queries))
        for _, fitted in () if self._workspace.job.inspects_models else stage.fitted:
            if not is_resampler(fitted):
                queries = [transform(fitted, query) for query in queries]
        test, train = self._fold.scorings
        return self._score(stage, recipe, model, queries, (test, train.against(first.y)))

    def _score(
        self,
        stage: Stage,
        recipe: Recipe,
        model: Any,
        queries: Iterable[Any],
        scorings: Sequence[Scoring],
    ) -> Outcome:
        if recipe.pipeline is not None:
            fitted = dict((*stage.fitted, (recipe.steps[-1].name, model)))
            model = copy.copy(recipe.pipeline)
            model.steps = [(name, fitted.get(name, step)) for name, step in model.steps]
        if self._batch.keep_model:
            self.model = model
        return self._outcomes.scored(stage, recipe, model, queries, scorings)

    def _finish(self, outcome: Outcome) -> None:
        del self._waiting[outcome.candidate]
        self.recorder.task.finish(outcome)
