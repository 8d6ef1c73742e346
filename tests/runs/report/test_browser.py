"""The report in headless Chromium, framed by a page that uses it and prints what it finds."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

FRAMES = """<!doctype html><link rel="icon" href="data:,">
<iframe src="report.html" width="320"></iframe><iframe src="unguarded.html" width="1200"></iframe>
<pre></pre><script>
onload = () => {
  document.querySelector("pre").textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
    const page = frame.document, table = page.querySelector(".sortable");
    const sortedBy = column => {
      table.tHead.rows[0].cells[column].querySelector("button").click();
      return [...table.tBodies[0].rows].map(row => row.cells[2].textContent.trim());
    };
    return {
      falling: sortedBy(2), rising: sortedBy(2), byRank: sortedBy(0),
      injected: "injected" in frame, images: page.images.length,
      fetched: frame.performance.getEntriesByType("resource").map(entry => entry.name),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      heading: page.querySelector("h1").textContent,
    };
  }));
};
</script>"""
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--dump-dom",
]


@pytest.fixture(scope="module")
def seen(flowers, tmp_path_factory):
    """Narrow as it is, and wide without its security policy, so that escaping is tested alone."""
    site = tmp_path_factory.mktemp("site")
    page = (flowers.path / "report.html").read_text("utf-8")
    unguarded, removed = re.subn('<meta http-equiv="Content-Security-Policy".*', "", page)
    assert removed == 1
    for name, text in {"report": page, "unguarded": unguarded, "index": FRAMES}.items():
        (site / f"{name}.html").write_text(text, "utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={site / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            command.append(f"http://127.0.0.1:{server.server_port}/")
            done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        finally:
            server.shutdown()
    found = re.search("<pre>(.+)</pre>", done.stdout)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))


def test_headings_sort_with_the_unscored_last(seen, flowers):
    means = [f"{each['mean']:.4f}" for each in flowers.summary["candidates"] if each["rank"]]
    assert len(set(means)) > 1
    for frame in seen:
        assert frame["falling"] == frame["byRank"] == means + ["error"] * 3
        assert frame["rising"] == means[::-1] + ["error"] * 3


def test_markup_stays_text_and_nothing_is_fetched(seen, markup):
    for frame in seen:
        assert markup in frame["heading"]
        assert (frame["injected"], frame["images"], frame["fetched"]) == (False, 0, [])


def test_nothing_overflows_sideways(seen):
    assert [frame["overflow"] for frame in seen] == [0, 0]
