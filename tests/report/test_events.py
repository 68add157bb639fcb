"""The events, trees and curves that a page holds, without a browser."""

from pathlib import Path

import pfw
from harness import run, tables
from pages import TRACES, embedded
from traces import Span, jaeger, write


def test_the_trees_are_those_of_the_command_line_even_under_a_filter():
    parts = embedded(TRACES / "base", "--since", "300ms")
    trees = [part for part in parts["tree"] if "tree" in part]
    assert len(trees) > 10
    for part in trees[:: len(trees) // 4]:
        wanted = tables("calls", TRACES / "base", "--event", part["root"][0]["number"])["tree"]
        assert [{key: row[key] for key in wanted[0]} for row in part["tree"]] == wanted


def test_the_headline_names_an_operator_and_not_the_marks_around_it():
    def event(name, category, at, duration, tid=1):
        return dict(ph="X", name=name, cat=category, ts=at, dur=duration, pid=1, tid=tid)

    events = [
        event("PyTorch Profiler (0)", "Trace", 0, 9000, "PyTorch Profiler"),
        event("step", "user_annotation", 10, 8000),
        event("aten::linear", "cpu_op", 100, 5000),
        event("aten::copy_", "cpu_op", 200, 1500),
        event("aten::copy_", "cpu_op", 2000, 1500),
    ]
    (headline,) = embedded(write("t.json", {"traceEvents": events}))["events"][0]["headline"]
    assert headline["text"] == (
        "The slowest operator, `aten::linear`, took 5.00 ms. "
        "Its largest part, 3.00 ms, was 2 calls of `aten::copy_`."
    )


def test_calls_side_by_side_count_once_in_the_headline():
    spans = [Span("ride", 1, 0, 0, 100), Span("query", 2, 1, 10, 40, "db")]
    spans += [Span("route", 3 + i, 1, 60, 30) for i in range(3)]
    (headline,) = embedded(write("t.json", jaeger(spans)))["events"][0]["headline"]
    assert headline["text"].endswith("took 100 us. Its largest part, 40.0 us, was `query` in db.")


def headline_of(*words):
    return embedded(*words)["events"][0]["headline"][0]["text"]


def test_the_largest_part_is_a_names_time_in_all_branches():
    spans = [Span("build", 1, 0, 0, 100), Span("link", 2, 1, 0, 30)]
    spans += [Span("parse", 3, 1, 30, 45), Span("parse", 4, 3, 30, 20), Span("lex", 5, 3, 50, 5)]
    assert "part, 40.0 us, was the own time of 2 calls of `parse`" in headline_of(
        write("t.json", jaeger(spans))
    )


def test_the_headline_of_a_range_counts_only_the_time_in_it():
    spans = [Span("ride", 1, 0, 0, 100_000), Span("query", 2, 1, 0, 55_000, "db")]
    spans += [Span("route", 3 + i, 1, 55_000 + 15_000 * i, 15_000, "map") for i in range(3)]
    spans += [Span("tip", 9, 0, 95_000, 40_000, trace=2)]
    words = [write("t.json", jaeger(spans)), "--granularity", "10ms"]
    assert headline_of(*words, "--since", "50ms", "--until", "80ms") == (
        "The slowest request in this range, `ride`, took 30.0 ms of it (100 ms in all). "
        "Its largest part there, 25.0 ms, was 2 calls of `route` in map."
    )
    assert headline_of(*words, "--since", "90ms") == (
        "The slowest request in this range, `tip`, took 40.0 ms."
    )


def test_clangs_sums_are_no_events_and_no_threads():
    part = dict(ph="X", name="Parse", ts=0, dur=5, pid=1, tid=1)
    path = write("t.json", [part, part | dict(name="Total Parse", tid=2, args={"avg ms": 0})])
    parts = embedded(path)
    (summary,) = parts["overview"][0]["summary"]
    assert (summary["events"], summary["threads"]) == (1, 1)
    assert len(parts["events"][0]["events"]) == len(parts["events"][0]["tracks"]) == 1
    for words, name in [([], "Parse"), (["--category", "summary"], "Total Parse")]:
        (row,) = tables("calls", path, "--slowest", 5, *words)["slowest"]
        assert row["name"] == name


def test_a_long_call_is_drawn_over_its_duration():
    calls = [pfw.call("read", 500_000, 3_000_000, ret=6000), pfw.call("read", 4_500_000, 0)]
    trace = pfw.write("t.pfw", calls)
    parts = embedded(trace, "--granularity", "1s")
    rates = [row["read"] for row in parts["timeline"][0]["I/O bandwidth"]]
    assert rates == [1000, 2000, 2000, 1000, 0]
    assert [row["1"] / 1e9 for row in parts["io"][0]["heat_map"]] == [0.5, 1, 1, 0.5, 0]
    later = embedded(trace, "--granularity", "1s", "--since", "2s")
    assert [row["read"] for row in later["timeline"][0]["I/O bandwidth"]] == [2000, 1000, 0]
    assert [row["duration_ns"] for row in later["events"][0]["events"]] == [3 * 10**9, 0]


def test_the_longest_events_are_kept_with_any_number_of_threads():
    line = (
        '{"name":"read","cat":"POSIX","pid":%d,"tid":1,"ts":%d,"dur":%d,"ph":"X","args":{"n":%d}}\n'
    )
    durations = [i * 7919 % 210_001 for i in range(210_000)]
    for pid in (1, 2):
        Path(f"{pid}.pfw").write_text(
            "".join(line % (pid, pfw.T0 + i, durations[i], i) for i in range(pid - 1, 210_000, 2))
        )
    parts = embedded("1.pfw", "2.pfw", "-j", 2)
    kept = parts["events"][0]["events"]
    assert [row["duration_ns"] // 1000 for row in kept] == sorted(durations)[::-1][:100_000]
    assert parts["events"][0]["totals"][0]["folded"] == 110_000
    assert "110,000 of 210,000 events are drawn only as density" in parts["folded"][0]
    assert parts == embedded("1.pfw", "2.pfw", "-j", 1)


def test_without_events_the_totals_are_the_same():
    whole, plain = embedded(TRACES / "base"), embedded(TRACES / "base", "--no-events")
    assert whole["events"][0]["events"] and plain["events"] == [{}]
    assert whole["calls"] == plain["calls"]


def test_no_secret_of_a_label_is_in_the_page():
    tags = {"db.password": "hunter2", "url": "https://me:hunter2@example.org/", "rows": "plain"}
    text = run("report", write("t.json", jaeger([Span("get", tags=tags)]))).stdout
    assert "plain" in text and "hunter2" not in text


def test_a_recording_has_its_answer_its_own_code_and_its_heap():
    Path("a.py").write_text("import time\nkept = bytearray(5 << 20)\ntime.sleep(0.05)\n")
    run("record", "--cpu", "--heap", "--allocation-timestamps", "--", "/usr/bin/python3", "a.py")
    lines = embedded("sonde.data")["heap_lines"][0]
    for table in ("peak_lines", "leaked_lines", "live_lines"):
        assert (lines[table][0]["line"], lines[table][0]["source"]) == (
            2,
            "kept = bytearray(5 << 20)",
        )
    run("record", "--", "/usr/bin/python3", "a.py")
    parts = embedded("sonde.data")
    wall = tables("summary", "sonde.data")["wall"]
    assert [row["wall_ns"] for row in parts["answer"][0]["wall"]] == [r["wall_ns"] for r in wall]
    sources = [row["text"] for part in parts["own_profile"] for row in part.get("sources", [])]
    assert "time.sleep(0.05)" in sources


def test_the_page_says_how_many_trees_did_not_fit():
    """A step has 101 rows, so 199 of the 300 fit. The other 100 events are one of each name."""
    calls = []
    for step in range(300):
        calls.append(pfw.call("step", 1000 * step, 900, cat="app"))
        calls += [pfw.call(f"call{i}", 1000 * step + 1 + 2 * i, 1) for i in range(100)]
    parts = embedded(pfw.write("t.pfw", calls))
    assert sum("tree" in part for part in parts["tree"]) == 20_000 // 101 + 1
    assert any("no room for those of 101 of 400 slow events" in note for note in parts["folded"])
    assert not any("Trees" in note for note in embedded(pfw.write("t.pfw", calls[:101]))["folded"])
