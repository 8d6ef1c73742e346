import os
from pathlib import Path

import pytest

# A shortcut that raises where the plain fit works fails the search, in subprocesses too.
os.environ["CROSSFOLD_STRICT_SHORTCUTS"] = "1"

# Folders and files whose tests start processes or clusters, or fit many models.
SLOW = [
    "api",
    "cli",
    "cluster/streaming",
    "cluster/test_access.py",
    "cluster/test_changing_cluster.py",
    "cluster/test_managed_cluster.py",
    "cluster/test_shared_cluster.py",
    "cluster/test_threads_and_resources.py",
    "cluster/test_versions.py",
    "data/folds/test_leaks.py",
    "differential",
    "faults",
    "models/test_defaults.py",
    "runs/predicting",
    "runs/report",
    "runs/store/test_database.py",
    "runs/store/test_publishing.py",
    "runs/store/test_released_runs.py",
    "runs/store/test_reuse.py",
    "runs/test_believable_scores.py",
    "runs/test_early_refit.py",
    "runs/test_misleading_input.py",
    "runs/test_published_scores.py",
    "runs/test_safeguards.py",
    "search/identity",
    "search/strategies/test_estimate.py",
    "search/strategies/test_every_kind.py",
    "search/strategies/test_halving_and_tpe.py",
    "search/strategies/test_race.py",
    "test_credentials.py",
    "test_docs.py",
    "workers/shortcuts",
    "workers/test_spare_cores.py",
]


def pytest_collection_modifyitems(items):
    slow = {Path(__file__).parent / name for name in SLOW}
    if gone := [str(path) for path in slow if not path.exists()]:
        raise pytest.UsageError(f"SLOW names tests that do not exist: {', '.join(gone)}")
    for item in items:
        if not slow.isdisjoint([item.path, *item.path.parents]):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _unseeded_numpy():
    """A seed that one test sets would keep the next one's searches from resuming."""
    import numpy as np

    np.random.set_bit_generator(np.random.MT19937())
