"""The lines that `verbose=2` and above print for each pair."""

from crossfold.credentials import redact
from crossfold.models.candidates import Candidate
from crossfold_workers.messages import Outcome


def print_outcome(verbose: int, n_folds: int, candidate: Candidate, outcome: Outcome) -> None:
    if verbose < 2:
        return
    fold = f" {outcome.fold + 1}/{n_folds}" if verbose > 2 else ""
    params = ", ".join(f"{name}={value}" for name, value in sorted(candidate.params.items()))
    params = redact(params)
    scores = _scores(outcome) if verbose > 2 else ""
    seconds = outcome.fit_time + outcome.score_time
    print(f"[CV{fold}] END {params};{scores} total time={seconds:6.1f}s")


def _scores(outcome: Outcome) -> str:
    if outcome.status != "ok":
        return f" {outcome.status}"
    text = ""
    for name, score in sorted(outcome.scores.items()):
        train = (outcome.train_scores or {}).get(name)
        sides = f"({'' if train is None else f'train={train:.3f}, '}test={score:.3f})"
        text += (
            f" {name}: {sides}" if name else f", score={f'{score:.3f}' if train is None else sides}"
        )
    return text
