"""`sonde gpu` on PyTorch's traces: where the time goes, and who is to blame."""

import itertools
import json
from pathlib import Path

import pytest
from gpu_files import ALL_REDUCE, GEMM, Trace, training
from harness import document, keyed, run, sql, tables
from hypothesis import given
from hypothesis import strategies as st

US = 1000


def causes(*words, column="window_ns"):
    rows = tables("gpu", *words)["idle"]
    return {(row["cause"], row["name"]): row[column] / US for row in rows if row[column]}


def findings(*words):
    return {row["rule"]: row for row in tables("gpu", *words)["findings"]}


def test_a_slow_data_loader_is_named():
    path = training().write("t.json")
    assert document("gpu", path)["lead"] == (
        "The GPU computes for 18% of each step; most of the rest it waits for the host, "
        "in `DataLoader.__next__`."
    )
    assert causes(path) == {
        ("host", "DataLoader.__next__"): 4 * 800,
        ("host", "aten::linear"): 4 * 15,
        ("queued", None): 4 * 5,
    }
    (finding,) = findings(path).values()
    assert (finding["rule"], finding["name"]) == ("starved_gpu", "DataLoader.__next__")
    assert finding["stake_ns"] == 4 * 815 * US


def test_a_busy_gpu_has_no_finding():
    result = document("gpu", training(load=5, gemm=975).write("t.json"))
    assert "98% of each step; the kernel with the most time is `gemm<…>`" in result["lead"]
    assert not result["tables"]["findings"]


def test_a_kernel_has_its_launch_operator_and_python_function():
    path = training(steps=2).write("t.json")
    (kernel,) = tables("gpu", path)["kernels"]
    assert (kernel["name"], kernel["short_name"], kernel["count"]) == (GEMM, "gemm<…>", 2)
    assert (kernel["operator"], kernel["python"]) == ("aten::addmm", "train.py(12): step")
    assert (kernel["time_ns"], kernel["launch_delay_ns"]) == (360 * US, 5 * US)
    launches = tables("gpu", path, "--table", "launches")["launches"]
    assert [(row["step"], row["launch"]) for row in launches] == [
        (step, "cudaLaunchKernel") for step in (1, 2)
    ]


def test_percentiles_are_exact():
    trace = Trace()
    for i in range(101):
        trace.work("k", 200 * i, 200 * i + i)
    (kernel,) = tables("gpu", trace.write("t.json"))["kernels"]
    figures = [kernel[f"{name}_ns"] / US for name in ("min", "p50", "p95", "p99", "max", "mean")]
    assert figures == [0, 50, 95, 99, 100, 50]


NAMES = {"compute": "k", "communication": ALL_REDUCE, "memory": "Memcpy HtoD (Pinned -> Device)"}
WORK = st.tuples(
    st.sampled_from(list(NAMES)), st.integers(0, 90), st.integers(1, 20), st.booleans()
)


@given(st.lists(WORK, min_size=1, max_size=14))
def test_times_equal_a_count_of_microseconds(pieces):
    trace, busy = Trace(), {kind: set() for kind in NAMES}
    trace.host("cpu_op", "aten::add", 30, 60)
    for stream, (kind, start, length, launched) in enumerate(pieces):
        trace.work(NAMES[kind], start, start + length, launched and (start - 4, start - 2), stream)
        busy[kind] |= set(range(start, start + length))
    result = tables("gpu", trace.write("t.json"))
    (device,) = result["devices"]
    anything = set().union(*busy.values())
    span = max(anything) + 1 - min(anything)
    assert (device["span_ns"], device["idle_ns"]) == (span * US, (span - len(anything)) * US)
    assert {kind: device[f"{kind}_ns"] / US for kind in busy} == {
        k: len(v) for k, v in busy.items()
    }
    if busy["communication"]:
        hidden = len(busy["communication"] & busy["compute"]) / len(busy["communication"])
        assert device["overlap_pct"] == pytest.approx(100 * hidden)
    assert sum(row["idle_ns"] for row in result["idle"]) == device["idle_ns"]
    assert sum(row["time_ns"] for row in result["idle"]) == (span - len(busy["compute"])) * US


def test_each_kind_of_gap_has_its_cause():
    trace = Trace()
    trace.work("a", 10, 100, (0, 1))
    trace.work("b", 104, 200, (1, 2))
    trace.work("c", 207, 300, (2, 3), stream=9)
    trace.work("d", 800, 900, (3, 4), stream=9)
    trace.host("cpu_op", "aten::item", 5, 912)
    trace.host("cuda_runtime", "cudaStreamSynchronize", 6, 912)
    trace.host("cuda_runtime", "cudaFree", 912, 1500)  # It began on an idle GPU.
    trace.work("Memcpy HtoD (Pinned -> Device)", 1530, 1600, (1520, 1530))
    trace.work("e", 1650, 1700)
    assert causes(trace.write("t.json")) == {
        ("queued", None): 4,
        ("stream", "b"): 7,
        ("held", None): 500,
        ("sync", "cudaStreamSynchronize in aten::item"): 12,
        ("host", "cudaFree"): 588,
        ("host", None): 20,
        ("host", "cudaMemcpyAsync"): 10,
        ("copy", "Memcpy HtoD (Pinned -> Device)"): 70,
        ("unknown", None): 50,
    }


def test_the_thread_of_the_backward_pass_waits_for_the_main_one():
    trace = Trace()
    trace.work("a", 5, 10, (0, 1))
    trace.host("python_function", "train.py(3): log", 10, 500)
    trace.host("python_function", "<built-in function sleep>", 20, 490)
    trace.host("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 500, 600, tid=2)
    trace.work("b", 600, 610, (590, 600), tid=2)
    expected = {("host", "train.py(3): log"): 490, ("host", "MmBackward0"): 100}
    assert causes(trace.write("t.json")) == expected


def rank_of(rank, compute, clock=0, group=True, **options):
    """Three steps of 1,000 us, each of a kernel and then an all-reduce to its end."""
    trace = Trace(rank, **options)
    args = {"In msg nelems": 250, "dtype": "Float"}
    if group:
        args |= {"Process Group Name": "0", "Process Group Ranks": "[0, 1, 2]"}
    for step in range(3):
        at = clock + 1000 * step
        trace.step(step, at, at + 1000)
        trace.work("k", at, at + compute, (at, at))
        trace.work(ALL_REDUCE, at + compute, at + 1000, (at + 1, at + 2), stream=20, **args)
    return trace.write(f"ranks/{rank}.json")


@pytest.mark.parametrize("clock", [0, 60_000_000])
def test_a_straggler_is_named_whatever_the_clocks(clock):
    rank_of(0, 200, clock), rank_of(1, 900), rank_of(2, 300)
    result = document("gpu", "ranks")
    assert result["lead"].endswith("most of the rest they wait in collectives for rank 1.")
    steps = keyed(result["tables"]["steps"], "step", "rank")
    assert [steps[1, rank]["wait_ns"] / US for rank in range(3)] == [700, 0, 600]
    assert {(row["waited_for"], row["time_ns"]) for row in steps.values()} == {(1, 1000 * US)}
    assert findings("ranks")["straggler"]["name"] == "rank 1"
    assert findings("ranks")["exposed_communication"]["stake_ns"] == 300 * US
    assert keyed(result["tables"]["kernels"], "name")[ALL_REDUCE]["bytes"] == 9 * 1000


def test_collectives_that_cannot_be_matched_blame_no_rank():
    rank_of(0, 200, 60_000_000, group=False), rank_of(1, 900, group=False)
    assert {cause for cause, _ in causes("ranks")} == {"communication"}


def test_two_nodes_with_one_pid_and_one_device_number_are_two_gpus():
    rank_of(0, 400, pid=1), rank_of(8, 400, pid=1)
    devices = tables("gpu", "ranks")["devices"]
    assert [(row["rank"], row["device"], row["compute_ns"]) for row in devices] == [
        (rank, 0, 1200 * US) for rank in (0, 8)
    ]
    assert keyed(tables("io", "ranks")["layers"], "layer")["kernel"]["busy_ns"] == 6000 * US
    run("import", "ranks")
    for source in "ranks", "sonde.db":
        assert sql("SELECT pid, rank FROM processes ORDER BY rank", source) == [
            dict(pid=1, rank=rank) for rank in (0, 8)
        ]
    assert [row["rank"] for row in tables("gpu", "ranks", "--process", "rank:8")["devices"]] == [8]
    threads = sql(
        "SELECT DISTINCT thread FROM events WHERE category = 'kernel' ORDER BY 1", "ranks"
    )
    assert [row["thread"] for row in threads] == ["GPU 0 stream 20", "GPU 0 stream 7"]


def test_the_time_between_two_recordings_of_a_gpu_is_not_idle():
    for name, at in ("a", 0), ("b", 1_000_000):
        trace = Trace(0)
        trace.work("k", at + 10, at + 110, (at, at + 5))
        trace.write(f"run/{name}.json")
    (device,) = tables("gpu", "run")["devices"]
    assert (device["span_ns"], device["idle_ns"], device["kernels"]) == (200 * US, 0, 2)


def test_the_order_of_events_and_keys_changes_nothing():
    path = Path(training(rank=3).write("t.json"))
    expected, whole = tables("gpu", path), json.loads(path.read_text())
    path.write_text(json.dumps(dict(traceEvents=whole.pop("traceEvents")[::-1]) | whole))
    assert tables("gpu", path) == expected


def test_a_launch_without_its_kernel_is_told_of():
    trace = training()
    assert not document("gpu", trace.write("t.json"))["warnings"]
    trace.events.remove([event for event in trace.events if event["cat"] == "kernel"][1])
    assert "no kernel in the trace (1 in all)" in str(
        document("gpu", trace.write("t.json"))["warnings"]
    )


def test_a_base_time_may_follow_any_number_of_events():
    trace = training(steps=1)
    trace.events += trace.events[-3:-2] * 270_000
    path = Path(trace.write("t.json"))
    path.write_text(path.read_text()[:-1] + ', "baseTimeNanoseconds": 1700000000000000000}')
    assert int(tables("summary", path)["summary"][0]["first_event_ns"]) > 1_700_000_000_000_000_000


def test_synchronising_in_the_loop():
    trace = Trace()
    for step, at in enumerate(range(0, 4000, 1000)):
        trace.step(step, at, at + 1000)
        trace.work("k", at + 300, at + 990, (at + 290, at + 300))
        trace.host("cpu_op", "aten::item", at + 310, at + 1000)
        trace.host("cuda_runtime", "cudaStreamSynchronize", at + 310, at + 1000)
    finding = findings(trace.write("t.json"))["sync_in_loop"]
    assert (finding["name"], finding["stake_ns"]) == ("aten::item", (3 * 310 + 10) * US)


def test_gaps_between_queued_kernels_are_not_laid_to_a_synchronising_call():
    trace = Trace()
    for step, at in enumerate(range(0, 4000, 1000)):
        trace.step(step, at, at + 1000)
        trace.work("product", at + 300, at + 600, (at + 290, at + 300))
        trace.work("sum", at + 605, at + 990, (at + 300, at + 305))
        trace.host("cuda_runtime", "cudaStreamSynchronize", at + 310, at + 1000)
    finding = findings(trace.write("t.json"))["sync_in_loop"]
    assert finding["stake_ns"] == (3 * 310 + 10) * US
    assert "ran dry 4 times" in finding["evidence"]


def test_a_gpu_is_not_called_idle_while_it_runs_work_older_than_the_trace():
    """The host is a step ahead, and the profiler has only the end of what was queued before it."""
    trace = Trace()
    trace.work(GEMM, 700, 1000)
    for step, at in enumerate(range(0, 4000, 1000)):
        trace.step(step, at, at + 1000)
        trace.work(GEMM, at + 1000, at + 2000, (at + 10, at + 20))
    result = document("gpu", trace.write("t.json"))
    assert result["lead"].startswith("The GPU computes for 100% of each step")
    steps = [(row["counted"], row["idle_ns"]) for row in result["tables"]["steps"]]
    assert steps == [(False, None), (True, 0), (True, 0), (True, 0)]


def test_tiny_kernels_and_pageable_copies():
    trace = Trace()
    trace.work("Memcpy HtoD (Pageable -> Device)", 0, 990, (0, 0), bytes=4096)
    for at in range(1000, 3000, 10):
        trace.work("add", at, at + 2, (at - 3, at))
    found = findings(trace.write("t.json"))
    assert found["pageable_copies"]["stake_ns"] == 990 * US
    assert found["tiny_kernels"]["stake_ns"] == (10 + 199 * 8) * US
    stakes = [row["stake_ns"] for row in found.values()]
    assert all(a >= b for a, b in itertools.pairwise(stakes))


@pytest.mark.parametrize(
    ("steps", "kept"), [("2", [2]), ("2..3", [2, 3]), ("..1", [1]), ("3..", [3, 4])]
)
def test_steps_choose_the_work_that_they_launched(steps, kept):
    result = tables("gpu", training().write("t.json"), "--steps", steps)
    assert [row["step"] for row in result["steps"]] == kept
    assert result["devices"][0]["compute_ns"] == 180 * US * len(kept)


def test_a_window_cuts_the_work():
    trace = Trace()
    trace.work("a", 0, 1500)
    trace.work("b", 2000, 5000)
    (device,) = tables("gpu", trace.write("t.json"), "--since", "1ms", "--until", "3ms")["devices"]
    assert (device["compute_ns"], device["idle_ns"]) == (1500 * US, 500 * US)


def test_a_step_is_busy_with_what_the_step_before_launched():
    trace = Trace()
    for step, at in enumerate(range(0, 4000, 1000)):
        trace.step(step, at, at + 1000)
        trace.work("k", at + 400, at + 1300, (at + 10, at + 20))
    result = document("gpu", trace.write("t.json"), "--steps", "2")
    assert result["lead"].startswith("The GPU computes for 90% of each step")
    (step,), (kernel,) = result["tables"]["steps"], result["tables"]["kernels"]
    assert (step["compute_ns"], step["idle_ns"], kernel["count"]) == (900 * US, 100 * US, 1)
    assert causes("t.json", "--steps", "2") == {("queued", None): 100}


@pytest.mark.parametrize(("since", "until", "compute"), [(950, 1750, 50), (1000, 1800, 0)])
def test_the_idle_ends_of_a_time_range_count(since, until, compute):
    """The kernels run from 820 to 1,000 us after the start, and from 1,820."""
    trace = training()
    trace.host("cpu_op", "aten::stack", 2300, 2400)
    words = trace.write("t.json"), "--since", f"{since}us", "--until", f"{until}us"
    words += "--granularity", "10us"
    (device,) = tables("gpu", *words)["devices"]
    assert (device["span_ns"], device["compute_ns"]) == (800 * US, compute * US)
    assert causes(*words) == {("host", "DataLoader.__next__"): 800 - compute}


@pytest.mark.parametrize(("pattern", "time"), [("aten::linear", 15), ("train.py*", 1000)])
def test_steps_may_be_operators_or_python_functions(pattern, time):
    for rank in 0, 1:
        training(rank=rank).write(f"ranks/{rank}.json")
    steps = tables("gpu", "ranks", "--step", pattern)["steps"]
    assert [(row["time_ns"], row["kernels"]) for row in steps] == [(time * US, 1)] * 8


def test_processes_on_one_gpu_are_told_apart():
    paths = [training(pid=pid).write(f"{pid}.json") for pid in (901, 902)]
    assert "PID" not in run("gpu", paths[0]).stdout
    assert {"PID", "901", "902"} <= set(run("gpu", *paths, "--table", "devices").stdout.split())


def test_what_has_no_gpu_work_is_refused():
    path, idle = training().write("t.json"), Trace()
    idle.host("cpu_op", "aten::add", 0, 5)
    assert "has no kernels" in run("gpu", idle.write("cpu.json"), status=1).stderr
    assert "launched in the steps 9" in run("gpu", path, "--steps", "9", status=1).stderr
    assert "matches --step epoch" in run("gpu", path, "--step", "epoch", status=1).stderr
    assert "matches --step epoch" in run("diff", path, path, "--step", "epoch", status=1).stderr
    run("gpu", path, "--steps", "x", status=2)
    run("import", path)
    assert "stored run" in run("gpu", "sonde.db", status=1).stderr


def test_diff_compares_by_step_and_names_the_cause():
    base = training(steps=6, jitter=1).write("base.json")
    slower = document("diff", base, training(steps=9, gemm=480, jitter=1).write("new.json"))
    assert slower["lead"] == (
        "A step went from 1.00 ms to 1.30 ms (+30.0%); the largest change is in the kernels of "
        "`aten::addmm` (+300 us), most of all in `gemm<…>` (+300 us)."
    )
    kernel = keyed(slower["tables"]["gpu_changes"], "kind", "name")["kernel", GEMM]
    assert (kernel["base_ns"], kernel["new_ns"], kernel["new_count"]) == (180 * US, 480 * US, 1)
    faster = document("diff", base, training(steps=6, load=300, jitter=1).write("new.json"))
    assert faster["lead"].endswith("waiting for the host, in `DataLoader.__next__` (-500 us).")
    longer = document("diff", base, training(steps=12, jitter=1).write("new.json"))
    assert longer["lead"].endswith("which is within the noise.")


def test_diff_says_when_one_slow_step_makes_the_mean():
    base = training(steps=20, jitter=1).write("base.json")
    new = training(steps=19, load=700, jitter=1)
    new.step(20, 100_000, 104_000)
    new.work(GEMM, 103_820, 104_000, (103_810, 103_815))
    lead = document("diff", base, new.write("new.json"))["lead"]
    assert lead.startswith("A step went from 1.00 ms to 1.06 ms")
    assert lead.endswith("That is the mean; most steps changed the other way.")


def test_diff_tells_of_a_kernel_that_took_the_place_of_another():
    base, new = training(steps=6, jitter=1), training(steps=6, gemm=480, jitter=1)
    for event in new.events:
        event["name"] = event["name"].replace("gemm", "slow_gemm")
    lead = document("diff", base.write("base.json"), new.write("new.json"))["lead"]
    assert lead.endswith("`aten::addmm` (+300 us), where `slow_gemm<…>` is new (+480 us).")
