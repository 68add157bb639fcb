"""Reading Chrome trace events, and writing them."""

import json
from itertools import combinations
from pathlib import Path

import pytest
from harness import ROOT, document, run, sample, sql, tables
from traces import Span, calls, complaint, figures, jaeger, self_times, syscall, write


def event(phase, name, ts, dur=0, **rest):
    return {"ph": phase, "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1} | rest


EVENTS = [
    event("X", "inner", 10, 20.5),
    event("B", "pair", 40),
    event("X", "inner", 45, 5),
    event("b", "fetch", 41, id="0x7"),
    event("b", "fetch", 42, id=8),
    {"ph": "E", "ts": 60, "pid": 1, "tid": 1},
    event("e", "fetch", 141, id="0x7", tid=2),
    event("e", "fetch", 43, id=8),
    event("X", "other", 0, 7, pid="Spans", tid=""),
    event("X", "Total inner", 0, 25, tid=9, args={"count": 2, "avg ms": 0}),
    event("i", "mark", 5),
    event("C", "heap", 5, args={"used": 12}),
    event("X", "outer", 0, 100),
    event("M", "thread_name", 0, args={"name": "main"}),
]
ARRAY = json.dumps(EVENTS)


@pytest.mark.parametrize(
    "text",
    [
        ARRAY,
        ARRAY[:-1],
        ARRAY[:-1] + ",\n",
        json.dumps({"a": [1], "traceEvents": EVENTS}, indent=2),
    ],
    ids=["array", "unclosed", "trailing comma", "object"],
)
def test_phases(text):
    path = write("trace", text)
    assert figures(calls(path, "--strict"), "category", "count", "time_ns") == {
        "outer": ("span", 1, 100_000),
        "inner": ("span", 2, 25_500),
        "pair": ("span", 1, 20_000),
        "fetch": ("span", 2, 101_000),
        "other": ("span", 1, 7000),
        "Total inner": ("summary", 1, 25_000),
    }
    assert self_times(path) == {
        "outer": 59_500,
        "outer;inner": 20_500,
        "outer;pair": 15_000,
        "outer;pair;inner": 5000,
        "other": 7000,
    }


def test_names_counters_and_base_time():
    path = write("trace", {"traceEvents": EVENTS, "beginningOfTime": 1_800_000_000_000_001})
    assert sql("SELECT name, value FROM counters", path) == [{"name": "heap.used", "value": 12}]
    assert tables("summary", path)["summary"][0]["first_event_ns"] == "1800000000000001000"
    assert list(calls(path, "--process", "Spans")) == ["other"]
    assert set(calls(path, "--thread", "main")) == {"outer", "inner", "pair", "fetch"}


def test_clang_19_includes_nest_despite_rounding():
    events = [
        event("b", "Source", 10, cat="Source", id=0),
        event("e", "Source", 21, cat="Source", id=0),
        event("b", "Source", 5, cat="Source", id=0),
        event("e", "Source", 20, cat="Source", id=0),
        event("X", "Parse", 19, 30),
    ]
    assert self_times(write("trace", events)) == {
        "Source": 5000,
        "Source;Source": 11_000,
        "Parse": 30_000,
    }


@pytest.mark.parametrize("name", ['say "hi" now', 'odd " quote', "a\\d", "two\nlines"])
def test_names_that_were_not_escaped(name):
    events = [event("X", "before", 0, 1), event("X", "NAME", 1, 1), event("X", "after", 2, 1)]
    text = json.dumps({"traceEvents": events}, indent=1).replace("NAME", name)
    assert set(calls(write("trace", text), "--strict")) == {"before", name, "after"}


def test_arguments_that_are_not_finite():
    events = [event("X", "step", 0, 1, args={"loss": float(text)}) for text in ("nan", "-inf")]
    assert calls(write("trace", events), "--strict")["step"]["count"] == 2


def test_unpaired_ends_and_bad_times_are_told():
    events = [event("E", "a", 1), event("B", "b", 2), event("X", "c", "x"), event("X", "d", 1, 1)]
    result = document("calls", write("trace", events))
    assert [row["name"] for row in result["tables"]["calls"]] == ["d"]
    assert len(result["warnings"]) == 3
    assert "cut short" in complaint("calls", "--strict", write("cut", ARRAY[:200]))


def test_many_async_ids_over_many_chunks():
    pairs = (
        f'{{"ph":"b","name":"a","ts":{n},"id":{n}}},{{"ph":"e","name":"a","ts":{n + 2},"id":{n}}},'
        for n in range(20_000)
    )
    text = '[{"ph":"b","name":"a","ts":0,"id":"x"},' + "".join(pairs)
    path = write("trace", text + '{"ph":"e","name":"a","ts":5,"id":"x"}]')
    assert figures(calls(path, "-j3"), "count", "time_ns") == {"a": (20_001, 40_005_000)}


TOTALS = (
    "SELECT host, pid, tid, service, category, name, kind, file, error, sum(count), sum(errors), "
    "sum(time_ns), min(min_ns), max(max_ns), sum(bytes) FROM operations "
    "GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9"
)


def assert_round_trip(*words):
    run("export", "--to", "chrome", *words, "-o", "out.json")
    before = sql(TOTALS, *words)
    assert before and sql(TOTALS, "out.json", "--strict") == before
    return json.loads(Path("out.json").read_text())


LOG = """\
5 1800000000.000001 openat(AT_FDCWD, "a\\"\\n", O_RDONLY) = 3 <0.000002>
5 1800000001.000000 read(3, "x", 1) = 1 <0.000000123>
6 1800000002.000000 access("b", F_OK) = -1 ENOENT (No such file or directory)
"""
SUMMARY = """\
seconds calls errors syscall
------- ----- ------ -------
0.5 4 1 read
--- ---
0.5 4 1 total
"""


@pytest.mark.parametrize("content", [LOG, SUMMARY, "close(3) = 0\n", ARRAY], ids=range(4))
def test_export_reads_back(content):
    assert_round_trip(write("input", content))


def test_export_keeps_times_exact_for_viewers():
    exported = assert_round_trip(write("input", LOG))
    starts = [
        exported["baseTimeNanoseconds"] + round(e["ts"] * 1000) for e in exported["traceEvents"]
    ]
    assert starts == [1800000000_000001000, 1800000001_000000000, 1800000002_000000000]


def test_export_puts_overlapping_spans_in_lanes():
    spans = [Span("a", 1, 0, 0, 100), Span("b", 2, 1, 10, 40), Span("c", 3, 1, 30, 40, failed=True)]
    exported = assert_round_trip(write("input", jaeger([*spans, syscall("read", 2, service="x")])))
    events = [e for e in exported["traceEvents"] if e["ph"] == "X"]
    assert len({(e["pid"], e["tid"]) for e in events}) == 3
    for a, b in combinations(sorted(events, key=lambda e: e["ts"]), 2):
        if (a["pid"], a["tid"]) == (b["pid"], b["tid"]):
            assert not a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]


def test_export_of_a_dftracer_run():
    assert_round_trip(ROOT / "examples/training/traces/base")


def test_export_resolves_hashes_that_are_defined_later():
    call = event("X", "read", 5, 2, cat="POSIX", args={"hhash": "h", "fhash": "f", "ret": 9})
    names = [
        event("M", kind, 0, args={"name": f"/{v}", "value": v})
        for kind, v in [("FH", "f"), ("HH", "h")]
    ]
    path = write("t.pfw", "\n".join(map(json.dumps, [call, *names])))
    args = assert_round_trip(path)["traceEvents"][0]["args"]
    assert (args["host"], args["file"], args["bytes"]) == ("/h", "/f", 9)


@pytest.mark.parametrize("name", ["chrome/pytorch.json", "jaeger/hotrod.jaeger.json"])
def test_export_of_public_samples(name):
    assert_round_trip(sample(f"spans/{name}"))


def test_export_of_samples():
    run("export", "--to", "chrome", write("stacks", "main;a 3\nmain;b 4\n"), "-o", "out.json")
    assert run("export", "--to", "folded", "out.json").stdout == "main;a 3\nmain;b 4\n"


@pytest.mark.parametrize(
    "words, names", [("--process 6", ["access"]), ("--since 1s --until 2s", ["read"])]
)
def test_export_of_a_part(words, names):
    exported = assert_round_trip(write("input", LOG), *words.split())
    assert [e["name"] for e in exported["traceEvents"]] == names


def test_export_refuses_what_it_cannot_give():
    run("import", write("input", LOG))
    assert "stored run" in complaint("export", "--to", "chrome", "sonde.db")
    assert "empty" in complaint("export", "--to", "chrome", write("none", {"data": []}))
    cut = write("cut", LOG + "5 1800000003.0 read(")
    assert "cut short" in complaint("export", "--to", "chrome", cut, "--strict", "-o", "out.json")
    assert not Path("out.json").exists()
