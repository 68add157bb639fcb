"""Every path that uses threads gives what one thread does. `make stress` runs this under TSan."""

import gzip
import random
import subprocess
from pathlib import Path

import pfw
import pytest
import samples
import traces
from gpu_files import training
from harness import ROOT, run, sql, tables
from samples import SAMPLES


def same_on_any_threads(*words):
    alone = run(*words, "-j1")
    shared = run(*words, "-j4")
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize(
    "name", ["dftracer", "jaeger", "otlp-protobuf", "chrome", "rocprof", "perf-script"]
)
def test_one_large_file(name):
    path = samples.write(name, gzip.compress(SAMPLES[name](12_000), 1))
    same_on_any_threads("summary", path, "--format", "json")


def test_every_format_at_once():
    Path("all").mkdir()
    for name, make in SAMPLES.items():
        samples.write(name, make(400), "all")
    same_on_any_threads("summary", "all", "--format", "json", "--granularity", "100h")


def test_layers_and_coverage():
    traces = ROOT / "examples/training/traces"
    same_on_any_threads("io", traces / "base", traces / "selective", "--run-busy", "--since", "1ms")


def nested_calls(chance, pid, start, end, parent=None):
    """Each call with its parent. No two of a process start together."""
    while start < end - 2:
        duration = chance.randint(1, min(end - start - 1, (end - start) // 3 + 2))
        call = pfw.call("work", start, duration, cat="app", pid=pid)
        yield from nested_calls(chance, pid, start + 1, start + duration, call)
        yield call, parent
        start += duration + chance.randint(0, 2)


def test_ids_and_parents_when_threads_share_out_the_time():
    chance = random.Random(1)
    family = [pair for pid in (1, 2) for pair in nested_calls(chance, pid, pid * 999, 450_000)]
    assert len(family) > 200_000  # Enough for six threads.
    pfw.write("run.pfw", [call for call, _ in family])
    family.sort(key=lambda pair: (pair[0]["ts"], pair[0]["pid"]))
    ids = {id(call): str(number) for number, (call, _) in enumerate(family, 1)}
    slowest = sorted(family, key=lambda pair: -pair[0]["dur"])[:20_000]
    rows = tables("calls", "--slowest", 20_000, "run.pfw", "-j6")["slowest"]
    assert [(row["event_id"], row["parent_id"]) for row in rows] == [
        (ids[id(call)], ids.get(id(parent))) for call, parent in slowest
    ]
    assert sum("sonde.process" in (row["labels"] or "") for row in rows) == 2
    same_on_any_threads("report", "run.pfw", "-q")


def test_calls_that_overlap_or_start_together_in_any_order():
    chance = random.Random(2)
    calls = [
        pfw.call(
            f"f{i % 50}", chance.randrange(60_000), int(chance.paretovariate(0.8)), "app", i % 3 + 1
        )
        for i in range(210_000)
    ]
    pfw.write("run.pfw", calls)
    same_on_any_threads("calls", "--slowest", 20_000, "run.pfw", "--format", "csv")
    same_on_any_threads("report", "run.pfw", "-q", "--since", "10ms")


def test_requests_whose_spans_lie_in_the_time_of_several_threads():
    """Under Zipkin's convention, a server's span has the id of the client's."""
    spans = []
    for trace in range(1, 5):
        spans.append(traces.Span("request", 1, 0, 0, 10**6 + trace, trace=trace))
        for i in range(2, 20_000):
            spans.append(traces.Span("call", i, 1, 50 * i, 40, "client", trace))
            spans.append(traces.Span("serve", i, 1, 50 * i + 5, 30, "server", trace))
    same_on_any_threads("report", traces.write("requests.json", traces.jaeger(spans)), "-q")


def test_the_first_faulty_line_is_named_whichever_thread_finds_it():
    lines = [f"main;f{i} 1" for i in range(200_000)]
    for at in 70_000, 90_000, 190_000:
        lines[at] = "no weight"
    Path("a.folded").write_text("\n".join(lines) + "\n")
    warning = run("top", "a.folded", "-j4").stderr
    assert "line 70001: " in warning and "(3 in all)" in warning
    lines[120_000] = lines[120_001] = "f;" * 100_000 + "g 1"
    Path("a.folded").write_text("\n".join(lines) + "\n")
    assert "line 120001: " in run("top", "a.folded", "-j4", status=1).stderr


def test_the_recordings_of_several_gpus():
    for rank in range(7):
        training(rank=rank, gemm=100 + 10 * rank).write(f"ranks/{rank}.json")
    (kernel,) = tables("gpu", "ranks", "-j4")["kernels"]
    assert (kernel["count"], kernel["time_ns"], kernel["p50_ns"]) == (28, 28 * 130_000, 130_000)
    same_on_any_threads("gpu", "ranks", "--format", "json")
    same_on_any_threads("report", "ranks", "-q")


def test_the_recorders_threads():
    Path("app.c").write_text("""
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 200000; i++) { free(malloc(9)); if (i % 1000 == 0) getsid(0); }
        }""")
    subprocess.run(["cc", "-O0", "-fno-builtin", "app.c", "-o", "app"], check=True)
    run("record", "-q", "--cpu", "--heap", "--syscalls", "./app")
    query = """SELECT (SELECT sum(count) FROM operations WHERE name = 'getsid') AS calls,
        (SELECT sum(count) FROM samples WHERE metric = 'temporary') AS blocks"""
    assert sql(query, "sonde.data") == [{"calls": 200, "blocks": 200_000}]
