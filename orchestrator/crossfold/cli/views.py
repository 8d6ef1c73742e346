"""Summaries, plans, folds and histories as people read them."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from crossfold.cli.terminal import printable
from crossfold.runs.records import (
    Best,
    FoldsSummary,
    History,
    HistoryEntry,
    PlanSummary,
    RunSummary,
    Saving,
)
from crossfold.runs.store.folders import REPORT
from crossfold.runs.summary import wording
from crossfold.runs.summary.wording import (
    count,
    describe_candidate,
    describe_data,
    score_text,
)

if TYPE_CHECKING:
    from crossfold.data.folds.overview import SideOverview

_CANDIDATES_SHOWN = 5
_MESSAGES_SHOWN = 6
_FOLDS_SHOWN = 20
_CLASSES_SHOWN = 6
_STRIP = {"train": "-", "test": "#", "unused": " "}
_HISTORY_HEADER = ("", "started", "run", "status", "rows", "score (change), winner")
_LABEL_WIDTH = 12
_WIDEST_COLUMN = 28
_NARROWEST_TEXT = 28
"""With less room beside its lead, text goes on a line of its own."""
_OWN_LINE_INDENT = 6


@dataclass(frozen=True)
class Line:
    """A line for a terminal, wrapped with a hanging indent."""

    text: str = ""
    style: str = ""
    lead: str = ""
    """What stands before the text, and sets its indent."""
    lead_style: str = ""
    wraps: bool = True
    """Paths and commands do not, so that they can be copied."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        lead, text = printable(self.lead), Text(printable(self.text), self.style)
        parts = text.split(allow_blank=True)
        # A file keeps each message on one line, to be searched for.
        if self.wraps and console.is_terminal:
            if options.max_width - cell_len(lead) < _NARROWEST_TEXT and lead.strip():
                yield Text(lead.rstrip(), self.lead_style)
                lead = " " * _OWN_LINE_INDENT
            parts = text.wrap(console, max(options.max_width - cell_len(lead), 1))
        for at, part in enumerate(parts):
            line = Text.assemble(" " * cell_len(lead) if at else (lead, self.lead_style), part)
            line.rstrip()
            yield line


def fact(label: str, text: str, style: str = "bold", wraps: bool = True) -> Line:
    return Line(text, lead=f"{label:<{_LABEL_WIDTH - 1}} ", lead_style=style, wraps=wraps)


def table(rows: Sequence[Sequence[str]], styles: Iterable[str]) -> Iterator[Line]:
    """Columns aligned by the cells that their text fills. The last one wraps."""
    fixed = [[printable(cell).replace("\n", " ") for cell in row[:-1]] for row in rows]
    widths = [min(max(map(cell_len, cells)), _WIDEST_COLUMN) for cells in zip(*fixed, strict=True)]
    for row, cells, style in zip(rows, fixed, styles, strict=False):
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=True))
        yield Line(row[-1], style, "  ".join([*padded, ""]), style)


def summary(run: RunSummary) -> Iterator[Line]:
    if run.info.data:
        yield Line(wording.describe_run(run.info))
    yield from _notes(run.info.notes)
    if run.candidates:
        yield from (Line(), *_ranking(run))
    yield Line()
    yield from _verdict(run)
    yield fact("Pairs", wording.describe_pairs(run))
    if saved := wording.real_savings(run.savings):
        kinds = (f"{kind} ({n['fits']:,} for {n['pairs']:,})" for kind, n in saved.items())
        yield fact("Shared", ", ".join(kinds))
    yield from _declines(run.savings)
    failures = (f"{wording.describe_failure(each)}: {each['cause']}" for each in run.failures)
    yield from _messages("Failed", failures, "red")
    warnings = filter(None, [wording.doubt_of_winner(run), *run.warnings])
    yield from _messages("Warning", warnings, "yellow")
    yield Line()
    yield from _next_steps(run)


def plan(planned: PlanSummary) -> Iterator[Line]:
    yield Line(describe_data(planned["data"], planned["metrics"][0], planned["scheme"]))
    yield from _notes(planned["notes"])
    yield Line()
    models = ", ".join(f"{name} {n:,}" for name, n in planned["models"].items())
    yield fact("Candidates", f"{planned['candidates']:,} ({models})")
    if repeats := planned["candidates"] - planned["distinct_candidates"]:
        yield fact("", f"{repeats:,} equal to others, and run once")
    yield fact("Pairs", f"{planned['pairs']:,} on {count(planned['folds'], 'fold')}")
    if planned["streamed"]:
        parts = count(planned["partitions"], "partition")
        yield fact("Passes", f"{planned['passes']:,} or more over {parts}, and then the refit's")
    else:
        yield fact("Dask tasks", f"{planned['tasks']:,}")
    saved = planned["unshared_fits"] - planned["fits"]
    yield fact("Fits", f"{planned['unshared_fits']:,}, of which sharing saves up to {saved:,}")
    for at, (kind, counts) in enumerate(wording.real_savings(planned["savings"]).items()):
        text = (
            f"{kind}: as few as {count(counts['fits'], 'computation')} for {counts['pairs']:,} uses"
        )
        yield fact("" if at else "Shared", text)
    yield from _declines(planned["savings"])
    yield from _messages("Warning", planned["warnings"], "yellow")
    yield Line()
    yield fact("Next", "To start the search, repeat this command with `run` for `plan`.")


def _declines(savings: Mapping[str, Saving]) -> Iterator[Line]:
    texts = (
        f"{kind}, for {count(pairs, 'pair')}: {reason}"
        for kind, counts in savings.items()
        for reason, pairs in counts.get("declined", {}).items()
    )
    yield from (fact("" if at else "Declined", text) for at, text in enumerate(texts))


def folds(overview: FoldsSummary) -> Iterator[Line]:
    yield Line(f"{overview['scheme']} (- train, # test)", "bold")
    for fold in overview["folds"][:_FOLDS_SHOWN]:
        yield fact(f"Fold {fold['fold']}", f"|{''.join(_STRIP[cell] for cell in fold['strip'])}|")
        for side in ("train", "test"):
            yield fact(f"  {side}", _side(fold[side]), style="")
    if (hidden := overview["n_folds"] - _FOLDS_SHOWN) > 0:
        yield Line(f"... and {hidden:,} more", "dim")
    yield from _notes(overview["notes"])
    yield from _messages("Warning", overview["warnings"], "yellow")


def history(found: History) -> Iterator[Line]:
    runs = found["runs"]
    yield from table([_HISTORY_HEADER, *map(_history_row, runs)], ["bold", *[""] * len(runs)])
    if any(run["latest"] for run in runs):
        yield Line("* is `latest`: the last complete run that passed its gate", "dim")


def _history_row(run: HistoryEntry) -> list[str]:
    return [
        "*" if run["latest"] else "",
        (run["started"] or "")[:16].replace("T", " "),
        Path(run["run_dir"]).name,
        run["status"],
        f"{run['rows']:,}" if run["rows"] else "",
        _result(run, run["best"]) if run["best"] else run["error"] or "",
    ]


def _result(run: HistoryEntry, best: Best) -> str:
    change = run["change"]
    score = f"{run['metric']} {score_text(best['mean'])}"
    if change:
        score += f" ({'+' * (change['mean'] >= 0)}{score_text(change['mean'])})"
    new = "new: " if change and change["new_winner"] else ""
    return f"{score}, {new}{describe_candidate(best['model'], best['params'])}"


def _ranking(run: RunSummary) -> Iterator[Line]:
    shown = run.candidates[:_CANDIDATES_SHOWN]
    rows = [("rank", run.metric or "score", "std", "model", "parameters")]
    for at, each in enumerate(shown):
        ranked = each["rank"] is not None
        rank = f"{'~' if each['tied'] and at else ''}{each['rank']}" if ranked else "-"
        mean = score_text(each["mean"]) if ranked else each["status"]
        spread = wording.spread_text(each) if ranked else ""
        rows.append(
            (f"{rank:>4}", mean, spread, each["model"], wording.params_text(each["params"]))
        )
    yield from table(rows, chain(["dim", "bold" if run.best else ""], repeat("")))
    remarks = []
    if hidden := len(run.candidates) - len(shown):
        remarks.append(f"... and {hidden:,} more.")
    if ties := sum(bool(each["tied"]) for each in run.candidates[1:]):
        remarks.append(f"{ties:,} (~) cannot be told from the best on these folds.")
    if dropped := wording.describe_dropped(run):
        remarks.append(dropped)
    if remarks:
        yield Line(" ".join(remarks), "dim")


def _verdict(run: RunSummary) -> Iterator[Line]:
    if best := run.best:
        label = "Best" if run.status == "complete" else "Best so far"
        name = describe_candidate(best["model"], best["params"])
        yield fact(label, f"{score_text(best['mean'])}{wording.folds_so_far(run)}, {name}")
    if estimate := run.estimate:
        value, low, high = map(score_text, (estimate["value"], estimate["low"], estimate["high"]))
        yield fact("Expect", f"{value} on new data, {low} to {high} ({estimate['method']})")
    elif nested := run.nested:
        yield fact("Nested", score_text(nested["mean"]))
    if test := run.test:
        yield fact("Test set", ", ".join(f"{name} {score_text(test[name])}" for name in test))
    if baseline := run.baseline:
        yield fact("Baseline", f"{score_text(baseline[run.metric])}, by ignoring the features")


def _next_steps(run: RunSummary) -> Iterator[Line]:
    folder, status = run.run_dir, run.status
    yield Line(f"Run {status}: {folder}", "bold", wraps=False)
    # Only a run that has ended has a report as new as this summary.
    if run.has_ended:
        yield fact("Open", str(Path(folder, REPORT)), wraps=False)
    else:
        yield fact("Report", f"crossfold report {shlex.quote(folder)}", wraps=False)
    if status == "failed":
        yield fact("Next", "Fix what failed, and run the search again.")
    elif status == "incomplete":
        label = "Resume" if run.has_ended else "If stopped"
        yield fact(label, run.info.command or "Run the same search again.", wraps=False)
    elif run.info.kind == "spec":
        command = f"crossfold predict {shlex.quote(folder)} NEW.csv -o OUT.csv"
        yield fact("Predict", command, wraps=False)


def _side(side: "SideOverview") -> str:
    parts = [wording.describe_side(side)]
    if len(shares := side.get("classes", {})) > _CLASSES_SHOWN:
        parts.append(f"{sum(map(bool, shares.values()))} of {len(shares)} classes")
    elif shares:
        parts.append("  ".join(f"{label}: {share:.1%}" for label, share in shares.items()))
    return ", ".join(parts)


def _notes(notes: Iterable[str]) -> Iterator[Line]:
    return _messages("Note", notes, "dim")


def _messages(label: str, messages: Iterable[str], style: str) -> Iterator[Line]:
    messages = list(messages)
    for message in messages[:_MESSAGES_SHOWN]:
        yield Line(message, lead=f"{label}: ", lead_style=style)
    if (hidden := len(messages) - _MESSAGES_SHOWN) > 0:
        yield Line(f"... and {hidden:,} more, which --json lists", style)
