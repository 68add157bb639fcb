"""With --align first, the figures that DFAnalyzer's rules give for the public samples."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import pytest
from harness import document, keyed, run, sample, sql, tables

FIRST = ("--align", "first")
RULES_2025 = ("--preset", Path(__file__).with_name("dlio-2025.yaml"))


def expected(name):
    text = sample(f"dftracer/expected/{name}").read_text()
    return json.loads(text) if name.endswith(".json") else list(csv.DictReader(text.splitlines()))


def ns(seconds):
    return round(float(seconds) * 1e6) * 1000


@pytest.fixture(params=["files", "database"])
def dlio(request):
    def analyse(*options):
        trace = sample("dftracer/real/dlio-unet3d.tar.gz")
        options = (*FIRST, "--granularity", "1s", *options)
        if request.param == "database":
            run("import", trace, *options)
            trace, options = "sonde.db", ()
        return tables("io", trace, *options, "--run-busy", "--view", "time,layer")

    return analyse


def test_layers_under_the_2026_rules(dlio):
    result, want = dlio(), expected("dlio-2026-summary.json")
    layers, estimates = (
        keyed(result["layers"], "layer"),
        keyed(result["bucket_overlap"], "layer", "rule"),
    )
    assert layers.keys() == want.keys()
    for name, figures in want.items():
        layer, estimate = layers[name], estimates[name, "busiest"]
        got = {
            "count": layer["count"],
            "size_bytes": layer["bytes"] or 0,
            "time_sum_s": layer["time_ns"],
            "time_proc_max_s": estimate["time_ns"],
            "u_time_s": estimate["exposed_ns"],
            "u_count": estimate["exposed_count"],
            "u_size_bytes": estimate["exposed_bytes"],
            "union_all_s": layer["run_busy_ns"],
            "union_per_pid_s": layer["busy_ns"],
            "union_per_pid_outside_compute_s": layer["exposed_ns"],
        }
        for key, value in figures.items():
            assert got[key] == (ns(value) if key.endswith("_s") else value), (name, key)
    assert layers["reader_posix"]["hidden_pct"] == 0
    assert round(layers["reader_posix"]["bucket_hidden_pct"]) == 45
    assert round(estimates["reader_posix", "busiest"]["hidden_pct"]) == 55


def test_time_ranges_under_the_2026_rules(dlio):
    rows, want = (
        keyed(dlio()["by_time_layer"], "layer", "bucket"),
        expected("dlio-2026-time-range.csv"),
    )
    assert len(rows) == len(want)
    for line in want:
        row = rows[line["layer"], int(line["time_range"])]
        assert row["count"] == int(line["count"])
        assert row["time_ns"] == int(line["time_sum_us"]) * 1000
        assert row["busiest_ns"] == int(line["time_proc_max_us"]) * 1000
        assert (row["bytes"] or 0) == int(line["size_bytes"])
        assert row["threads"] == int(line["proc_names"])
        if line["u_time_proc_max_us"]:
            assert row["bucket_exposed_busiest_ns"] == int(line["u_time_proc_max_us"]) * 1000


def test_the_layer_figures_that_dfanalyzer_published_in_2025(dlio):
    result, want = dlio(*RULES_2025), expected("dlio-2025-summary.json")
    layers, estimates = (
        keyed(result["layers"], "layer"),
        keyed(result["bucket_overlap"], "layer", "rule"),
    )
    assert result["summary"][0]["job_time_ns"] == ns(want["job_time_s"])
    assert sum(layer["count"] for layer in layers.values()) == want["total_count"]
    assert layers.keys() == want["layers"].keys()
    for name, figures in want["layers"].items():
        layer, estimate = layers[name], estimates[name, "sum"]
        assert (layer["count"], layer["time_ns"]) == (figures["count"], ns(figures["time_s"]))
        assert (layer["bytes"] or 0) == figures["size_bytes"]
        assert round(layer["ops_per_s"], 3) == figures["ops_per_s"]
        if "bandwidth_mib_s" in figures:
            assert round(layer["bandwidth"] / 2**20, 3) == figures["bandwidth_mib_s"]
        if "u_time_s" in figures:
            assert estimate["exposed_ns"] == ns(figures["u_time_s"])
            assert estimate["exposed_count"] == figures["u_count"]
            assert estimate["exposed_bytes"] == figures["u_size_bytes"]
            assert round(layer["bucket_hidden_pct"]) == figures["overlap_pct"]["time_s"]


def test_the_time_ranges_that_dfanalyzer_printed_in_2025(dlio):
    rows = keyed(dlio(*RULES_2025)["by_time_layer"], "layer", "bucket")
    want = expected("dlio-2025-time-range.csv")
    assert len(rows) == len(want)
    for line in want:
        row = rows[line["layer"], int(line["time_range"])]
        assert (row["count"], row["time_ns"]) == (int(line["count"]), ns(line["time_s"]))
        assert (row["bytes"] or 0) == int(line["size_bytes"])
        assert row["slope"] == pytest.approx(float(line["ops_slope"]), abs=1e-6)
        if line["u_time_s"]:
            assert row["bucket_exposed_ns"] == ns(line["u_time_s"])


@pytest.mark.parametrize("name", ["hybrid-letters.pfw", "hybrid-numeric-ns.pfw.gz"])
def test_hybrid_rows_at_every_granularity(name):
    cases = defaultdict(list)
    for line in expected("hybrid.csv"):
        cases[line["granularity_s"], line["distribution"], line["merge"]].append(line)
    assert len(cases) >= 12
    query = """SELECT start_ns / width_ns AS bucket, name, sum(count) AS count,
               category || CASE WHEN file LIKE '%/data%' THEN '_reader'
                   WHEN file LIKE '%/checkpoint%' THEN '_checkpoint' ELSE '' END AS cat,
               sum(time_ns) AS time_ns, total(bytes) AS bytes FROM operations GROUP BY 1, 2, 4"""
    for (granularity, distribution, merge), want in cases.items():
        options = ["--granularity", granularity, "--profile-distribution", distribution]
        options += ["--reconcile", "sum" if merge == "sum" else "trace-wins"]
        rows = sql(query, sample(f"dftracer/made/{name}"), *FIRST, *options)
        rows = keyed(rows, "bucket", "cat", "name")
        assert len(rows) == len(want)
        for line in want:
            row = rows[int(line["time_range"]), line["cat"], line["func_name"]]
            assert row["count"] == int(line["count"])
            assert row["time_ns"] == pytest.approx(float(line["time_us"]) * 1000, abs=1)
            # Upstream loses the remainder of a size that it splits, which is at most a byte a row.
            assert 0 <= row["bytes"] - int(line["size_bytes"]) <= (merge == "upstream")


def kinds(result):
    return {
        row["kind"].replace("process", "pctl"): dict(
            count=row["count"], time_us=row["time_ns"] // 1000, bytes=row["bytes"] or 0
        )
        for row in result["tables"]["kinds"]
    }


def test_a_selective_trace_has_the_totals_of_the_full_one():
    trace, want = sample("dftracer/made/dlio-selective.tar.gz"), expected("dlio-selective.json")
    result = document("io", trace, *FIRST)
    summary = result["tables"]["summary"][0]
    assert summary["events"] == want["total_calls"]
    assert summary["folded_calls"] == want["calls_in_aggregates"]
    assert summary["started_ns"] == str(want["origin_us"] * 1000)
    assert kinds(result) == want["posix_sum"]


def test_letting_traces_win_drops_calls_and_says_so():
    trace, want = sample("dftracer/made/dlio-selective.tar.gz"), expected("dlio-selective.json")
    result = document("io", trace, *FIRST, "--reconcile", "trace-wins")
    assert kinds(result) == want["posix_trace_wins_proc_time"]
    assert any("kind read (6,399 in all)" in warning for warning in result["warnings"])
    by_file = kinds(document("io", trace, *FIRST, "--reconcile", "trace-wins", "--view", "file"))
    # With the file in its key, upstream also loses the forks, which have none.
    assert by_file.pop("pctl") == want["posix_sum"]["pctl"]
    assert by_file == want["posix_trace_wins_file_proc_time"]


@pytest.mark.parametrize("granularity", ["1", "5"])
def test_system_columns(granularity):
    trace = sample("dftracer/made/sys-two-hosts.pfw")
    view = tables("io", trace, *FIRST, "--granularity", granularity, "--view", "time,host")
    rows = keyed(view["by_time_host"], "host", "bucket")
    want = [line for line in expected("sys-two-hosts.csv") if line["granularity_s"] == granularity]
    assert len(rows) == len(want)
    for line in want:
        row = rows[line["host"], int(line["time_range"])]
        for column in filter(lambda column: column.startswith("sys_"), line):
            assert row[column] == (pytest.approx(float(line[column])) if line[column] else None)
