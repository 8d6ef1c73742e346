import re
from pathlib import Path

import pytest

from crossfold_workers.versions import PROVED

PROJECT = (Path(__file__).parents[3] / "pyproject.toml").read_text()


@pytest.mark.parametrize("library", PROVED)
def test_the_versions_that_can_be_installed_are_the_proved_ones(library):
    name = {"sklearn": "scikit-learn"}.get(library, library)
    [(major, floor, cap)] = set(
        re.findall(rf'"{name}[\w-]*>=(\d+)\.(\d+)[.\d]*,<\1\.(\d+)', PROJECT)
    )
    assert PROVED[library] == tuple(f"{major}.{minor}" for minor in range(int(floor), int(cap)))
