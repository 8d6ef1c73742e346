"""Summaries, plans and folds as people read them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from crossfold.cli.terminal import printable
from crossfold.quantities import duration_text

Facts = Mapping[str, Any]

_CANDIDATES_SHOWN = 10
_MESSAGES_SHOWN = 8
_FOLDS_SHOWN = 20
_CLASSES_SHOWN = 6
_STRIP = {"train": "-", "test": "#", "unused": " "}


def summary(run: Facts) -> Iterator[RenderableType]:
    if "data" in run:
        yield _line(describe_data(run))
    yield from _messages("Note", run.get("notes", ()), "dim")
    if run["candidates"]:
        yield from ("", _ranking(run))
    if (hidden := len(run["candidates"]) - _CANDIDATES_SHOWN) > 0:
        yield _line(f"... and {hidden:,} more", "dim")
    if any(candidate["tied"] for candidate in run["candidates"][1:_CANDIDATES_SHOWN]):
        yield _line("~ cannot be told from the best on these folds", "dim")
    yield ""
    yield from _verdict(run)
    yield from _work(run)
    yield from _messages("Failed", map(_failure, run["failures"]), "red")
    yield from _messages("Warning", run["warnings"], "yellow")
    yield _line(f"Run {run['status']}: {run['run_dir']}", "bold")


def plan(planned: Facts) -> Iterator[RenderableType]:
    yield _line(describe_data(planned))
    yield from _messages("Note", planned["notes"], "dim")
    yield ""
    models = ", ".join(f"{name} {n:,}" for name, n in planned["models"].items())
    yield _fact("Candidates", f"{planned['candidates']:,} ({models})")
    if repeats := planned["candidates"] - planned["distinct_candidates"]:
        yield _fact("", f"{repeats:,} equal to others, and run once")
    yield _fact("Pairs", f"{planned['pairs']:,} on {count(planned['folds'], 'fold')}")
    yield _fact("Dask tasks", f"{planned['tasks']:,}")
    saved = planned["unshared_fits"] - planned["fits"]
    yield _fact("Fits", f"{planned['unshared_fits']:,}, of which sharing saves up to {saved:,}")
    yield from _savings(planned["savings"], "as few as ")
    yield from _messages("Warning", planned["warnings"], "yellow")


def folds(overview: Facts) -> Iterator[RenderableType]:
    yield _line(f"{overview['scheme']} (- train, # test)", "bold")
    for fold in overview["folds"][:_FOLDS_SHOWN]:
        yield _fact(f"Fold {fold['fold']}", f"|{''.join(_STRIP[cell] for cell in fold['strip'])}|")
        for side in ("train", "test"):
            yield _line(f"  {side:<10}{_side(fold[side])}")
    if (hidden := overview["n_folds"] - _FOLDS_SHOWN) > 0:
        yield _line(f"... and {hidden:,} more", "dim")
    yield from _messages("Note", overview["notes"], "dim")
    yield from _messages("Warning", overview["warnings"], "yellow")


def describe_data(run: Facts) -> str:
    data = run["data"]
    size = f"{count(data['rows'], 'row')}, {count(data['features'], 'feature')}"
    task = f"{data['task']} of {data['target']}, ranked by {run['metrics'][0]}"
    return f"{data['name']} ({size}): {task}; {run['scheme']}."


def describe_candidate(model: str, params: Facts) -> str:
    return f"{model} ({_params(params)})" if params else model


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _ranking(run: Facts) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("rank", justify="right", no_wrap=True)
    table.add_column(printable(run["metric"] or "score"), overflow="fold", min_width=6)
    table.add_column("std", no_wrap=True)
    table.add_column("model", overflow="fold")
    table.add_column("parameters", overflow="fold")
    for at, each in enumerate(run["candidates"][:_CANDIDATES_SHOWN]):
        ranked = each["rank"] is not None
        cells = (
            f"{'~' if each['tied'] and at else ''}{each['rank']}" if ranked else "-",
            _score(each["mean"]) if ranked else each["status"],
            _score(each["std"]) if ranked else "",
            each["model"],
            _params(each["params"]),
        )
        table.add_row(*map(_line, cells), style="bold" if ranked and not at else None)
    return table


def _verdict(run: Facts) -> Iterator[Text]:
    if best := run["best"]:
        label = "Best" if run["status"] == "complete" else "Best so far"
        partial = best["folds"] < run["n_folds"] and run["status"] != "complete"
        over = f" on {best['folds']} of {run['n_folds']} folds" if partial else ""
        name = describe_candidate(best["model"], best["params"])
        yield _fact(label, f"{_score(best['mean'])}{over}, {name}")
    if estimate := run["estimate"]:
        interval = f"{_score(estimate['low'])} to {_score(estimate['high'])}"
        yield _fact("Expect", f"{_score(estimate['value'])}, {interval} ({estimate['method']})")
    elif nested := run.get("nested"):
        yield _fact("Nested", _score(nested["mean"]))
    if test := run["test"]:
        yield _fact("Test set", ", ".join(f"{name} {_score(test[name])}" for name in test))
    if baseline := run["baseline"]:
        yield _fact("Baseline", f"{_score(baseline[run['metric']])}, by ignoring the features")


def _work(run: Facts) -> Iterator[Text]:
    pairs = run["pairs"]
    parts = [f"{pairs[kind]:,} {kind}" for kind in ("computed", "reused", "failed") if pairs[kind]]
    took = f" in {duration_text(run['seconds'])}" if "seconds" in run else ""
    yield _fact("Pairs", f"{pairs['total']:,}: {', '.join(parts) or 'none done'}{took}")
    yield from _savings(run.get("savings", {}), "")


def _savings(savings: Facts, at_least: str) -> Iterator[Text]:
    saving = {kind: counts for kind, counts in savings.items() if counts["pairs"] > counts["fits"]}
    for at, (kind, counts) in enumerate(saving.items()):
        text = (
            f"{kind}: {at_least}{count(counts['fits'], 'computation')} for {counts['pairs']:,} uses"
        )
        yield _fact("" if at else "Shared", text)


def _failure(failure: Facts) -> str:
    what = f" on {failure['metric']}" if failure["metric"] else ""
    example = describe_candidate(failure["model"], failure["params"])
    return f"{count(failure['pairs'], 'pair')}{what}, such as {example}: {failure['cause']}"


def _side(side: Facts) -> str:
    parts = [count(side["rows"], "row")]
    if "groups" in side:
        parts.append(count(side["groups"], "group"))
    if "time" in side:
        parts.append("{} to {}".format(*side["time"]))
    if len(shares := side.get("classes", {})) > _CLASSES_SHOWN:
        parts.append(f"{sum(map(bool, shares.values()))} of {len(shares)} classes")
    elif shares:
        parts.append("  ".join(f"{label}: {share:.1%}" for label, share in shares.items()))
    return ", ".join(parts)


def _messages(label: str, messages: Iterable[str], style: str) -> Iterator[Text]:
    messages = list(messages)
    for message in messages[:_MESSAGES_SHOWN]:
        yield Text.assemble((f"{label}: ", style), printable(message))
    if (hidden := len(messages) - _MESSAGES_SHOWN) > 0:
        yield _line(f"... and {hidden:,} more, which --json lists", style)


def _fact(label: str, text: str) -> Text:
    return Text.assemble((f"{label:<12}", "bold"), printable(text))


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _params(params: Facts) -> str:
    shown = (f"{value:.6g}" if isinstance(value, float) else value for value in params.values())
    return ", ".join(f"{name}={value}" for name, value in zip(params, shown, strict=True))


def _score(score: float | None) -> str:
    if score is None or not math.isfinite(score):
        return "-"
    return f"{score:.4f}" if 0.001 <= abs(score) < 100 or not score else f"{score:.5g}"
