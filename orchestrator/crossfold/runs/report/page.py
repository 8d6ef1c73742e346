"""Puts the report together, with its pictures of the folds and of the workers' time."""

import shlex
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from crossfold.credentials import redact
from crossfold.runs.records import RunSummary
from crossfold.runs.report import scores
from crossfold.runs.report.charts import SIDE, Axis, Chart, Layer, Plane
from crossfold.runs.report.winner import winner_charts
from crossfold.runs.store.database import Database
from crossfold.runs.store.files import write_text
from crossfold.runs.store.folders import PREDICTIONS, REPORT, STORE, complete_summary, concluding
from crossfold.runs.summary import wording
from crossfold.runs.summary.effects import describe_effects
from crossfold.runs.summary.reading import read_summary

if TYPE_CHECKING:
    from crossfold.data.folds.overview import FoldOverview, SideOverview
    from crossfold.search.engine.timeline import TimelineRecord

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_MESSAGES = 30
_MOST_CLASSES = 6


def current_report(folder: Path) -> Path:
    """Write the report of a run as it stands. A complete run keeps the one that it has."""

    def is_final() -> bool:
        return (folder / REPORT).exists() and complete_summary(folder) is not None

    if not is_final():
        with concluding(folder):
            if not is_final():
                write_report(folder, read_summary(folder))
    return folder / REPORT


def write_report(folder: Path, run: RunSummary) -> Path:
    with closing(Database(folder / STORE)) as database:
        stored = {name: database.fact(name) for name in ("folds", "timeline", "data_fingerprint")}
    write_text(folder / REPORT, _render(run, folder / PREDICTIONS, stored))
    return folder / REPORT


def _render(run: RunSummary, predictions: Path, stored: dict[str, Any]) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_fit_to_show,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template is rendered once, so compiling is most of the time.
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    data, charts = run.info.data, scores.ScoreCharts(run)
    score_charts = [*charts.against_parameters(), *filter(None, [charts.against_time()])]
    # Until a run is complete, the predictions in its folder may be of another winner.
    errors = winner_charts(predictions, data["task"]) if run.status == "complete" and data else []
    layers = (each for c in (*score_charts, *errors) if isinstance(c, Chart) for each in c.layers)
    names = dict.fromkeys(name for layer in layers for name in layer.names)
    numbers = {name: str(number) for number, name in enumerate(names)}
    return environment.get_template("page.html").render(
        run=run,
        say=wording,
        score=wording.score_format(run),
        trusted=Markup,
        metric=run.metric or "score",
        other_metrics={
            name: wording.score_format(run, name)
            for name in run.metrics[1 : 1 + scores.MOST_OTHER_METRICS]
        },
        ties=sum(bool(each["tied"]) for each in run.candidates[1:]),
        rows=scores.ranking_rows(run),
        effects=describe_effects(run),
        charts=charts,
        score_charts=score_charts,
        winner_charts=errors,
        dot_names=names,
        numbers_of=lambda layer: Markup(" ".join(map(numbers.__getitem__, layer.names))),
        folds=_fold_pictures(stored["folds"] or []),
        timeline=_timeline_chart(stored["timeline"], run.info.attempt),
        fingerprint=stored["data_fingerprint"],
        most=_MOST_MESSAGES,
        brief=_brief,
        quoted=shlex.quote,
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


class _FoldPicture(NamedTuple):
    """A fold, with its strip as stretches, and each side's shares of the same few classes."""

    overview: "FoldOverview"
    stretches: list[tuple[str, int]]
    shares: dict[str, list[tuple[str, float]]]


def _fold_pictures(folds: Sequence["FoldOverview"]) -> list[_FoldPicture]:
    overall = folds[0]["train"].get("classes", {}) if folds else {}
    commonest = set(sorted(overall, key=overall.__getitem__, reverse=True)[:_MOST_CLASSES])
    labels = [label for label in overall if label in commonest]

    def shares(side: "SideOverview") -> list[tuple[str, float]]:
        named = [(label, side["classes"][label]) for label in labels]
        rest = ("others", 1 - sum(share for _, share in named))
        return named + [rest] * (len(labels) < len(overall))

    return [
        _FoldPicture(
            fold,
            [(role, len(list(cells))) for role, cells in groupby(fold["strip"])],
            {"train": shares(fold["train"]), "test": shares(fold["test"])},
        )
        for fold in folds
    ]


def _timeline_chart(timeline: "TimelineRecord | None", attempt: int) -> Chart | None:
    if not timeline:
        return None
    lanes, slots = timeline["lanes"], timeline["slots"]
    x = Axis("seconds", 0, max(lane[-1][1] for lane in lanes) or 1)
    height, paths = SIDE / len(lanes), {"task": "", "task light": ""}
    for at, lane in enumerate(lanes):
        for start, end, busy in lane:
            left, right = SIDE * x.share([start, end])
            width = max(right - left - 1, 1)
            box = f"M{left:.1f} {(at + 0.15) * height:.0f}h{width:.1f}v{0.7 * height:.0f}"
            paths["task" if 2 * busy >= end - start else "task light"] += f"{box}h-{width:.1f}z"
    caption = "A row for each worker slot"
    caption += f" ({len(lanes)} of {slots:,} are drawn)" * (slots > len(lanes))
    caption += (
        ", and a bar for each task or stretch of short tasks, from its start to its last report."
    )
    if timeline["attempt"] != attempt:
        caption += " This is from an earlier start of the run."
    layers = [Layer(style, path) for style, path in paths.items()]
    return Chart("Timeline", Plane(x, Axis.of_categories("", [""] * len(lanes))), layers, caption)


def _fit_to_show(value: object) -> object:
    """Applied to all that a template prints: no credentials, and no text without end."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _brief(value, 4000)
    return value


def _brief(text: str, most: int) -> str:
    text = redact(text)
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
