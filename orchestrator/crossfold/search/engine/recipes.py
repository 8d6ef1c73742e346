"""Turns candidates into recipes: steps whose keys show what they have in common."""

import copy
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline

from crossfold.models.candidates import Candidate, Model
from crossfold.search.engine.steps import Configured, StepMaker
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Link, Recipe, Step
from crossfold_workers.job import Job
from crossfold_workers.messages import Decline
from crossfold_workers.user_code.content import digest

# Exact classes: a subclass may fit its steps in some other way.
_PIPELINES = (
    ("sklearn.pipeline", "Pipeline"),
    ("imblearn.pipeline", "Pipeline"),
    ("crossfold_workers.wrappers", "ResamplingPipeline"),
)
# Their fits depend on nothing but their parameters, their data and the global generators.
_PURE_LIBRARIES = {"sklearn", "imblearn", "xgboost", "lightgbm"}

_NamedStep = tuple[str, Configured, Mapping[str, str]]


class Planner:
    """Makes the recipes of one job's candidates, sharing what its metrics allow."""

    def __init__(self, job: Job, fingerprint: Fingerprint, share: bool) -> None:
        self._fingerprint = fingerprint
        self._share = share
        self._real_models = job.inspects_models
        self._own_score = any(metric.scorer is None for metric in job.metrics)
        self._routing = job.config["enable_metadata_routing"]
        self._own_score_arguments = any(m.arguments for m in job.metrics if m.scorer is None)
        self._repeats: Counter[str] = Counter()
        self._unshared_keys: dict[Candidate, str] = {}

    def recipes(self, candidates: Iterable[Candidate]) -> list[Recipe]:
        make = StepMaker(self._fingerprint)
        return [self._recipe(candidate, make) for candidate in candidates]

    def whole(self, candidate: Candidate) -> Recipe:
        """The candidate as one ordinary estimator."""
        model = candidate.model
        configured = StepMaker(self._fingerprint)(model.estimator, candidate.params)
        recipe = self._assemble(model, [("", configured, model.arguments)], shortcuts=False)
        return replace(recipe, ranked_trees=self._share)

    def _recipe(self, candidate: Candidate, make: StepMaker) -> Recipe:
        if not self._share:
            return self._unshared(candidate)
        model = candidate.model
        named = self._take_apart(model.estimator, candidate.params, model.arguments, make)
        pipeline = None
        if named is None:
            named = [("", make(model.estimator, candidate.params), model.arguments)]
        elif self._real_models:
            pipeline = copy.copy(model.estimator)
            pipeline.steps = [(n, candidate.params.get(n, step)) for n, step in pipeline.steps]
        return self._assemble(model, named, True, pipeline)

    def _assemble(
        self, model: Model, named: list[_NamedStep], shortcuts: bool, pipeline: Any = None
    ) -> Recipe:
        pairwise = named[0][1].pairwise
        steps = self._chain(named, pairwise, shortcuts)
        return Recipe(steps, pairwise, pipeline, model.threads, tuple(model.resources.items()))

    def _unshared(self, candidate: Candidate) -> Recipe:
        """Even equal candidates get keys of their own."""
        recipe = self.whole(candidate)
        if candidate not in self._unshared_keys:
            self._repeats[recipe.key] += 1
            self._unshared_keys[candidate] = digest(recipe.key, str(self._repeats[recipe.key]))
        return replace(
            recipe, steps=(replace(recipe.steps[0], key=self._unshared_keys[candidate]),)
        )

    def _take_apart(
        self,
        pipeline: Any,
        params: Mapping[str, Any],
        arguments: Mapping[str, str],
        make: StepMaker,
    ) -> list[_NamedStep] | None:
        """The steps, or None for anything but a pipeline that is sure to just run them in order."""
        # Only the pipeline itself knows where routed metadata goes.
        routed = self._routing and (arguments or self._own_score_arguments)
        if routed or not _is_plain_pipeline(pipeline, arguments):
            return None
        steps = dict(pipeline.steps)
        addressed = {name.partition("__")[0] for name in (*params, *arguments)}
        if not addressed <= steps.keys() or not steps.keys().isdisjoint(arguments):
            return None
        named: list[_NamedStep] = []
        chosen = {name: params.get(name, step) for name, step in steps.items()}
        if not _well_formed(pipeline, list(chosen.values())):
            return None
        for name, step in chosen.items():
            own_params, own_arguments = _below(name, params), _below(name, arguments)
            if _skipped(step):
                if own_params:
                    return None
            elif not self._real_models and (
                inner := self._take_apart(step, own_params, own_arguments, make)
            ):
                # To the steps after it, a pipeline is a transformer: it cannot resample.
                if name != pipeline.steps[-1][0] and not all(_transforms(c) for _, c, _ in inner):
                    return None
                named += inner
            else:
                named.append((name, make(step, own_params), own_arguments))
        return named

    def _chain(self, named: list[_NamedStep], pairwise: bool, shortcuts: bool) -> tuple[Step, ...]:
        steps, before = [], str(pairwise)
        for position, (name, configured, arguments) in enumerate(named, 1):
            last = position == len(named)
            formula = default_formula(configured.estimator) if last else None
            place = digest(before, repr((last, arguments, self._real_models and name)))
            links: list[Link] = []
            declines: list[Decline] = []
            if shortcuts and not pairwise and _suits(configured, last):
                declines += configured.declines
                for link in configured.links:
                    if reason := self._obstacle(link, arguments, last and not formula):
                        declines.append(Decline(link.shortcut.name, reason))
                    else:
                        links.append(link)
            before = digest(place, configured.key)
            library = type(configured.estimator).__module__.partition(".")[0]
            pure = shortcuts and library in _PURE_LIBRARIES and not self._real_models
            step = Step(
                key=before,
                name=name,
                estimator=configured.estimator,
                origin=configured.origin,
                arguments=arguments,
                links=tuple(_placed(link, place) for link in links),
                declines=tuple(declines),
                size=configured.size,
                default_formula=formula,
                own_key=digest(configured.key, repr(arguments)) if pure else None,
            )
            steps.append(step)
        return tuple(steps)

    def _obstacle(self, link: Link, arguments: Iterable[str], unknown_score: bool) -> str | None:
        """Why this search cannot use a shortcut that accepts the estimator."""
        can_score = not unknown_score or getattr(link.shortcut, "keeps_score", False)
        if self._real_models or (self._own_score and not can_score):
            return "the scorer may read more of the model than its predictions"
        if unproved := sorted(set(arguments).difference(getattr(link.shortcut, "fit_params", ()))):
            return f"fit is given {', '.join(unproved)}"
        return None


def _placed(link: Link, place: str) -> Link:
    return Link(link.shortcut, digest(place, link.key), digest(place, link.core))


def _is_plain_pipeline(estimator: Any, arguments: Iterable[str]) -> bool:
    known = (getattr(sys.modules.get(module), name, None) for module, name in _PIPELINES)
    if type(estimator) not in known or estimator.verbose or hasattr(estimator, "_skl_callbacks"):
        return False
    # From scikit-learn 1.10 on, a pipeline transforms the argument `X_val` unless told otherwise.
    transformed, usual = estimator.transform_input, type(estimator)([]).transform_input
    passed = {name.rpartition("__")[2] for name in arguments}
    return transformed in (None, usual) and passed.isdisjoint(transformed or ())


def _well_formed(pipeline: Any, steps: list[Any]) -> bool:
    resamples = not type(pipeline).__module__.startswith("sklearn.")

    nests = not type(pipeline).__module__.startswith("imblearn.")

    def passes_rows_on(step: Any) -> bool:
        if isinstance(step, Pipeline) and not nests:
            return False
        if hasattr(step, "fit_resample"):
            return resamples and not hasattr(step, "transform")
        return _skipped(step) or hasattr(step, "transform")

    return (
        len(steps) == len(pipeline.steps) > 0
        and not any(isinstance(step, type) for step in steps)
        and hasattr(steps[-1], "fit")
        and all(map(passes_rows_on, steps[:-1]))
    )


def _transforms(step: Configured) -> bool:
    return hasattr(step.estimator, "transform") and not hasattr(step.estimator, "fit_resample")


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _below(step: str, named: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{step}__"
    return {k.removeprefix(prefix): v for k, v in named.items() if k.startswith(prefix)}


def _suits(configured: Configured, last: bool) -> bool:
    """A shortcut gives either predictors or transformed data, whichever its class is for."""
    # Asked of the class, since an unfitted stack may hide the method.
    return last == hasattr(type(configured.estimator), "predict")


def default_formula(estimator: Any) -> str | None:
    score = getattr(type(estimator), "score", None)
    # This override only adds a way to score the training rows.
    if score is ClassifierMixin.score or getattr(score, "__module__", "").startswith(
        "sklearn.neighbors._classification"
    ):
        return "accuracy"
    return "r2" if score is RegressorMixin.score else None
