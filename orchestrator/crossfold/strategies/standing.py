"""Tells a run's store which candidates count, so that `show` can rank a search under way."""

from crossfold.engine.results import Results
from crossfold.store.keeper import RunKeeper
from crossfold.strategies.contest import Contest


def store_standing(keeper: RunKeeper, results: Results, contest: Contest) -> None:
    """By position in the store, which also holds stand-ins and the trials of inner searches."""
    own = set(contest.candidates)
    standing = {
        "hidden": [at for at, candidate in enumerate(results.keys) if candidate not in own],
        "dropped": [
            at for at, candidate in enumerate(results.keys) if candidate in contest.dropped
        ],
    }
    keeper.store.set_facts(outline=keeper.store.fact("outline") | {"standing": standing})
    keeper.commit()
