import sys

import pytest
from sklearn.svm import SVC

from crossfold.errors import InputError
from crossfold.imports import import_object


@pytest.mark.parametrize("name", ["sklearn.svm.SVC", "sklearn.svm:SVC", "sklearn:svm.SVC"])
def test_finds_objects(name):
    assert import_object(name, ()) is SVC


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sklearn.svm.SVCC", "Did you mean 'SVC'"),
        ("sklearn.ensembel.RandomForestClassifier", "Did you mean 'ensemble'"),
        ("sklaern.svm.SVC", "Did you mean 'sklearn'"),
        ("models.py:", "not an import path"),
    ],
)
def test_refuses_with_the_fix(name, message):
    with pytest.raises(InputError, match=message) as caught:
        import_object(name, ("cv", "kind"))
    assert caught.value.key == ("cv", "kind")


def test_names_the_library_of_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn", None)
    with pytest.raises(InputError, match="pip install imbalanced-learn"):
        import_object("imblearn:FunctionSampler", ())


def test_reports_what_a_users_module_raised(tmp_path, monkeypatch):
    (tmp_path / "broken_models.py").write_text("import a_missing_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"'broken_models' raised.*a_missing_dependency"):
        import_object("broken_models:Model", ())
