"""scikit-learn's own tests of its validation functions, run on ours."""

import subprocess
import sys
from xml.etree import ElementTree

from support.commands import environment

EXPECTED_FAILURES: dict[str, str] = {}
"""The name of a test -> why ours differ."""


def test_only_the_expected_tests_fail(tmp_path):
    suite = "sklearn.model_selection.tests.test_validation"
    options = ["-p", "support.swap_validation", "--junitxml=report.xml", "--tb=short", "-q"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", suite],
        cwd=tmp_path,
        env=environment(),
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    failed = {c.get("name") for c in cases if c.findall("failure") or c.findall("error")}
    assert failed == set(EXPECTED_FAILURES), done.stdout
    assert sum(not case.findall("skipped") for case in cases) > 75
