"""Tells a run's store which candidates count, so that `show` can rank a search under way."""

from crossfold.runs.store.result_store import RunStore
from crossfold.search.engine.results import Results
from crossfold.search.strategies.state import SearchState


def store_standing(keeper: RunStore, results: Results, state: SearchState) -> None:
    """By position in the store, which also holds stand-ins and the trials of inner searches."""
    own = set(state.candidates)
    standing = {
        "hidden": [at for at, candidate in enumerate(results.keys) if candidate not in own],
        "dropped": [at for at, candidate in enumerate(results.keys) if candidate in state.dropped],
    }
    keeper.amend(standing=standing)
    keeper.commit()
