"""Real memray captures, against what memray itself reads in them."""

import hashlib
import json
from collections import Counter, defaultdict

import pytest
from harness import document, run, sample, sql, tables

CAPTURES = [
    "v11-basic",
    "v11-basic-native-aggregate",
    "v11-killed",
    "v11-mmap-native",
    "v11-threads-native",
    "v11py310-pymalloc",
    "v12-basic",
    "v12-basic-aggregate",
    "v12-threads-native",
    "v13-basic",
    "v13-basic-aggregate",
    "v13-basic-native",
    "v13-basic-raw",
    "v13-killed",
    "v13-mmap",
    "v13-mmap-aggregate",
    "v13-objects",
    "v13-objects-aggregate",
    "v13-pymalloc",
    "v13-threads",
    "v13-threads-native-aggregate",
    "v13ts-basic",
    "v13ts-basic-aggregate",
    "v13ts-clock-off",
    "v13ts-threads-native-raw",
]


def by_python_stack(metric, path):
    """[bytes, count] for each stack of (function, file, line), innermost first."""
    stacks = defaultdict(list)
    for row in sql("SELECT * FROM frames WHERE module IS NULL ORDER BY depth DESC", path):
        stacks[row["stack_id"]].append((row["function"], row["file"], row["line"] or 0))
    amounts = defaultdict(lambda: [0, 0])
    for row in sql(f"SELECT stack_id, value, count FROM samples WHERE metric = '{metric}'", path):
        amount = amounts[tuple(stacks[row["stack_id"]])]
        amount[0] += row["value"]
        amount[1] += row["count"]
    return amounts


def check_stacks(amounts, expected, count):
    assert sum(amount[0] for amount in amounts.values()) == expected["bytes"]
    assert sum(amount[1] for amount in amounts.values()) == count
    assert len(amounts) == expected["distinct_stacks"]
    for top in expected["top_stacks"]:
        found = amounts[tuple(map(tuple, top["stack"]))]
        assert found[0] == top["bytes"]
        assert found[1] == top["count"] or count != expected["count"]  # memray miscounts those.


@pytest.fixture(params=CAPTURES)
def capture(request):
    expected = json.loads(sample(f"memray/{request.param}.expected.json").read_text())
    return sample(f"memray/{request.param}.bin"), expected


def test_the_peak_and_the_leaks_are_memrays(capture):
    path, expected = capture
    result = document("heap", path)
    [heap] = result["tables"]["heap"]
    assert heap["peak_bytes"] == expected["peak_bytes"]
    assert heap["peak_pid"] == expected["pid"]
    assert heap["peak_rss_bytes"] == (expected["max_rss"] or None)
    assert heap["allocated_count"] == expected.get("allocations")
    assert heap["allocated_bytes"] == expected.get("allocated_bytes")
    assert heap["has_allocation_timestamps"] == ("timestamps_us" in expected)
    assert any("killed" in warning for warning in result["warnings"]) == ("killed" in path.name)

    run("import", path)
    for metric, key in (("peak", "at_peak"), ("leaked", "leaked")):
        count = expected.get("stored_counts", {}).get(key, expected[key]["count"])
        check_stacks(by_python_stack(metric, "sonde.db"), expected[key], count)
    leaks = sql("SELECT tid, sum(value) v FROM samples WHERE metric = 'leaked' GROUP BY 1", path)
    assert {str(row["tid"]): row["v"] for row in leaks} == expected["leaked_bytes_by_thread"]
    assert tables("heap", "sonde.db") == result["tables"]


def test_temporaries_and_events_are_memrays(capture):
    path, expected = capture
    if expected["aggregated"]:
        assert "--aggregate" in run("export", "--to", "allocations", path, status=1).stderr
        return
    temporary = expected["temporary_threshold_1"]
    run("import", path)
    check_stacks(by_python_stack("temporary", "sonde.db"), temporary, temporary["count"])
    [heap] = tables("heap", path, "--temporary-threshold", 0, "--table", "heap")["heap"]
    temporary = expected["temporary_threshold_0"]
    assert heap["temporary_bytes"] == temporary["bytes"]
    assert heap["temporary_count"] == temporary["count"]

    lines = run("export", "--to", "allocations", "--format", "json", path).stdout.splitlines()
    events = [json.loads(line) for line in lines]
    assert Counter(e["allocator"].upper() for e in events) == expected["records_by_allocator"]
    text = "".join(
        f"{e['tid']} {e['allocator'].upper()} {e['address']} {e['size_bytes'] or 0}\n"
        for e in events
    )
    assert hashlib.sha256(text.encode()).hexdigest() == expected["events_sha256"]
    times = [event["timestamp_us"] for event in events]
    if "timestamps_us" in expected:
        assert {"first": times[0], "last": times[-1], "sum": sum(times)} == expected[
            "timestamps_us"
        ]
    else:
        assert set(times) == {None}
