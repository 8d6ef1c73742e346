import traceback

import fsspec
import pytest

from crossfold.credentials import redact
from crossfold.data.load import load_dataset
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:secret@host/a.csv", "https://host/a.csv"),
        ("ftp://me@mail.org:se@cret@host:21/a.csv", "ftp://host:21/a.csv"),
        ("s3://key:se/cr+et@bucket/a.csv", "s3://bucket/a.csv"),
        ("ftp://me:se?cret@host/a.csv", "ftp://host/a.csv"),
        ("404 for 'https://host/a.csv?sig=secret&x=1' again", "404 for 'https://host/a.csv' again"),
        ("https://host:80/a@2.csv", "https://host:80/a@2.csv"),
        ("why?.csv from me@mail.org", "why?.csv from me@mail.org"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown


def test_a_url_is_read_and_its_signature_is_never_shown():
    url = "memory://signed/sales.csv?sig=" + "secret"
    options = DataOptions(path=url, target="y")
    with pytest.raises(InputError, match="no such file") as caught:
        load_dataset(options)
    assert "sig=" not in "".join(traceback.format_exception(caught.value))
    system = fsspec.filesystem("memory")
    system.pipe(url, b"x,y\n1,0\n")
    try:
        assert load_dataset(options).name == "sales"
    finally:
        system.rm_file(url)
