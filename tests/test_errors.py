import pickle

import pytest

from crossfold.data.load import load_dataset
from crossfold.errors import CrossfoldError, DataOptionError, InputError
from crossfold.spec.reading import read_spec


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (CrossfoldError("It failed."), "It failed."),
        (CrossfoldError("It failed.", "Try again."), "It failed. Try again."),
        (InputError("Bad.", fix="Mend.", place="a.yaml:2", source="b"), "a.yaml:2: b: Bad. Mend."),
        (DataOptionError("Bad.", "sheet", fix="Set `sheet`."), "Bad. Set `sheet`."),
    ],
)
def test_the_message_is_made_of_fields_that_survive_pickling(error, message):
    copy = pickle.loads(pickle.dumps(error))
    assert str(error) == str(copy) == message
    assert (type(copy), vars(copy)) == (type(error), vars(error))


def test_a_fault_in_the_data_carries_its_parts(tmp_path):
    table, spec = tmp_path / "a.csv", tmp_path / "search.yaml"
    table.write_text("size,y\n1,0\n2,1\n")
    spec.write_text("data:\n  path: a.csv\n  target: y\n  drop: [sise]\n")
    spec_file = read_spec(spec)
    with pytest.raises(InputError) as caught, spec_file.located(), spec_file.located():
        load_dataset(spec_file.spec.data)
    error = caught.value
    assert (error.problem, error.fix) == ("There is no column 'sise'.", "Did you mean 'size'?")
    assert (error.key, error.place, error.source) == (("data", "drop"), f"{spec}:4", str(table))


@pytest.mark.parametrize(
    ("entries", "meant"),
    [
        ({"search": "gird"}, "grid"),
        ({"select": "bset"}, "best"),
        ({"data": {"path": "a", "task": "regresion"}}, "regression"),
        ({"data": {"path": "a", "types": {"task": "txet"}}}, "text"),
    ],
)
def test_a_misspelt_choice_is_offered_the_nearest(entries, meant):
    with pytest.raises(InputError) as caught:
        read_spec({"data": {"path": "a"}} | entries)
    assert caught.value.fix == f"Did you mean {meant!r}?"
