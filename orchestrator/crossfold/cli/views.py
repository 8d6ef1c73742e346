"""Summaries, plans and folds as people read them."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from crossfold.cli.layout import Line, fact, table
from crossfold.runs.store.folders import REPORT
from crossfold.runs.summary import wording
from crossfold.runs.summary.wording import (
    Facts,
    count,
    describe_candidate,
    describe_data,
    score_text,
)

_CANDIDATES_SHOWN = 5
_MESSAGES_SHOWN = 6
_FOLDS_SHOWN = 20
_CLASSES_SHOWN = 6
_STRIP = {"train": "-", "test": "#", "unused": " "}


def summary(run: Facts) -> Iterator[Line]:
    if "data" in run:
        yield Line(describe_data(run))
    yield from _notes(run.get("notes", ()))
    if run["candidates"]:
        yield from (Line(), *_ranking(run))
    yield Line()
    yield from _verdict(run)
    yield fact("Pairs", wording.describe_pairs(run))
    if saved := wording.real_savings(run.get("savings", {})):
        kinds = (f"{kind} ({n['fits']:,} for {n['pairs']:,})" for kind, n in saved.items())
        yield fact("Shared", ", ".join(kinds))
    yield from _declines(run.get("savings", {}))
    failures = (f"{wording.describe_failure(each)}: {each['cause']}" for each in run["failures"])
    yield from _messages("Failed", failures, "red")
    warnings = filter(None, [wording.doubt_of_winner(run), *run["warnings"]])
    yield from _messages("Warning", warnings, "yellow")
    yield Line()
    yield from _next_steps(run)


def plan(planned: Facts) -> Iterator[Line]:
    yield Line(describe_data(planned))
    yield from _notes(planned["notes"])
    yield Line()
    models = ", ".join(f"{name} {n:,}" for name, n in planned["models"].items())
    yield fact("Candidates", f"{planned['candidates']:,} ({models})")
    if repeats := planned["candidates"] - planned["distinct_candidates"]:
        yield fact("", f"{repeats:,} equal to others, and run once")
    yield fact("Pairs", f"{planned['pairs']:,} on {count(planned['folds'], 'fold')}")
    if "passes" in planned:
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


def _declines(savings: Facts) -> Iterator[Line]:
    texts = (
        f"{kind}, for {count(pairs, 'pair')}: {reason}"
        for kind, counts in savings.items()
        for reason, pairs in counts.get("declined", {}).items()
    )
    yield from (fact("" if at else "Declined", text) for at, text in enumerate(texts))


def folds(overview: Facts) -> Iterator[Line]:
    yield Line(f"{overview['scheme']} (- train, # test)", "bold")
    for fold in overview["folds"][:_FOLDS_SHOWN]:
        yield fact(f"Fold {fold['fold']}", f"|{''.join(_STRIP[cell] for cell in fold['strip'])}|")
        for side in ("train", "test"):
            yield fact(f"  {side}", _side(fold[side]), style="")
    if (hidden := overview["n_folds"] - _FOLDS_SHOWN) > 0:
        yield Line(f"... and {hidden:,} more", "dim")
    yield from _notes(overview["notes"])
    yield from _messages("Warning", overview["warnings"], "yellow")


def _ranking(run: Facts) -> Iterator[Line]:
    shown = run["candidates"][:_CANDIDATES_SHOWN]
    rows = [("rank", run["metric"] or "score", "std", "model", "parameters")]
    for at, each in enumerate(shown):
        ranked = each["rank"] is not None
        rank = f"{'~' if each['tied'] and at else ''}{each['rank']}" if ranked else "-"
        mean = score_text(each["mean"]) if ranked else each["status"]
        spread = wording.spread_text(each) if ranked else ""
        rows.append(
            (f"{rank:>4}", mean, spread, each["model"], wording.params_text(each["params"]))
        )
    yield from table(rows, chain(["dim", "bold" if run["best"] else ""], repeat("")))
    remarks = []
    if hidden := len(run["candidates"]) - len(shown):
        remarks.append(f"... and {hidden:,} more.")
    if ties := sum(bool(each["tied"]) for each in run["candidates"][1:]):
        remarks.append(f"{ties:,} (~) cannot be told from the best on these folds.")
    if dropped := wording.describe_dropped(run):
        remarks.append(dropped)
    if remarks:
        yield Line(" ".join(remarks), "dim")


def _verdict(run: Facts) -> Iterator[Line]:
    if best := run["best"]:
        label = "Best" if run["status"] == "complete" else "Best so far"
        name = describe_candidate(best["model"], best["params"])
        yield fact(label, f"{score_text(best['mean'])}{wording.folds_so_far(run)}, {name}")
    if estimate := run["estimate"]:
        value, low, high = (score_text(estimate[key]) for key in ("value", "low", "high"))
        yield fact("Expect", f"{value} on new data, {low} to {high} ({estimate['method']})")
    elif nested := run.get("nested"):
        yield fact("Nested", score_text(nested["mean"]))
    if test := run["test"]:
        yield fact("Test set", ", ".join(f"{name} {score_text(test[name])}" for name in test))
    if baseline := run["baseline"]:
        yield fact("Baseline", f"{score_text(baseline[run['metric']])}, by ignoring the features")


def _next_steps(run: Facts) -> Iterator[Line]:
    folder, status = run["run_dir"], run["status"]
    yield Line(f"Run {status}: {folder}", "bold", wraps=False)
    # Only a run that has ended has a duration, and a report as new as this summary.
    if "seconds" in run:
        yield fact("Open", str(Path(folder, REPORT)), wraps=False)
    else:
        yield fact("Report", f"crossfold report {shlex.quote(folder)}", wraps=False)
    if status == "failed":
        yield fact("Next", "Fix what failed, and run the search again.")
    elif status == "incomplete":
        label = "Resume" if "seconds" in run else "If stopped"
        yield fact(label, run.get("command") or "Run the same search again.", wraps=False)
    elif "data" in run:
        command = f"crossfold predict {shlex.quote(folder)} NEW.csv -o OUT.csv"
        yield fact("Predict", command, wraps=False)


def _side(side: Facts) -> str:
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
