"""scikit-learn's own tests of its searches, run on ours."""

import subprocess
import sys
from xml.etree import ElementTree

from support.commands import environment

EXPECTED_FAILURES = {
    "test_multi_metric_search_forwards_metadata": (
        "Its scorer records its calls in a list in the caller's process. "
        "tests/api/test_searches.py checks the same routing by its scores."
    ),
}


def test_every_case_passes_but_those_listed(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "support.swap_searches", "--junitxml=out.xml"]
    command += ["--pyargs", "sklearn.model_selection.tests.test_search"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    cases = list(ElementTree.parse(tmp_path / "out.xml").iter("testcase"))
    failed = {
        c.get("name").partition("[")[0] for c in cases if c.findall("failure") + c.findall("error")
    }
    assert failed == EXPECTED_FAILURES.keys(), done.stdout[-5000:]
    assert sum(not len(case) for case in cases) > 120
