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

from crossfold_workers.copies import PrivateCopies
from crossfold_workers.fitting.batch import Batch, Family, Link, Recipe, Step
from crossfold_workers.fitting.declines import Declines, decline_of
from crossfold_workers.fitting.plain import fit_model, fit_transformer, transform
from crossfold_workers.fitting.sharing import Sharing, Unshareable
from crossfold_workers.fitting.stages import FoldData, Stage
from crossfold_workers.job import Job
from crossfold_workers.messages import Began, Ended, Failure, Notice, Outcome, Report, Status
from crossfold_workers.notices import recording
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.scorers import Scoring
from crossfold_workers.seeding import seed_generators
from crossfold_workers.shortcuts.cache import KEPT_BYTES, Cache
from crossfold_workers.shortcuts.protocol import Split, Transformed

SHARED_STEPS = "pipeline steps"


class Workspace:
    """What a process keeps from one batch of a job to the next."""

    def __init__(self, job: Job, cache_bytes: int = KEPT_BYTES) -> None:
        self.job = job
        self.cache = Cache(cache_bytes)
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
        report: Callable[[Report], None],
        inherited: Mapping[str, Stage],
        must_stop: Callable[[], bool] = bool,
    ) -> tuple[Ended, Any]:
        """Report each pair's outcome. Also gives the model, or the stages that the rest need."""
        with config_context(**self.job.config), recording(self.job.warning_filters) as notices:
            walk = _Walk(self, batch, report, notices, must_stop)
            with suppress(_Pause):
                for family in _rejoined(batch.families, inherited):
                    walk.run(family, inherited)
            return walk.end()


def _rejoined(families: Sequence[Family], inherited: Mapping[str, Stage]) -> list[Family]:
    """Parts of a divided family that meet in one task can share their fits again."""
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


class _Pause(BaseException):
    pass


class _Walk:
    def __init__(
        self,
        workspace: Workspace,
        batch: Batch,
        report: Callable[[Report], None],
        take_notices: Callable[[], tuple[Notice, ...]],
        must_stop: Callable[[], bool],
    ) -> None:
        self._model: Any = None
        self._workspace, self._job, self._batch = workspace, workspace.job, batch
        self._report, self._take_notices, self._must_stop = report, take_notices, must_stop
        self._real_models = any(metric.inspects_model for metric in self._job.metrics)
        self._deadline = perf_counter() + batch.seconds
        self._progressed = False
        self._savings: dict[str, tuple[int, int]] = {}
        self._declines = Declines()
        self._charges: dict[str, float] = defaultdict(float)
        self._members: dict[str, list[Recipe]] = defaultdict(list)
        self._opened: set[str] = set()
        self._in_hand: list[Stage] = []
        self._waiting: dict[str, Recipe] = {}

    def run(self, family: Family, inherited: Mapping[str, Stage]) -> None:
        self._waiting = {}
        self.may_pause()
        self._waiting = {recipe.key: recipe for recipe in family.recipes}
        self._opened.clear()
        self._members.clear()
        self._index = family.fold
        first = family.recipes[0]
        self._pairwise = first.pairwise
        root = self._fold.root
        self._lap = perf_counter()
        self._in_hand.append(_latest_stage(first, inherited) or root)
        self._descend(family.recipes)

    @property
    def _fold(self) -> FoldData:
        return self._workspace.fold(self._index, self._pairwise)

    def end(self) -> tuple[Ended, Any]:
        result = self._model if self._batch.keep_model else self._stages_to_pass_on()
        opened = frozenset(self._opened)
        declines = self._declines.counts()
        return Ended(self._savings, self._index, opened, result is not None, declines), result

    def _stages_to_pass_on(self) -> dict[str, Stage] | None:
        """The latest stage of each pair left waiting, unless none is new."""
        in_hand = {stage.key: stage for stage in self._in_hand}
        latest = (_latest_stage(recipe, in_hand) for recipe in self._waiting.values())
        needed = {stage.key: stage for stage in latest if stage}
        return needed if needed.keys() & self._opened else None

    def _descend(self, recipes: Sequence[Recipe]) -> None:
        """Finish these recipes, starting from the last stage in hand."""
        while self._fit_next_steps(recipes):
            pass
        self._in_hand.pop()

    def _fit_next_steps(self, recipes: Sequence[Recipe]) -> bool:
        """True if all have the same one, whose stage has then replaced this one to save memory."""
        stage, steps = self._in_hand[-1], {}
        for recipe in recipes:
            step = recipe.steps[stage.depth]
            steps[step.key] = step
            self._members[step.key].append(recipe)
        use_shortcuts = self._batch.shortcuts and stage.intact
        sharing = Sharing(
            partial(self._fit, stage), partial(self._split, stage) if use_shortcuts else None, self
        )
        for step, product in sharing.products(list(steps.values())):
            self._progressed = True
            goes_on = self._follow(stage, step, product, sharing)
            del product  # It may be large, and the next is about to be fitted.
            self._lap = perf_counter()
            if goes_on and len(steps) == 1:
                del self._in_hand[-2]
                return True
            if goes_on:
                self._descend(self._members[step.key])
        return False

    def _follow(self, stage: Stage, step: Step, product: Any, sharing: Sharing) -> bool:
        """Finish the step's pairs, or else put its stage in hand and return True."""
        members = self._members[step.key]
        stage = replace(
            stage,
            seconds=stage.seconds + self._charges.pop(step.key, 0.0) / len(members),
            seconds_alone=stage.seconds_alone + sharing.seconds_alone[step.key],
            notices=stage.notices + self._take_notices(),
        )
        for decline in step.declines:
            self._declines.add(decline, 1)
        if isinstance(product, Failure):
            for recipe in members:
                self._finish(self._outcome(stage, recipe, "error", failures=(product,)))
        elif isinstance(product, Unshareable):
            for recipe in members:
                self._finish(self._evaluate_alone(recipe, stage.seconds))
        elif step.key == members[0].key:
            queries = map(sharing.copies.of, stage.queries)
            self._finish(self._score(stage, members[0], product, queries, self._fold.scorings))
        else:
            if isinstance(product, Transformed):
                product = Stage(step.key, product.train, stage.y, tuple(product.queries))
            self._opened.add(step.key)
            self._count(SHARED_STEPS, len(members), 1)
            costs = {"seconds": stage.seconds, "seconds_alone": stage.seconds_alone}
            following = replace(product, depth=stage.depth + 1, notices=stage.notices, **costs)
            self._in_hand.append(following)
            return True
        return False

    def _fit(self, stage: Stage, step: Step) -> Any:
        copies = PrivateCopies()
        own, params = stage.private(copies), self._fit_params(step)
        if step.key == (recipe := self._members[step.key][0]).key:
            product = fit_model(step, own, params, self._workspace.threads, recipe.ranked_trees)
        else:
            product = fit_transformer(step, own, params, keep=self._real_models)
        # A training score is taken on the rows as the fit of the whole pipeline has left them.
        return Unshareable() if self._job.train_scores and copies.changed() else product

    def _fit_params(self, step: Step) -> dict[str, Any]:
        return PrivateCopies().of_params(self._fold.fit_params(step.arguments))

    def _evaluate_alone(self, recipe: Recipe, spent: float) -> Outcome:
        """Fit all steps on one copy of the fold, and only then transform the rows to score."""
        start, copies, (*earlier, last) = perf_counter(), PrivateCopies(), recipe.steps
        stage = root = self._fold.root.private(copies)
        try:
            for depth, step in enumerate(earlier, 1):
                self.begin(step.key)
                stage = fit_transformer(step, stage, self._fit_params(step), keep=True)
                stage = replace(stage, depth=depth)
            self.begin(last.key)
            model = fit_model(last, stage, self._fit_params(last), self._workspace.threads)
        except (Exception, SystemExit) as error:
            model = Failure.of(error)
        seconds, notices = perf_counter() - start, self._take_notices()
        stage = replace(stage, seconds=spent + seconds, seconds_alone=seconds, notices=notices)
        if isinstance(model, Failure):
            return self._outcome(stage, recipe, "error", failures=(model,))
        queries = list(map(copies.of, root.queries))
        for _, fitted in () if self._real_models else stage.fitted:
            if not hasattr(fitted, "fit_resample"):
                queries = [transform(fitted, query) for query in queries]
        test, train = self._fold.scorings
        return self._score(stage, recipe, model, queries, (test, train.against(root.y)))

    def _outcome(self, stage: Stage, recipe: Recipe, status: Status, **fields: Any) -> Outcome:
        return Outcome(
            recipe.key,
            self._index,
            status,
            fit_time=stage.seconds_alone,
            fit_share=stage.seconds,
            notices=stage.notices + self._take_notices(),
            **fields,
        )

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

    def _score(
        self,
        stage: Stage,
        recipe: Recipe,
        model: Any,
        queries: Iterable[Any],
        scorings: Sequence[Scoring],
    ) -> Outcome:
        start = perf_counter()
        last = recipe.steps[-1]
        if recipe.pipeline is not None:
            fitted = dict((*stage.fitted, (last.name, model)))
            model = copy.copy(recipe.pipeline)
            model.steps = [(name, fitted.get(name, step)) for name, step in model.steps]
        if self._batch.keep_model:
            self._model = model
        if not len(self._job.folds[self._index].test):
            return self._outcome(stage, recipe, "ok")
        scores: list[dict[str, float]] = []
        failures, predictions, score_time = [], None, 0.0
        for scoring, X in zip(scorings, queries, strict=True):
            remembering = Predictor(model, template=last.estimator)
            side, side_failures = scoring(remembering, X, last.default_formula)
            if not scores:
                score_time = perf_counter() - start
                predictions = self._keep(remembering, X, side_failures)
            scores.append(side)
            failures += side_failures
        return self._outcome(
            stage,
            recipe,
            "ok",
            scores=scores[0],
            train_scores=scores[1] if self._job.train_scores else None,
            score_time=score_time,
            failures=tuple(failures),
            predictions=predictions,
        )

    def _keep(self, model: Predictor, X: Any, failures: list[Failure]) -> Any:
        if self._job.keep is None:
            return None
        failure = X
        if not isinstance(X, Failure):
            try:
                return self._job.keep(model, X)
            except Exception as error:
                failure = Failure.of(error)
        if not failures:
            failures.append(replace(failure, metric="predictions"))
        return None

    def _finish(self, outcome: Outcome) -> None:
        del self._waiting[outcome.candidate]
        self._declines.observe(outcome)
        self._report(outcome)

    def _count(self, kind: str, pairs: int, fits: int) -> None:
        before = self._savings.get(kind, (0, 0))
        self._savings[kind] = (before[0] + pairs, before[1] + fits)

    # The `Observer` of `Sharing`.

    def may_pause(self) -> None:
        if self._progressed and (perf_counter() > self._deadline or self._must_stop()):
            raise _Pause

    def begin(self, node: str) -> None:
        self._opened.add(node)
        self._report(Began(self._index, node))
        if self._job.seed is not None:
            seed_generators(self._job.seed, self._index, node)

    def charge(self, steps: Sequence[Step]) -> float:
        before, self._lap = self._lap, perf_counter()
        per_size = (self._lap - before) / sum(step.size for step in steps)
        for step in steps:
            self._charges[step.key] += per_size * step.size
        return self._lap - before

    def served(self, step: Step, link: Link, new_fit: bool) -> None:
        self._count(link.shortcut.name, 1, new_fit)

    def declined(self, steps: Sequence[Step], link: Link, error: Exception) -> None:
        pairs = [(recipe.key, self._index) for step in steps for recipe in self._members[step.key]]
        self._declines.add(decline_of(link.shortcut.name, error), len(steps), pairs)
