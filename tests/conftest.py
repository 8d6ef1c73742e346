import os

import pytest

# A shortcut that raises where the plain fit works fails the search, in subprocesses too.
os.environ["CROSSFOLD_STRICT_SHORTCUTS"] = "1"


@pytest.fixture(autouse=True)
def _unseeded_numpy():
    """A seed that one test sets would keep the next one's searches from resuming."""
    import numpy as np

    np.random.set_bit_generator(np.random.MT19937())
