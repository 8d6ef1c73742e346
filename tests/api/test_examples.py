"""The examples in the docstrings of the names that users import."""

import doctest

import pytest

import crossfold
from crossfold_workers.shortcuts import REGISTRY


@pytest.mark.parametrize("name", crossfold.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, shortcuts = getattr(crossfold, name).__doc__, list(REGISTRY)
    assert "Examples\n" in text
    assert "%(keywords)s" not in text
    example = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, 0)
    try:
        failed, attempted = doctest.DocTestRunner().run(example)
    finally:
        REGISTRY[:] = shortcuts
    assert attempted
    assert not failed
