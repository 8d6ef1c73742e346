import subprocess
import sys

import pytest

SCRIPT = """
import pandas as pd
import pyarrow as pa
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits
from crossfold_workers.processes.launcher import launcher

pa.set_cpu_count(4)
X, y = load_iris(return_X_y=True, as_frame=True)
X.to_parquet("X.parquet")
X = pd.read_parquet("X.parquet")
{then}
pools = pa.cpu_count(), pa.io_thread_count()
print(launcher().forked)
assert (pa.cpu_count(), pa.io_thread_count()) == pools
"""
# Few rows get one thread.
USES_OPENMP = "with threadpool_limits(2): KMeans(2).fit(pd.concat([X] * 10))"
STARTS_A_THREAD = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"


@pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")
@pytest.mark.parametrize(
    ("then", "forked"),
    [("import time; time.sleep(0.3)", True), (USES_OPENMP, False), (STARTS_A_THREAD, False)],
)
def test_only_arrows_idle_threads_allow_a_fork(tmp_path, monkeypatch, then, forked):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    command = [sys.executable, "-c", SCRIPT.format(then=then)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(forked)]
