"""Aggregate rows, and matching their resolution to the buckets."""

from collections import Counter

import pfw
import pytest
from harness import ROOT, document, keyed, run, sql, tables
from hypothesis import given
from hypothesis import strategies as st
from pfw import SECOND, call, folded

TRACES = ROOT / "examples/training/traces"
FIVE = ("--profile-granularity", "5s")
TOTALS = "SELECT sum(count) AS count, sum(time_ns) AS time_ns, sum(bytes) AS bytes FROM operations"


def reads(at, durations, sizes, **args):
    """The row that the tracer writes for these calls."""
    if len(durations) == 1:
        return folded("read", at, 1, dur=durations[0], ret=sizes[0], **args)
    for key, values in (("dur", durations), ("ret", sizes)):
        args |= {f"{key}_sum": sum(values), f"{key}_min": min(values), f"{key}_max": max(values)}
    return folded("read", at, len(durations), **args)


@pytest.mark.parametrize("mode", ["base", "selective", "full"])
def test_real_recordings_agree_however_they_were_folded(mode):
    """The figures are those of the loops in examples/training/train.py."""
    loads, saves = 4 * 3 * 12, 4 * 3
    calls = keyed(tables("calls", TRACES / mode, "--strict")["calls"], "name")
    want = {
        "open64": (loads + saves, None),
        "close": (loads + saves, None),
        "pread64": (loads * 4, loads << 20),
        "write": (saves * 128, saves << 19),
        "compute": (loads, None),
        "capture": (saves, None),
    }
    assert {name: (calls[name]["count"], calls[name]["bytes"]) for name in want} == want
    traced = Counter(record["name"] for record in pfw.read(TRACES / "base"))
    assert {name: row["count"] for name, row in calls.items()} == traced
    summary = tables("summary", TRACES / mode)["summary"][0]
    assert summary["profile_width_from"] == (None if mode == "base" else "trace")
    assert (summary["folded_calls"] or 0) in {
        "base": [0],
        "selective": range(1, summary["events"] // 2),
        "full": [summary["events"] - 8],  # The start and end records are never folded.
    }[mode]


def test_equal_keys_coalesce_and_keep_their_extremes():
    records = [
        reads(0, [10, 90], [5, 7], offset_min=4, offset_max=8),
        reads(0, [5], [100], offset=0),
        folded("all_reduce", 0, 2, cat="Comm", dur_sum=100, dur_min=50, dur_max=50, ret_sum=9),
    ]
    rows = sql("SELECT * FROM operations ORDER BY name", pfw.write("t.pfw", records))
    columns = "category origin file count time_ns min_ns max_ns bytes min_bytes max_bytes"
    assert [[row[column] for column in columns.split()] for row in rows] == [
        ["comm", "profile", None, 2, 100_000, 50_000, 50_000, None, None, None],
        ["posix", "profile", None, 3, 105_000, 5_000, 90_000, 112, 5, 100],
    ]
    assert (rows[1]["min_offset"], rows[1]["max_offset"]) == (0, 8)


def test_what_a_row_cannot_say_exactly_is_flagged():
    records = [
        reads(0, [1, 1, 1], [100, -1, 100]),
        folded("open", 0, 1, dur_sum=50, dur_min=10, dur_max=10, mode=420),
        folded("fread", 0, 2, cat="STDIO", dur_sum=2, ret_sum=6, ret_max=3, size_min=8, size_max=8),
    ]
    result = document("calls", pfw.write("t.pfw", records))
    calls = keyed(result["tables"]["calls"], "name")
    assert (calls["read"]["errors"], calls["open"]["count"], calls["fread"]["bytes"]) == (1, 5, 48)
    assert [warning.split(": ")[0] for warning in result["warnings"]] == [
        "t.pfw, line 2",
        "t.pfw, line 1",
    ]


def test_folded_calls_count_one_by_one_in_the_size_histogram():
    trace = pfw.write("t.pfw", [reads(0, [1] * 1000, [4096] * 1000)])
    [row] = tables("io", trace)["sizes"]
    assert (row["size"], row["reads"]) == ("up to 4 KiB", 1000)


def split(trace, *options):
    view = tables("io", trace, *FIVE, "--granularity", "1s", *options)["by_time"]
    return [[row[column] for column in ("count", "time_ns", "bytes", "estimated")] for row in view]


def test_splitting_gives_remainders_to_the_first_parts():
    trace = pfw.write("t.pfw", [reads(0, [10, 20, 20, 20, 20, 10, 50], [1] * 6 + [6])])
    assert split(trace) == [[2, 30_000, 3, True]] * 2 + [[1, 30_000, 2, True]] * 3
    weighted = split(trace, "--profile-distribution", "weighted")
    assert [row[1] for row in weighted] == [10_000, 20_000, 30_000, 40_000, 50_000]
    assert "~" in run("io", trace, *FIVE, "--granularity", "1s", "--view", "time").stdout


def test_a_stored_run_is_split_and_rolled_up_like_a_profile():
    trace = pfw.write("t.pfw", [call("read", at * SECOND, 10, ret=4) for at in (0, 1, 5)])
    run("import", trace, "--granularity", "4s")

    def view(granularity):
        rows = tables("io", "sonde.db", "--granularity", granularity)["by_time"]
        return [
            (row["start_ns"] // 10**9, row["count"], row["bytes"], row["estimated"]) for row in rows
        ]

    assert view("8s") == [(0, 3, 12, False)]
    assert view("2s") == [(0, 1, 4, True), (2, 1, 4, True), (4, 1, 2, True), (6, 0, 2, True)]
    assert "2s and 4s" in run("io", "sonde.db", "--granularity", "3s", status=2).stderr


CALLS = st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 2**40)), min_size=1, max_size=9)


@given(
    rows=st.lists(st.tuples(st.integers(0, 5), st.integers(1, 2), CALLS), min_size=1, max_size=8),
    granularity=st.sampled_from(["40ms", "625ms", "1s", "2.5s", "5s", "10s", "35s"]),
    distribution=st.sampled_from(["uniform", "weighted"]),
    align=st.sampled_from(["clock", "first"]),
)
def test_count_time_and_bytes_are_conserved(rows, granularity, distribution, align):
    records = [
        reads(at * 5 * SECOND, *zip(*calls, strict=True), pid=pid) for at, pid, calls in rows
    ]
    records.append(call("read", 7_654_321, 3, ret=2))
    calls = [(3, 2), *(pair for _, _, calls in rows for pair in calls)]
    options = [
        "--granularity",
        granularity,
        "--profile-distribution",
        distribution,
        "--align",
        align,
    ]
    assert sql(TOTALS, "-", *FIVE, *options, stdin=pfw.text(records)) == [
        dict(
            count=len(calls),
            time_ns=1000 * sum(time for time, _ in calls),
            bytes=sum(size for _, size in calls),
        )
    ]


@pytest.mark.parametrize(
    ("granularity", "nearest"),
    [("3s", "2.5s and 5s"), ("7", "5s and 10s"), ("1.5s", "1.25s and 2.5s")],
)
def test_a_granularity_that_does_not_fit_names_those_that_do(granularity, nearest):
    trace = pfw.write("t.pfw", [reads(0, [1], [1])])
    assert nearest in run("io", trace, *FIVE, "--granularity", granularity, status=2).stderr


def test_where_the_width_comes_from():
    rows = [reads(at * SECOND, [1], [1]) for at in (0, 4, 10)]
    end = call("end", 11 * SECOND, 0, cat="dftracer", cfg={"trace_interval_ms": 500})

    def width(records, *options):
        summary = tables("io", pfw.write("t.pfw", records), *options)["summary"][0]
        return (
            summary["profile_width_ns"] / 1e9,
            summary["profile_width_from"],
            summary["granularity_ns"] / 1e9,
        )

    assert width([*rows, end], "--profile-granularity", "250ms") == (0.25, "option", 0.5)
    assert width([*rows, end]) == (0.5, "trace", 0.5)
    assert width(rows) == (2, "bucket times", 2)
    assert width(rows[:1]) == (1, "tracer's default", 1)


def test_reconciling():
    records = [
        call("read", 1, 500, ret=9),
        reads(0, [1] * 3, [1] * 3),
        reads(SECOND, [1] * 4, [1] * 4),
    ]
    trace = pfw.write("t.pfw", records)
    assert sql(TOTALS, trace) == [dict(count=8, time_ns=507_000, bytes=16)]
    result = document("calls", trace, "--reconcile", "trace-wins")
    assert result["tables"]["calls"][0]["count"] == 5
    assert result["warnings"] == [
        "--reconcile trace-wins dropped folded calls of kind read (3 in all)"
    ]


def test_overlap_of_folded_calls_is_only_estimated():
    records = [call("forward", 0, 300_000, cat="compute"), reads(0, [400_000] * 2, [1] * 2)]
    layer = keyed(tables("io", pfw.write("t.pfw", records))["layers"], "layer")["posix"]
    assert (layer["busy_ns"], layer["hidden_pct"]) == (None, None)
    assert layer["bucket_hidden_pct"] == 100 * 300 / 800
