"""The size of a report and of a dashboard, and the time until each can be used in Chromium."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, SONDE, WORK, at_most, compare, python_peer
from benchmarks.io_input import repeat_trace, write_once
from benchmarks.report_input import write_history

EVENTS = 5_000_000
BENCHMARKS, COMMITS = 50, 200

# Prints the milliseconds from the request until every chart is drawn and a frame has followed.
TIMER = """
import sys
from playwright.sync_api import sync_playwright
READY = '''async () => {
    const frame = () => new Promise(requestAnimationFrame);
    do await frame();
    while (document.querySelector(".chart:empty") || !document.querySelector("canvas"));
    await frame();
    await new Promise((done) => setTimeout(done));
    return performance.now();
}'''
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[1])
    for _ in range(5):
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(sys.argv[2])
        print(page.evaluate(READY))
        page.close()
"""


def judge(what: str, page: Path) -> None:
    at_most(f"{what}, MB", page.stat().st_size / 1e6, 5)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    peer = python_peer("playwright", "playwright==1.66.1")
    if not chromium or not peer:
        print("Without Chromium and Playwright, the time to open it is left out")
        return
    command = [str(peer / "python"), "-c", TIMER, chromium, page.as_uri()]
    times = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    at_most(f"{what}, seconds until usable", statistics.median(map(float, times)) / 1000, 2)


def history() -> Path:
    database = WORK / f"report-{BENCHMARKS}x{COMMITS}.db"
    if not database.exists():
        print(f"Writing {database.name}", file=sys.stderr, flush=True)
        draft = database.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        write_history(draft, BENCHMARKS, COMMITS)
        draft.rename(database)
    return database


def main() -> None:
    source = Path(os.environ.get("TRACE", ROOT / "examples/training/traces/base"))
    files, events = repeat_trace(source, EVENTS)
    trace, database = write_once(WORK / f"io-{source.name}", files), history()
    with tempfile.TemporaryDirectory() as folder:
        report, dashboard = Path(folder, "report.html"), Path(folder, "dashboard.html")
        compare(
            {
                f"sonde io, {events:,} events": [SONDE, "io", trace],
                "sonde report on the same": [SONDE, "report", trace, "-o", report],
                f"sonde report, {BENCHMARKS} benchmarks, {COMMITS} commits": [
                    *(SONDE, "report", database, "-o", dashboard)
                ],
            },
            rounds=3,
        )
        judge("the report", report)
        judge("the dashboard", dashboard)
