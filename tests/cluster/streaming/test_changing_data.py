"""A streamed search reads the data that it identified, or stops."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.http_sync import HTTPFileSystem
from fsspec.registry import _registry
from scipy import sparse
from sklearn.linear_model import SGDClassifier

import crossfold
from crossfold.errors import CrossfoldError
from crossfold_workers.streaming.partitions import count
from support.streams import FEATURES


def write(table, path):
    table.to_parquet(path, row_group_size=300, compression=None, write_statistics=False)


def reversed_features(table):
    """As many bytes and the same labels, but nothing to learn."""
    return table.assign(**{name: table[name].to_numpy()[::-1] for name in FEATURES})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = Path("table.parquet").read_bytes()
        tag, span = hashlib.sha256(content).hexdigest(), self.headers.get("Range")
        self.send_response(206 if span else 200)
        if span:
            start, end = map(int, span.removeprefix("bytes=").split("-"))
            content = content[start : end + 1]
        if "tagged" in self.path:
            self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(params=["file", "plain", "tagged"])
def run(request, table, tmp_path, monkeypatch):
    """Runs a search on `table.parquet`: as a file, or over HTTP with or without an ETag."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(_registry, "http", HTTPFileSystem)  # The usual one needs aiohttp.
    write(table, "table.parquet")

    def search(estimator):
        url = f"http://127.0.0.1:{server.server_port}/{request.param}.parquet"
        path = str(tmp_path / "table.parquet") if request.param == "file" else url
        data = {"path": path, "stream": True, "target": "label", "features": FEATURES}
        spec = {"data": data, "cv": 2, "models": {"bayes": {"estimator": estimator}}}
        return crossfold.run(spec, out="runs", n_jobs=1)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield search
        server.shutdown()


def test_scores_are_reused_only_while_the_content_is_the_same(run, table):
    first, again = run("GaussianNB"), run("GaussianNB")
    write(reversed_features(table), "table.parquet")
    changed = run("GaussianNB")
    assert [each.summary["pairs"]["reused"] for each in (first, again, changed)] == [0, 2, 0]
    assert changed.best["mean"] < first.best["mean"] - 0.1


def test_a_file_replaced_during_a_run_publishes_nothing(run, table):
    write(reversed_features(table), "next.parquet")
    with pytest.raises(CrossfoldError, match="has changed since the search began"):
        run("support.troublemakers:Swapping")
    assert not list(Path("runs").glob("*/model.joblib"))


def test_a_collection_that_changes_before_the_refit_is_refused(table, tmp_path):
    np.save(path := tmp_path / "X.npy", X := table[FEATURES].to_numpy())

    def first_after_a_change(results):
        np.save(path, X[::-1])
        return 0

    lazy = da.map_blocks(lambda: np.load(path), chunks=((600,), (5,)), dtype=float)
    search = crossfold.GridSearchCV(
        SGDClassifier(), {"alpha": [0.1]}, cv=2, n_jobs=1, refit=first_after_a_change
    )
    with pytest.raises(CrossfoldError, match="Partition 0 of the data has changed"):
        search.fit(lazy, table["label"].to_numpy())


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        sparse.csr_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype(str),
        lambda X: pd.DataFrame(X).astype("category"),
        lambda X: pd.DataFrame(X).astype("datetime64[s]"),
        lambda X: pd.Series(X.tolist()),
    ],
)
def test_content_is_the_values_and_not_their_layout(form):
    def content(X):
        return count(False, form(X), {"y": np.zeros(3)}).content

    X = np.arange(6).reshape(3, 2)
    assert content(X) == content(np.asfortranarray(X)) != content(X[::-1])
