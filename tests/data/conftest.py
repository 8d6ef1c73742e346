import numpy as np
import pandas as pd
import pytest

from crossfold.data.load import load_dataset
from crossfold.spec.options import DataOptions


@pytest.fixture
def clean():
    random, size = np.random.default_rng(0), 40
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-03", periods=size, freq="5D", unit="us"),
            "city": random.choice(["Zürich", "São Paulo", "Portland, OR"], size),
            "income": random.uniform(500, 90_000, size).round(2),
            "rate": np.where(np.arange(size) == 4, np.nan, random.normal(size=size).round(2)),
            "count": random.integers(5000, size=size),
            "member": random.choice([True, False], size),
            "bought": random.choice(["yes", "no"], size),
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save


@pytest.fixture
def load(save):
    def load(content, name="data.csv", target="y", **options):
        return load_dataset(DataOptions(path=save(content, name), target=target, **options))

    return load


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("crossfold.data.formats.delimited.BLOCK_BYTES", 500)
