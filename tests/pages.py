"""Reads a report in a browser, and the same tables from the command line."""

import html
import re

from harness import ROOT, run

TRACES = ROOT / "examples/training/traces"
HOSTILE = "</script><img src=x onerror=alert(1)><!--'\"&amp"

READ_TABLE = """(table) => [...table.rows].map((row) => [...row.cells].map((c) => c.textContent))"""


def _as_dicts(lines):
    headings, *rows = lines
    return [dict(zip(headings, (cell.strip() for cell in row), strict=True)) for row in rows]


def shown(page, name, within="body"):
    """All rows of a table of the page, by heading."""
    table = page.locator(f"{within} table[data-table={name}]")
    more = page.locator(
        f"{within} .table:has([data-table={name}]) button:text-matches('^Show all')"
    )
    if more.count():
        more.dispatch_event("click")
    return _as_dicts(table.evaluate(READ_TABLE))


def printed(name, *words):
    """Likewise, as the command line writes it for people."""
    text = run(*words, "--format", "markdown", "--table", name, "--limit", 0).stdout
    lines = [re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines() if line[:1] == "|"]
    plain = [
        [html.unescape(re.sub(r"\\(.)", r"\1", cell)).strip() for cell in row] for row in lines
    ]
    return _as_dicts(plain[:1] + plain[2:])


def agree(on_page, on_terminal, least_columns=3):
    """The rows are the same, in any order, in every column that the page has."""
    assert on_page and len(on_page[0]) >= least_columns
    narrowed = [[row[heading] for heading in on_page[0]] for row in on_terminal]
    assert sorted(list(row.values()) for row in on_page) == sorted(narrowed)


def tile(page, label):
    return page.locator(f"[data-tile='{label}'] .tile-value").inner_text()


def sections(page):
    return page.locator("nav button").all_inner_texts()


def boxes(page, within="#profile"):
    """The flame graph's labelled boxes as (name, row, percent of the width)."""
    return [
        tuple(box)
        for box in page.locator(f"{within} .box").evaluate_all(
            """(all) => all.filter((box) => box.textContent).map(({ textContent, style }) =>
                [textContent, parseInt(style.top) / 20, Math.round(parseFloat(style.width))])"""
        )
    ]


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    settle(page)
    return page.evaluate("document.documentElement.scrollWidth") <= 360
