"""The four output formats, output files, the terminal and usage errors."""

import csv
import json
import os
import pty
import re
import resource
import signal
import subprocess
import unicodedata
from pathlib import Path

import pfw
import pytest
from harness import ENV, ROOT, SONDE, run, tables
from pfw import call

TRACES = ROOT / "examples/training/traces"
BASE = TRACES / "base"
VERBS = {
    "summary": ["summary", BASE],
    "io": ["io", TRACES / "counters"],
    "views": ["io", TRACES / "counters", "--view", "time,thread,layer,file", "--view", "pattern"],
    "calls": ["calls", BASE],
    "diff": ["diff", BASE, TRACES / "new"],
    "import": ["import", BASE],
    "runs": ["runs"],
    "sql": ["sql", "SELECT name, sum(count) FROM operations GROUP BY 1", BASE],
}


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_writes_every_format(verb):
    if verb == "runs":
        run("import", BASE)
    text, markdown, data, sheet = (
        run(*VERBS[verb], "--format", name).stdout for name in ("text", "markdown", "json", "csv")
    )
    assert text and max(map(width, text.splitlines())) <= 100 and "\033" not in text
    assert re.search(r"^\| ---", markdown, re.M)
    document = json.loads(data)
    assert list(document) == ["tables", "warnings"]
    header, *rows = csv.reader(sheet.splitlines())
    assert any(
        len(table) == len(rows) > 0 and list(table[0]) == header
        for table in document["tables"].values()
    )


def test_an_input_alone_means_summary():
    assert run(BASE).stdout == run("summary", BASE).stdout


def test_the_timeline_is_a_sparkline():
    records = [call("read", at * 1000, 100 * level) for at, level in enumerate([1, 8, 0, 4, 2])]
    text = run("io", pfw.write("t.pfw", records)).stdout
    assert re.search(r"^I/O time +▁█ ▄▂ +800 us$", text, re.M)


def test_limit_and_table():
    assert len(tables("io", BASE)["by_file"]) == 60
    chosen = tables("io", BASE, "--table", "by_file,kinds", "--limit", 2)
    assert {name: len(rows) for name, rows in chosen.items()} == {"by_file": 2, "kinds": 2}
    records = [call("read", 0, dur, fname=f"/{dur}") for dur in (60, 30, 10)]
    text = run("io", pfw.write("t.pfw", records), "--table", "by_file", "--limit", 2).stdout
    assert "2 of 3 rows, 90.0% of the total" in text
    assert "summary, kinds" in run("io", BASE, "--table", "nope", status=2).stderr


HOSTILE = '=cmd|"x",<script>\x1b[2J\u202e\n*_`漢字`' + "長" * 60


def test_text_from_a_trace_stays_text():
    trace = pfw.write("t.pfw", [call("read", 0, 5, fname=HOSTILE, hostname=HOSTILE, ret=1)])
    words = ("io", trace, "--view", "host,file", "--table", "by_host_file", "--format")
    assert json.loads(run(*words, "json").stdout)["tables"]["by_host_file"][0]["file"] == HOSTILE
    text, markdown, sheet = (run(*words, name).stdout for name in ("text", "markdown", "csv"))
    for output in (text, markdown, sheet, run(*words, "json").stdout):
        assert "\x1b" not in output and "\u202e" not in output
    assert len(text.splitlines()) == 3 and max(map(width, text.splitlines())) <= 100
    assert r'=cmd\|"x",&lt;script&gt;\x1b\[2J\u202e\x0a\*\_\`漢字\`' in markdown
    [row] = csv.DictReader(sheet.splitlines())
    assert row["file"].startswith('\'=cmd|"x",<script>')
    assert "\x1b" not in run("io", pfw.write("bad", b"\x1b[2J!"), status=1).stderr


def test_an_output_file_appears_whole_or_not_at_all():
    Path("out.json").write_text("before")
    full = dict(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)), status=1)
    assert "cannot write out.json" in run("io", BASE, "--format=json", "-oout.json", **full).stderr
    run("io", BASE, "--table", "nope", "-o", "out.json", status=2)
    assert Path("out.json").read_text() == "before" and os.listdir() == ["out.json"]
    assert run("io", BASE, "--format=json", "-o", "out.json").stdout == ""
    assert json.loads(Path("out.json").read_text())["tables"]["summary"]
    assert "No space left" in run("io", BASE, "-o", "/dev/full", status=1).stderr
    with open("/dev/full", "w") as full_disk:
        done = subprocess.run(
            [SONDE, "io", BASE], stdout=full_disk, stderr=subprocess.PIPE, env=ENV
        )
    assert done.returncode == 1 and b"No space left" in done.stderr


@pytest.mark.parametrize(
    "words", ["calls sonde.db:latest", "sql SELECT(1) sonde.db", "runs", "io t.pfw"]
)
def test_a_database_is_not_overwritten(words):
    run("import", pfw.write("t.pfw", [call("read", 0, 1)]))
    assert "would replace" in run(*words.split(), "-o", "sonde.db", status=2).stderr
    assert len(tables("runs")["runs"]) == 1


def test_an_input_is_not_overwritten():
    trace = pfw.write("t.pfw", [call("read", 0, 1)])
    assert "would replace an input" in run("calls", trace, "-o", "./t.pfw", status=2).stderr
    for words in (("export", "--to", "chrome", trace), ("diff", "--base", trace, "--new", "u.pfw")):
        assert "would replace an input" in run(*words, "-o", trace, status=2).stderr
    run("calls", trace)


def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_nothing():
    leader, follower = pty.openpty()
    process = subprocess.Popen(
        [SONDE, "io", "-", "-o", "out.txt"],
        stdin=subprocess.PIPE,
        stderr=follower,
        env=ENV | {"TERM": "xterm"},
    )
    os.close(follower)
    shown = b""
    with process.stdin, open(leader, "rb", buffering=0) as terminal:
        process.stdin.write(pfw.text([call("read", 0, 1)]) * 5000)
        process.stdin.flush()
        while not re.search(rb"Read [\d.]+ KiB at [\d.,]+ \w*B/s", shown):
            shown += terminal.read(100)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert os.listdir() == []


def test_quiet_keeps_warnings_in_json_only():
    done = run("io", TRACES / "full", "--quiet", "--format", "json")
    assert done.stderr == "" and json.loads(done.stdout)["warnings"]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ([], "give a verb"),
        (["oi"], "neither a verb nor a file"),
        (["io"], "needs an input"),
        (["io", BASE, "--veiw", "time"], "no option --veiw"),
        (["io", BASE, "--view"], "needs a value"),
        (["io", BASE, "--view", "time,dir"], 'unknown view "dir"'),
        (["io", BASE, "--layer", "disk"], 'no layer "disk"'),
        (["io", BASE, "--format", "xml"], "text|json|csv|markdown"),
        (["io", BASE, "--granularity", "0"], "above 0"),
        (["io", BASE, "--granularity", "5 parsecs"], "such as 500ms"),
        (["io", BASE, "--since", "2", "--until", "1"], "later than --since"),
        (["io", BASE, "-j0"], "from 1 to"),
        (["io", BASE, "--strict=yes"], "takes no value"),
        (["sql", "SELECT 1"], "a query and an input"),
    ],
)
def test_bad_usage(words, phrase):
    done = run(*words, status=2)
    assert phrase in done.stderr and done.stdout == ""


def test_every_verb_has_help():
    overview = run("--help").stdout
    verbs = re.findall(r"^  (\S+) ", overview.split("Verbs:")[1].split("\n\n")[0], re.M)
    assert {"summary", "io", "calls", "diff", "import", "runs", "sql"} <= set(verbs)
    for verb in verbs:
        assert run(verb, "--help").stdout.startswith(f"Usage: sonde {verb} ")
