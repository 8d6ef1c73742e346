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

from crossfold.runs.records import RunSummary
from crossfold.runs.report.page import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

FRAMES = """<!doctype html><link rel="icon" href="data:,">
<iframe src="report.html" width="320" height="568"></iframe>
<iframe src="unguarded.html" width="1200" height="800"></iframe>
<pre></pre><script>
onload = () => {
  document.querySelector("pre").textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
    const page = frame.document, table = page.querySelector(".sortable");
    const sortedBy = column => {
      table.tHead.rows[0].cells[column].querySelector("button").click();
      return [...table.tBodies[0].rows].map(row => row.cells[2].textContent.trim());
    };
    const box = selector => page.querySelector(selector).getBoundingClientRect();
    const cautions = [...page.querySelectorAll(".caution")].map(each => ({
      text: each.textContent, bottom: each.getBoundingClientRect().bottom,
    }));
    const firstScore = Math.min(box(".answer").top, frame.innerHeight);

    const scroller = table.parentElement;
    scroller.style.maxHeight = "100px";
    scroller.scrollTop = 50;
    const scrolled = [scroller.scrollTop];
    sortedBy(1);
    scrolled.push(scroller.scrollTop);

    const charts = [...page.querySelectorAll("#parameters .plot")].map(plot => {
      const named = event => (plot.dispatchEvent(event), plot.querySelector("output").textContent);
      plot.focus();
      const focused = page.activeElement === plot, byKey = new Set(), byPointer = new Set();
      const { left, top, width, height } = plot.querySelector("svg").getBoundingClientRect();
      for (const path of plot.querySelectorAll(".dots")) {
        for (const [, x, y] of path.getAttribute("d").matchAll(/M([0-9]+) ([0-9]+)/g)) {
          const at = { clientX: left + (width * x) / 1000, clientY: top + (height * y) / 1000 };
          byPointer.add(named(new PointerEvent("pointermove", at)));
          byPointer.add(named(new PointerEvent("pointerdown", at)));
        }
      }
      const press = key => named(new KeyboardEvent("keydown", { key }));
      for (const key of ["Home", ...Array(9).fill("ArrowRight")]) byKey.add(press(key));
      const ring = plot.querySelector(".ring").checkVisibility();
      return { focused, ring, byKey: [...byKey], byPointer: [...byPointer], left: press("Escape") };
    });

    const link = table.querySelector("a"), cause = page.querySelector(link.hash);
    const opened = [cause.open];
    link.click();
    opened.push(cause.open);
    return {
      cautions, firstScore, scrolled, charts, opened, cause: cause.textContent,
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
]


def chromium(folder):
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}"]
    return command + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)


def report_with(run, folder, **changes):
    copy = shutil.copytree(run.path, folder / "run")
    return write_report(copy, RunSummary.from_dict(run.summary | changes))


@pytest.fixture(scope="module")
def seen(flowers, cautions, tmp_path_factory):
    """Narrow as it is, and wide without its security policy, so that escaping is tested alone."""
    site = tmp_path_factory.mktemp("site")
    page = report_with(flowers, site, **cautions).read_text("utf-8")
    unguarded, removed = re.subn('<meta http-equiv="Content-Security-Policy".*', "", page)
    assert removed == 1
    for name, text in {"report": page, "unguarded": unguarded, "index": FRAMES}.items():
        (site / f"{name}.html").write_text(text, "utf-8")
    command = [*chromium(site), "--dump-dom"]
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


def test_cautions_are_on_the_first_screen_and_before_the_score(seen, cautions):
    for frame in seen:
        doubt, safeguard = frame["cautions"]
        assert doubt["text"] == f"Doubt: {cautions['doubts'][0]}"
        assert safeguard["text"] == "Safeguard: Folds are by bed. To undo: --cv x"
        assert 0 < doubt["bottom"] < safeguard["bottom"] <= frame["firstScore"]


def test_sorting_returns_to_the_top(seen):
    assert [frame["scrolled"] for frame in seen] == [[50, 0]] * 2


def test_every_dot_is_named_by_pointer_and_by_keyboard(seen, flowers):
    names = {
        f"{each['model']} (max_depth={each['params']['max_depth']}, "
        f"criterion={each['params']['criterion']}): "
        f"{each['mean']:.4f} ± {each['std']:.4f}, rank {each['rank']}"
        for each in flowers.summary["candidates"]
        if each["rank"]
    }
    for frame in seen:
        assert len(frame["charts"]) == 3
        for chart in frame["charts"]:
            assert set(chart["byKey"]) == set(chart["byPointer"]) == names
            assert (chart["focused"], chart["ring"], chart["left"]) == (True, True, "")


def test_a_failed_row_opens_its_cause(seen):
    for frame in seen:
        assert frame["opened"] == [False, True]
        assert "InvalidParameterError" in frame["cause"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
def test_print_keeps_headings_every_column_and_tracebacks(flowers, tmp_path):
    report = report_with(flowers, tmp_path, candidates=flowers.summary["candidates"][:6] * 6)
    printing = [*chromium(tmp_path), f"--print-to-pdf={tmp_path / 'a.pdf'}", report.as_uri()]
    subprocess.run(printing, capture_output=True, check=True, timeout=120)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "a.pdf", "-"], text=True)
    with_rows = [page for page in text.split("\f") if "±" in page]
    assert len(with_rows) > 1
    for page in with_rows:
        assert re.search("Rank.* Candidate +roc_auc_ovr +Spread +accuracy +Fit, s", page)
    assert "Traceback (most recent call last)" in text
