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
from crossfold.runs.records import FoldsSummary, History, HistoryEntry, PlanSummary, RunSummary
from crossfold.runs.store.folders import REPORT
from crossfold.runs.summary import wording
from crossfold.runs.summary.effects import describe_effects
from crossfold.runs.summary.wording import NumberFormat, count, describe_candidate, describe_data
from crossfold_workers.messages import Saving

if TYPE_CHECKING:
    from crossfold.data.folds.overview import SideOverview
    from crossfold.data.folds.splits import Safeguard

_CANDIDATES_SHOWN = 5
_MESSAGES_SHOWN = 6
_FOLDS_SHOWN = 20
_CLASSES_SHOWN = 6
_STRIP = {"train": "-", "test": "#", "unused": " "}
_CAUTION_STYLES = {"Doubt": "bold red", "Safeguard": "bold yellow"}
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
    yield from _cautions(run.info.safeguards, run.info.doubts)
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
    sentence, is_a_worry = wording.against_baseline(run)
    warnings = [sentence] * is_a_worry + list(run.warnings)
    yield from _messages("Warning", warnings, "yellow")
    yield Line()
    yield from _next_steps(run)


def plan(planned: PlanSummary) -> Iterator[Line]:
    yield Line(describe_data(planned["data"], planned["metrics"][0], planned["scheme"]))
    yield from _cautions(planned["safeguards"], planned["doubts"])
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
    yield Line(f"{overview['scheme']} (- train, # validate)", "bold")
    yield from _cautions(overview["safeguards"], overview["doubts"])
    for fold in overview["folds"][:_FOLDS_SHOWN]:
        yield fact(f"Fold {fold['fold']}", f"|{''.join(_STRIP[cell] for cell in fold['strip'])}|")
        yield fact("  train", _side(fold["train"]), style="")
        yield fact("  validate", _side(fold["test"]), style="")
    if (hidden := overview["n_folds"] - _FOLDS_SHOWN) > 0:
        yield Line(f"... and {hidden:,} more", "dim")
    yield from _notes(overview["notes"])
    yield from _messages("Warning", overview["warnings"], "yellow")


def history(found: History) -> Iterator[Line]:
    runs = found["runs"]
    # Runs of one search repeat their cautions, so each is told once, under a number.
    cautions = [wording.cautions(run["safeguards"], run["doubts"]) for run in runs]
    numbers = {each: n for n, each in enumerate(dict.fromkeys(chain(*cautions)), start=1)}
    for (label, text), number in numbers.items():
        yield Line(text, lead=f"[{number}] {label}: ", lead_style=_CAUTION_STYLES[label])
    forms = {
        run["metric"]: NumberFormat.of_metric(run["metric"] or "", run["best"]["mean"])
        for run in runs
        if run["best"]
    }
    rows = [
        (
            "*" if run["latest"] else "",
            (run["started"] or "")[:16].replace("T", " "),
            Path(run["run_dir"]).name,
            run["status"],
            f"{run['rows']:,}" if run["rows"] else "",
            "".join(f"[{numbers[each]}] " for each in own) + _result(run, forms),
        )
        for run, own in zip(runs, cautions, strict=True)
    ]
    yield from table([_HISTORY_HEADER, *rows], ["bold", *[""] * len(runs)])
    if any(run["latest"] for run in runs):
        yield Line("* is `latest`: the last complete run that passed its gate", "dim")


def _result(run: HistoryEntry, forms: Mapping[str | None, NumberFormat]) -> str:
    if not (best := run["best"]):
        return run["error"] or ""
    change, form = run["change"], forms[run["metric"]]
    score = f"{run['metric']} {form(best['mean'])}"
    if change:
        score += f" ({'+' * (change['mean'] >= 0)}{form(change['mean'])})"
    new = "new: " if change and change["new_winner"] else ""
    return f"{score}, {new}{describe_candidate(best['model'], best['params'])}"


def _cautions(safeguards: Sequence["Safeguard"], doubts: Sequence[str]) -> Iterator[Line]:
    for label, text in wording.cautions(safeguards, doubts):
        yield Line(text, lead=f"{label}: ", lead_style=_CAUTION_STYLES[label])


def _ranking(run: RunSummary) -> Iterator[Line]:
    shown, form = run.candidates[:_CANDIDATES_SHOWN], wording.score_format(run)
    rows = [("rank", run.metric or "score", "std", "model", "parameters")]
    for at, each in enumerate(shown):
        rank = f"{'~' if each['tied'] and at else ''}{each['rank']}" if each["rank"] else "-"
        mean, spread = wording.score_and_remark(each, run.metric, form)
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
    form = wording.score_format(run)
    if best := run.best:
        label = "Best" if run.status == "complete" else "Best so far"
        name = describe_candidate(best["model"], best["params"])
        yield fact(label, f"{form(best['mean'])}{wording.folds_so_far(run)}, {name}")
    if selection := wording.describe_selection(run):
        yield fact("", selection)
    if estimate := run.estimate:
        interval = wording.interval_text(run, ", {} to {}")
        text = f"{form(estimate['value'])} on new data{interval} ({estimate['method']})"
        yield fact("Expect", text)
    elif run.nested:
        yield fact("Nested", form(run.nested["mean"]))
    if test := run.test:
        scores = (f"{name} {wording.score_format(run, name)(test[name])}" for name in test)
        yield fact("Test set", ", ".join(scores))
    if run.baseline:
        sentence, is_a_worry = wording.against_baseline(run, called="it")
        text = f"{form(run.baseline[run.metric])}, by ignoring the features."
        yield fact("Baseline", text if is_a_worry else f"{text} {sentence}")
    if effects := describe_effects(run):
        yield fact("Parameters", effects)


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
