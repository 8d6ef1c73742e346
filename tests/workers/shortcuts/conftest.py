import pytest

from crossfold_workers.shortcuts import REGISTRY


@pytest.fixture
def restored_registry():
    before = list(REGISTRY)
    yield
    REGISTRY[:] = before
