"""Views, the time grid, filters and system counters, against sums made in Python."""

import random
import re
import statistics
from collections import Counter, defaultdict
from posixpath import dirname

import pfw
import pytest
from harness import ROOT, document, keyed, run, sql, tables
from pfw import SECOND, T0, call, counter

CHANCE = random.Random(4)
RECORDS = [
    call(
        CHANCE.choice(["read", "write"]),
        CHANCE.randrange(300_000, 20 * SECOND),
        CHANCE.randrange(1, 5000),
        pid=CHANCE.randrange(2),
        tid=CHANCE.randrange(3),
        hostname=CHANCE.choice("ab"),
        fname=f"/d{CHANCE.randrange(2)}/part{CHANCE.randrange(12)}.h5",
        ret=CHANCE.randrange(1, 10**6),
    )
    for _ in range(600)
]
KEYS = {
    "time": lambda r: {"start_ns": (r["ts"] - T0) // SECOND * 10**9},
    "host": lambda r: {"host": r["args"]["hostname"]},
    "process": lambda r: KEYS["host"](r) | {"pid": r["pid"]},
    "thread": lambda r: KEYS["process"](r) | {"tid": r["tid"]},
    "kind": lambda r: {"kind": r["name"]},
    "call": lambda r: {"name": r["name"]},
    "directory": lambda r: {"directory": dirname(r["args"]["fname"])},
    "pattern": lambda r: {"pattern": re.sub(r"\d+", "[0-9]", r["args"]["fname"])},
    "file": lambda r: {"file": r["args"]["fname"]},
}


@pytest.mark.parametrize("view", [*KEYS, "time,process", "time,directory", "host,kind,pattern"])
def test_views(view):
    groups = defaultdict(list)
    for record in RECORDS:
        key = {
            name: value for part in view.split(",") for name, value in KEYS[part](record).items()
        }
        groups[tuple(key.items())].append(record)
    result = tables("io", pfw.write("t.pfw", RECORDS), "--view", view, "--granularity", "1s")
    rows = result["by_" + view.replace(",", "_")]
    assert len(rows) == len(groups)
    mean_us = statistics.mean(record["dur"] for record in RECORDS)
    for row in rows:
        group = groups[tuple((name, row[name]) for name in key)]
        time_us, size = sum(r["dur"] for r in group), sum(r["args"]["ret"] for r in group)
        threads = Counter()
        for r in group:
            threads[r["args"]["hostname"], r["pid"], r["tid"]] += r["dur"] * 1000
        assert (row["count"], row["time_ns"], row["bytes"]) == (len(group), time_us * 1000, size)
        assert row["bandwidth"] == pytest.approx(size / time_us * 1e6)
        assert row["ops_per_s"] == pytest.approx(len(group) / time_us * 1e6)
        assert row["slope"] == pytest.approx(time_us / len(group) / mean_us)
        assert (row["threads"], row["busiest_ns"]) == (len(threads), max(threads.values()))
        assert (
            threads[row["busiest_host"], row["busiest_pid"], row["busiest_tid"]]
            == row["busiest_ns"]
        )
    order = [row["start_ns"] if "time" in view else -row["time_ns"] for row in rows]
    assert order == sorted(order)


@pytest.mark.parametrize(
    ("length_us", "granularity_ms"),
    [(499_998, 1), (500_000, 10), (49 * SECOND, 100), (10**10, 10**5)],
)
def test_the_default_granularity_gives_at_most_500_buckets(length_us, granularity_ms):
    trace = pfw.write("t.pfw", [call("read", 1, 0), call("read", length_us, 0)])
    assert tables("io", trace)["summary"][0]["granularity_ns"] == granularity_ms * 10**6


def test_alignment():
    trace = pfw.write("t.pfw", [call("read", 1_100_000, 1), call("read", 900_000, 1)])
    for align, start, counts in (("clock", T0, [1, 1]), ("first", T0 + 900_000, [2])):
        result = tables("io", trace, "--granularity", "1s", "--align", align)
        assert result["summary"][0]["started_ns"] == str(start * 1000)
        assert [row["count"] for row in result["by_time"]] == counts


def count(*words):
    return sum(row["count"] for row in tables("calls", *words)["calls"])


def test_a_window_is_half_open_by_start_and_snaps_on_a_stored_run():
    trace = pfw.write("t.pfw", [call("read", at * SECOND // 2, SECOND, ret=at) for at in range(10)])
    window = ("--since", "1.5s", "--until", "3")
    result = tables("io", trace, *window)
    assert (result["summary"][0]["bytes"], result["sizes"][0]["count"]) == (3 + 4 + 5, 3)
    assert count(trace, *window) == 3
    run("import", trace, "--granularity", "1s")
    result = document("calls", "sonde.db", *window)
    assert result["tables"]["calls"][0]["bytes"] == 2 + 3 + 4 + 5
    assert "widened to whole buckets of 1s" in result["warnings"][0]
    assert "--since" in run("io", trace, "--since", "1h", status=1).stderr


def test_process_and_thread_filters():
    named = pfw.meta("thread_name", "loader 1", "thread_name") | {"tid": 2}
    named["args"]["hostname"] = "b"
    rank = pfw.meta("PR", "rank", 7, pid=0)
    rank["args"]["hostname"] = "a"
    trace = pfw.write("t.pfw", [*RECORDS, named, rank])
    threads = Counter((r["args"]["hostname"], r["pid"], r["tid"]) for r in RECORDS)

    def matching(hosts, pids, tids=range(3)):
        return sum(threads[host, pid, tid] for host in hosts for pid in pids for tid in tids)

    assert count(trace, "--process", "1") == matching("ab", [1])
    assert count(trace, "--process", "b:*,rank:7") == matching("b", [0, 1]) + matching("a", [0])
    assert count(trace, "--thread", "0") == matching("ab", [0, 1], [0])
    assert count(trace, "--thread", "loader*") == matching("b", [1], [2])
    assert "no process matches" in run("io", trace, "--process", "99", status=1).stderr
    assert "--thread" in run("io", trace, "--thread", "99", status=1).stderr


def test_system_counters_join_the_time_view_once_for_each_host():
    iowait, busy_us = [1, 9, 2, 30], [10, 70, 30, 400]
    records = [call("read", at * SECOND, us, hostname="a") for at, us in enumerate(busy_us)]
    for at, value in enumerate(iowait):
        records += [
            counter("cpu", at * SECOND, hostname="a", iowait_pct=value),
            counter("cpu", at * SECOND, hostname="b", iowait_pct=50),
            counter("memory", at * SECOND, hostname="a", Dirty=4 - at, MemAvailable=1000),
            *(
                counter(f"cpu{core}", at * SECOND, hostname="a", iowait_pct=core)
                for core in range(11)
            ),
        ]
    views = ("--view", "time", "--view", "time,host")
    result = tables("io", pfw.write("t.pfw", records), "--granularity", "1s", *views)
    assert [row["sys_cpu_iowait_pct"] for row in result["by_time"]] == [
        (v + 50) / 2 for v in iowait
    ]
    rows = keyed(result["by_time_host"], "host", "bucket")
    assert (rows["a", 1]["sys_cpu_iowait_pct"], rows["a", 1]["count"]) == (9, 1)
    assert (rows["a", 1]["sys_core_iowait_pct_max"], rows["a", 1]["sys_core_iowait_pct_p95"]) == (
        10,
        9.5,
    )
    assert (rows["b", 1]["sys_mem_dirty"], rows["b", 1]["count"]) == (None, 0)
    r = {
        key: row["io_time_correlation"]
        for key, row in keyed(result["system"], "host", "counter").items()
    }
    assert r["a", "sys_cpu_iowait_pct"] == pytest.approx(statistics.correlation(iowait, busy_us))
    assert r["a", "sys_mem_dirty"] == pytest.approx(statistics.correlation([4, 3, 2, 1], busy_us))
    assert r["b", "sys_cpu_iowait_pct"] is None


def test_the_real_node_counters():
    trace = ROOT / "examples/training/traces/counters"
    samples = [record for record in pfw.read(trace) if record["ph"] == 2]
    [row] = tables("io", trace, "--granularity", "1h", "--align", "first", "--strict")["by_time"]
    for column, name, key in (
        ("cpu_user_pct", "cpu", "user_pct"),
        ("mem_dirty", "memory", "Dirty"),
    ):
        want = statistics.mean(sample["args"][key] for sample in samples if sample["name"] == name)
        assert row[f"sys_{column}"] == pytest.approx(want)
    stored = sql("SELECT count(*) AS n FROM counters", trace)
    assert stored == [{"n": sum(len(sample["args"]) - 1 for sample in samples)}]
