"""The top of a ranking as a plain table, which a notebook styles like its DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from crossfold.credentials import redact
from crossfold.models.candidates import shown_parameters
from crossfold.runs.records import RunSummary
from crossfold.runs.summary import wording
from crossfold.runs.summary.effects import describe_effects
from crossfold.runs.summary.wording import NumberFormat, count, describe_candidate, params_text

if TYPE_CHECKING:
    from crossfold.data.folds.splits import Safeguard

_ROWS_SHOWN = 10
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
"""These classes keep MathJax from reading a label's dollar signs as a formula."""


def run_table(run: RunSummary) -> str:
    form = wording.score_format(run)
    sentences = [f"Run {run.status}, {count(len(run.candidates), 'candidate')}."]
    if run.estimate:
        interval = wording.interval_text(run, " ({} to {})")
        sentences.append(f"Expect {form(run.estimate['value'])}{interval} of the winner.")
    sentences += [wording.describe_selection(run), wording.against_baseline(run)[0]]
    rows = (
        (
            f"{each['rank'] or '-'}{' ≈' if each['tied'] and at else ''}",
            *wording.score_and_remark(each, run.metric, form),
            describe_candidate(each["model"], each["params"]),
        )
        for at, each in enumerate(run.candidates[:_ROWS_SHOWN])
    )
    cautions = cautions_html(run.info.safeguards, run.info.doubts)
    caption = " ".join(filter(None, [*sentences, describe_effects(run)]))
    return cautions + _table(caption, ("rank", run.metric or "score", "std", "candidate"), rows)


def cautions_html(safeguards: Sequence["Safeguard"], doubts: Sequence[str]) -> str:
    return "".join(
        f'<p class="{_NO_FORMULAS}"><b>{label}:</b> {escape(redact(text))}</p>'
        for label, text in wording.cautions(safeguards, doubts)
    )


def search_table(results: Mapping[str, Any], refit: object) -> str:
    """From `cv_results_`, by the metric that chose the winner, or else the first."""
    metrics = [key.removeprefix("rank_test_") for key in results if key.startswith("rank_test_")]
    metric = refit if isinstance(refit, str) and refit in metrics else metrics[0]
    ranks, means, spreads = (results[f"{kind}_test_{metric}"] for kind in ("rank", "mean", "std"))
    form = NumberFormat.of_metric(metric, means[ranks.argmin()])
    rows = (
        (
            ranks[at],
            form(means[at]),
            form(spreads[at]),
            params_text(shown_parameters(results["params"][at])),
        )
        for at in ranks.argsort(kind="stable")[:_ROWS_SHOWN]
    )
    return _table(f"{count(len(ranks), 'candidate')}.", ("rank", metric, "std", "parameters"), rows)


def _table(caption: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (escape(redact(str(cell))) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts) + "</tr>"
        )

    return (
        f'<table class="dataframe {_NO_FORMULAS}">'
        f"<caption>{escape(redact(caption))}</caption>"
        f"<thead>{line('th', headings)}</thead>"
        f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )
