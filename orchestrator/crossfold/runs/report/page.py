"""Puts the report together."""

from base64 import b64encode
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from crossfold.credentials import redact
from crossfold.runs.records import (
    RunSummary,
)
from crossfold.runs.report import scores, strips
from crossfold.runs.report.winner import winner_charts
from crossfold.runs.store.database import Store
from crossfold.runs.store.files import write_text
from crossfold.runs.store.folders import PREDICTIONS, REPORT, STORE, complete_summary, concluding
from crossfold.runs.summary import wording
from crossfold.runs.summary.reading import read_summary

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_MESSAGES = 30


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
    with closing(Store(folder / STORE)) as store:
        stored = {name: store.fact(name) for name in ("folds", "timeline", "data_fingerprint")}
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
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "sort.js"))
    # Until a run is complete, the predictions in its folder may be of another winner.
    data = run.info.data
    has_winner = run.status == "complete"
    return environment.get_template("page.html").render(
        run=run,
        say=wording,
        score=wording.score_text,
        rough=_rough,
        trusted=Markup,
        metric=run.metric or "score",
        other_metrics=run.metrics[1 : 1 + scores.MOST_OTHER_METRICS],
        ties=sum(bool(each["tied"]) for each in run.candidates[1:]),
        rows=scores.ranking_rows(run),
        parameter_charts=scores.parameter_charts(run),
        time_chart=scores.time_chart(run),
        winner_charts=winner_charts(predictions, data["task"]) if has_winner and data else [],
        folds=strips.fold_rows(stored["folds"] or []),
        timeline=strips.timeline_chart(stored["timeline"], run.info.attempt),
        fingerprint=stored["data_fingerprint"],
        most=_MOST_MESSAGES,
        brief=_brief,
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _fit_to_show(value: object) -> object:
    """Applied to all that a template prints: no credentials, and no text without end."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _brief(value, 4000)
    return value


def _rough(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 999.5 else f"{score:#.3g}".removesuffix(".")


def _brief(text: str, most: int) -> str:
    text = redact(text)
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
