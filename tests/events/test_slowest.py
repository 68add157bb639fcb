"""`calls --slowest`, and the view `events`, against what the inputs were made of."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pfw
import pytest
import traces
from harness import run, sample, sql, tables
from traces import Span

COLUMNS = (
    "event_id parent_id trace_id host pid tid thread rank service category name kind file error "
    "start_ns duration_ns bytes file_offset stack_id stack labels pid_use"
)


def slowest(count, *words):
    return tables("calls", "--slowest", count, *words)["slowest"]


def labels(row):
    found = json.loads(row["labels"] or "{}")
    return {key: value for key, value in found.items() if not key.startswith("sonde.")}


@pytest.fixture
def job():
    """Three ranks with distinct durations, in more lines than one chunk holds."""
    chance = random.Random(1)
    durations = chance.sample(range(1, 10**6), 24000)
    calls = []
    for rank in range(3):
        own = [
            pfw.call(
                ("read", "write", "open")[i % 3],
                chance.randrange(10**7),
                durations.pop(),
                pid=10 + rank,
                fhash=f"h{i % 7}",
                ret=-1 if i % 11 == 0 else i,
            )
            for i in range(8000)
        ]
        paths = [pfw.meta("FH", f"/data/{i}", f"h{i}", pid=10 + rank) for i in range(7)]
        # Only the last file defines the hashes.
        head = [pfw.meta("PR", "rank", rank, pid=10 + rank), *paths * (rank == 2)]
        pfw.write(f"job/{rank}.pfw.gz", [*head, *own])
        calls += own
    return sorted(calls, key=lambda call: -call["dur"])


def described(call):
    file = "/data/" + call["args"]["fhash"][1:]
    return call["pid"] - 10, call["name"], file, (call["ts"] - pfw.T0) * 1000, call["dur"] * 1000


def shown(row):
    return row["rank"], row["name"], row["file"], row["start_ns"], row["duration_ns"]


@pytest.mark.parametrize(
    "words, passes",
    [
        ([], lambda call: True),
        (["--name", "open"], lambda call: call["name"] == "open"),
        (["--kind", "!read"], lambda call: call["name"] != "read"),
        (["--failed"], lambda call: call["args"]["ret"] < 0),
        (["--file", "*/3"], lambda call: call["args"]["fhash"] == "h3"),
        (["--process", "rank:1"], lambda call: call["pid"] == 11),
        (["--since", "2s", "--until", "2.1s"], lambda c: 2e6 <= c["ts"] - pfw.T0 < 2.1e6),
    ],
)
def test_the_slowest_that_pass_a_filter(job, words, passes):
    expected = list(filter(passes, job))[:10]
    rows = slowest(10, "job", *words)
    assert list(rows[0]) == COLUMNS.split()
    assert list(map(shown, rows)) == list(map(described, expected))
    assert list(map(labels, rows)) == [{"ret": call["args"]["ret"]} for call in expected]


def test_ids_count_in_order_of_time_whatever_the_threads_and_filters(job):
    starts = sorted(call["ts"] for call in job)
    rows = slowest(50, "job", "-j1")
    assert rows == slowest(50, "job", "-j4")
    for row in rows + slowest(5, "job", "--since", "5s", "--process", 12):
        assert starts[int(row["event_id"]) - 1] == pfw.T0 + row["start_ns"] // 1000


def test_a_real_job():
    folder = sample("dftracer/real/cm1")
    ranks = {}
    for data in pfw.contents(folder):
        for line in data.splitlines():
            if b'"PR"' in line and b'"rank"' in line:
                record = json.loads(line)
                ranks[record["pid"]] = int(record["args"]["value"])
    calls = sorted(pfw.read(folder), key=lambda call: (-call["dur"], call["ts"]))
    origin_us = min(call["ts"] for call in calls) // 10**6 * 10**6
    assert list(map(shown, slowest(10, folder))) == [
        (ranks[c["pid"]], c["name"], c["file"], (c["ts"] - origin_us) * 1000, c["dur"] * 1000)
        for c in calls[:10]
    ]


@pytest.mark.parametrize("make", [traces.jaeger, traces.otlp, traces.protobuf])
def test_spans_keep_their_ids_and_tags(make):
    tags = {"http.url": '/a"b', "retries": 3}
    spans = [Span("root", 0xA1, 0, 0, 90), Span("db", 0xB2, 0xA1, 5, 40, "sql", 1, True, tags)]
    root, child = slowest(9, traces.write("t", make(spans)))
    assert (root["event_id"], root["parent_id"], root["error"]) == (f"{0xA1:016x}", None, None)
    assert child["parent_id"].lower() == root["event_id"] and int(child["trace_id"], 16) == 1
    assert (child["service"], child["error"], child["start_ns"]) == ("sql", "error", 5000)
    assert labels(child).items() >= tags.items()


def test_parents_follow_from_time_within_a_thread():
    records = [
        pfw.call("lseek", 10, 0),
        pfw.call("read", 10, 5),
        pfw.call("load", 10, 20, cat="app"),
        pfw.call("other thread", 12, 1, tid=2),
        pfw.call("close", 30, 2),
        pfw.call("step", 10, 50, cat="app"),
        pfw.call("after", 60, 1),
    ]
    query = """SELECT child.name, parent.name AS parent FROM events AS child
        LEFT JOIN events AS parent ON parent.event_id = child.parent_id"""
    assert [tuple(row.values()) for row in sql(query, pfw.write("t.pfw", records))] == [
        ("step", None),
        ("load", "step"),
        ("lseek", "load"),
        ("read", "load"),
        ("other thread", None),
        ("close", "step"),
        ("after", None),
    ]


def test_calls_without_times_keep_their_order_and_their_stacks():
    log = """open("/b", O_RDONLY) = -1 ENOENT (No such file)
 > /lib/libc.so.6(open+0x1) [0x1]
 > /app(main+0x2) [0x2]
close(9) = 0
access("/a", R_OK) = 0
 > /app(check+0x2) [0x2]
"""
    traces.write("t.strace", log)
    rows = sql("SELECT name, error, start_ns, stack FROM events", "t.strace")
    assert [tuple(row.values()) for row in rows] == [
        ("open", "ENOENT", None, "main;open"),
        ("close", None, None, None),
        ("access", None, None, "check"),
    ]
    roots = "SELECT name, function FROM events JOIN frames USING (stack_id) WHERE depth = 0"
    found = {row["name"]: row["function"] for row in sql(roots, "t.strace")}
    assert found == {"open": "main", "access": "check"}
    assert "-T" in run("calls", "--slowest", 1, "t.strace", status=1).stderr


def test_the_view_agrees_with_the_totals_and_streams_every_row(job):
    query = "SELECT name, {} AS n, sum({}) AS ns, sum(bytes) AS bytes FROM {} GROUP BY 1"
    totals = sql(query.format("sum(count)", "time_ns", "operations"), "job")
    assert sql(query.format("count(*)", "duration_ns", "events"), "job") == totals
    expected = sorted(call["dur"] * 1000 for call in job)
    assert sorted(row["duration_ns"] for row in sql("SELECT * FROM events", "job")) == expected
    lines = run("sql", "SELECT duration_ns FROM events", "job", "--format=csv").stdout.split()
    assert sorted(map(int, lines[1:])) == expected


def test_a_subquery_for_each_row(job):
    query = """SELECT count(*) AS n FROM events AS a WHERE EXISTS
        (SELECT 1 FROM events AS b WHERE b.event_id = CAST(a.event_id + 1 AS TEXT))"""
    assert sql(query, "job") == [{"n": len(job) - 1}]


@pytest.mark.parametrize("view, test", [("operations", "kind = 'read'"), ("samples", "pid = 1")])
def test_a_filter_adds_little_work_to_a_query(view, test):
    calls = [pfw.call("read", i, 1, fname=f"/f{i}", ret=1) for i in range(2000)]
    run("import", pfw.write("t.pfw", calls), traces.write("t.folded", "a;b 1\nc 2\n"))

    def steps(query):
        taken = []
        with closing(sqlite3.connect("sonde.db")) as database:
            database.set_progress_handler(lambda: taken.append(1), 1)
            database.execute(query).fetchall()
        return len(taken)

    query = f"SELECT * FROM {view} WHERE {{}} ORDER BY count DESC LIMIT 4"
    assert steps(query.format(test)) < 2 * steps(query.format("true"))


@pytest.mark.parametrize("view, source", [("events", "t.pfw"), ("operations", "sonde.db")])
@pytest.mark.parametrize(
    "query, count",
    [
        ("{0} a JOIN {0} b USING (file)", 4 * 19_999 + 1),
        ("{0} a JOIN {0} b USING (file) WHERE a.name = 'read' AND b.name = 'close'", 19_999),
        ("{0} a WHERE NOT EXISTS (SELECT 1 FROM {0} WHERE file = a.file AND name = 'close')", 1),
    ],
)
def test_a_view_joins_itself_on_many_files(view, source, query, count):
    """Row by row, each of these would have to look at hundreds of millions of pairs."""
    calls = [
        pfw.call(name, i, 1, fname=f"/f{i}") for i in range(20_000) for name in ("read", "close")
    ]
    run("import", pfw.write("t.pfw", calls[:-1]))
    assert sql(f"SELECT count(*) AS n FROM {query.format(view)}", source) == [{"n": count}]


@pytest.mark.parametrize(
    "words",
    [
        ("calls", "--slowest", 3, "sonde.db"),
        ("calls", "--event", 1, "sonde.db:latest"),
        ("sql", "SELECT count(*) FROM events", "sonde.db"),
        ("sql", "SELECT name FROM events", "sonde.db:1"),
        ("export", "--to", "events", "sonde.db"),
    ],
)
def test_a_stored_run_says_that_it_has_none(words):
    run("import", pfw.write("t.pfw", [pfw.call("read", 0, 1)]))
    assert "no single events" in run(*words, status=1).stderr


def test_what_is_no_single_event_is_said():
    Path("t.folded").write_text("a;b 1\n")
    assert "no single calls" in run("calls", "--slowest", 3, "t.folded", status=1).stderr
    trace = pfw.write("t.pfw", [pfw.call("read", 0, 1), pfw.folded("read", 0, 40, dur_sum=900)])
    done = run("calls", "--slowest", 3, trace)
    assert "folded" in done.stderr and "40 in all" in done.stderr
    assert "--by" in run("calls", "--slowest", 3, "--by", "name", trace, status=2).stderr


def test_sums_that_are_not_listed_take_no_labels_from_those_that_are():
    """Each of clang's traces ends in totals, which are longer than any call of the next."""
    for pid in 1, 2:
        event = dict(ph="X", pid=pid, tid=1, ts=0)
        source = event | dict(name="Source", dur=100 * pid, args={"detail": f"{pid}.h"})
        totals = [
            event | dict(name=f"Total {i}", tid=2 + i, dur=5000, args={"count": 1, "avg ms": 5})
            for i in range(9 - pid)
        ]
        Path(f"{pid}.json").write_text(json.dumps({"traceEvents": [source, *totals]}))
    rows = slowest(2, "1.json", "2.json", "-j1")
    assert list(map(labels, rows)) == [{"detail": "2.h"}, {"detail": "1.h"}]
