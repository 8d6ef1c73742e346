"""The top of a ranking as a plain table, which a notebook styles like its DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from crossfold.credentials import redact
from crossfold.models.candidates import shown_parameters
from crossfold.runs.records import (
    RunSummary,
)
from crossfold.runs.summary.wording import count, describe_candidate, params_text, score_text

_ROWS_SHOWN = 10


def run_table(run: RunSummary) -> str:
    caption = f"Run {run.status}, {count(len(run.candidates), 'candidate')}."
    if estimate := run.estimate:
        value, low, high = map(score_text, (estimate["value"], estimate["low"], estimate["high"]))
        caption += f" Expect {value} ({low} to {high}) of the winner."
    rows = (
        (
            f"{each['rank'] or '-'}{' ≈' if each['tied'] and at else ''}",
            score_text(each["mean"]) if each["rank"] else each["status"],
            score_text(each["std"]),
            describe_candidate(each["model"], each["params"]),
        )
        for at, each in enumerate(run.candidates[:_ROWS_SHOWN])
    )
    return _table(caption, ("rank", run.metric or "score", "std", "candidate"), rows)


def search_table(results: Mapping[str, Any], refit: object) -> str:
    """From `cv_results_`, by the metric that chose the winner, or else the first."""
    metrics = [key.removeprefix("rank_test_") for key in results if key.startswith("rank_test_")]
    metric = refit if isinstance(refit, str) and refit in metrics else metrics[0]
    ranks, means, spreads = (results[f"{kind}_test_{metric}"] for kind in ("rank", "mean", "std"))
    rows = (
        (
            ranks[at],
            score_text(means[at]),
            score_text(spreads[at]),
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

    # These classes keep MathJax from reading a label's dollar signs as a formula.
    return (
        f'<table class="dataframe tex2jax_ignore mathjax_ignore">'
        f"<caption>{escape(caption)}</caption>"
        f"<thead>{line('th', headings)}</thead>"
        f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )
