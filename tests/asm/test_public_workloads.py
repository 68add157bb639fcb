"""The public rocprofiler files, against the figures that come with them."""

import json
from collections import Counter, defaultdict

import pytest
from harness import document, keyed, run, sample, sql, tables

PLACE = ("pid", "code_object", "code_offset")


def counts(text):
    return {name: int(n) for name, n in map(str.split, text.split(", "))} if text else {}


def check(row, expected):
    for name in "count", "issued", "stalled":
        assert row[name] == expected[name]
    assert row["active_lanes_pct"] == pytest.approx(expected["active_thread_percent"], abs=1e-4)
    assert row["occupancy_pct"] == pytest.approx(expected["wave_occupancy_percent"], abs=1e-4)
    if "stall_reasons" in row:
        assert counts(row["stall_reasons"]) == expected["stall_reasons"]
        assert counts(row["instruction_types"]) == expected["inst_types"]


@pytest.fixture(params=["as recorded", "imported"])
def given(request):
    def give(path):
        if request.param == "as recorded":
            return path
        run("import", path)
        return "sonde.db:latest"

    return give


@pytest.mark.parametrize("name", ["vcopy-mi300x", "synthetic-two-process", "synthetic-clobbered"])
def test_workload(name, given):
    folder = sample(f"rocprof/{name}")
    expected = json.loads((folder / "expected.json").read_text())
    source = given(folder)

    rows = keyed(sql("SELECT * FROM instructions", source), *PLACE)
    named = defaultdict(dict)
    for row in sql("SELECT * FROM instruction_counts", source):
        named[(*map(row.get, PLACE), row["dimension"])][row["name"] or ""] = row["count"]
    wanted = keyed(expected["instructions"], "pid", "code_object_id", "offset")
    assert rows.keys() == wanted.keys()
    for place, want in wanted.items():
        row = rows[place]
        check(row, want)
        assert (row["text"], row["source"] or "") == (want["instruction"], want["comment"])
        assert (row["symbol"], row["kernel"]) == (want["symbol"], want["symbol_kernel"])
        assert named[(*place, "stall")] == want["stall_reasons"]
        assert named[(*place, "type")] == want["inst_types"]
        assert named[(*place, "kernel")] == want["count_by_dispatch_kernel"]

    result = document("asm", source)
    [totals] = result["tables"]["totals"]
    check(totals, expected["totals"])
    assert totals["in_unknown_code"] == expected["totals"]["unresolved_pc_samples"]
    assert totals["without_kernel"] == expected["totals"]["samples_without_dispatch"]
    assert totals["instructions"] == expected["instruction_rows"]["rows"]
    assert totals["sampled_instructions"] == expected["instruction_rows"]["sampled"]
    kernels = keyed(result["tables"]["kernels"], "kernel")
    assert kernels.keys() == {want["kernel"] for want in expected["kernels"] if want["count"]}
    calls = keyed(tables("calls", source)["calls"], "name")
    for want in expected["kernels"]:
        if want["count"]:
            check(kernels[want["kernel"]], want)
        if want["kernel"]:
            call = calls[want["kernel"]]
            assert (call["count"], call["time_ns"]) == (want["dispatches"], want["duration_ns"])

    warnings = "\n".join(result["warnings"])
    for skipped in expected["skipped_isa"]:
        overwritten = skipped["reason"] == "no_results_for_pid"
        assert ("overwritten" if overwritten else "no load_base") in warnings

    lines = tables("asm", source, "--by", "line")["lines"]
    for ours, theirs in ("count", "outermost_count"), ("innermost_count", "innermost_count"):
        assert sum(row[ours] for row in lines) == totals["count"]
        assert +Counter({(r["file"], r["line"]): r[ours] for r in lines if r["file"]}) == +Counter(
            {(r["file"], r["line"]): r[theirs] for r in expected["source_lines"]}
        )


def test_csv(given):
    folder = sample("rocprof/csv")
    for want in json.loads((folder / "expected.json").read_text())["files"]:
        source = given(folder / want["file"])
        check(tables("asm", source)["totals"][0], want)
        rows = sql("SELECT * FROM instructions", source)
        assert len(rows) == want["distinct_instruction_and_comment"]
        assert {tuple(map(row.get, PLACE)) for row in rows} == {(None, None, None)}
        by_comment = Counter()
        for row in rows:
            by_comment[row["source"] or ""] += row["count"]
        assert by_comment == want["count_by_comment"]
