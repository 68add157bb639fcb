"""The speed-up on all cores, for each kind of input that several threads can read."""

import os
from functools import partial

from benchmarks.harness import ROOT, SONDE, WORK, Command, at_least, compare
from benchmarks.inputs import spans
from benchmarks.inputs.io import repeat_trace, write_once
from benchmarks.reading.gpu import write_ranks
from benchmarks.reading.io import EVENTS

CORES = len(os.sched_getaffinity(0))
ON_EVERY_CORE = f'for core in $(seq {CORES}); do "$@" & done; wait'


def speed_up(name: str, command: Command) -> float:
    one, each, shared = compare(
        {
            f"{name}, one thread": [*command, "-j1"],
            f"{CORES} such runs at once": ["sh", "-c", ON_EVERY_CORE, "sh", *command, "-j1"],
            f"one run of {CORES} threads": [*command, f"-j{CORES}"],
        },
        rounds=3,
    ).values()
    ours, machine = one.wall_s / shared.wall_s, CORES * one.wall_s / each.wall_s
    print(f"       {name}: {ours:.1f} times as fast; separate runs get {machine:.1f}", flush=True)
    return ours


def main() -> None:
    source = ROOT / "examples/training/traces/base"
    trace = write_once(WORK / "io-base-large", repeat_trace(source, EVENTS, 10)[0], "igzip")
    ranks = spans.made(WORK / "gpu" / "sixteen", partial(write_ranks, ranks=16))
    write_requests = partial(spans.write_jaeger, make_trace=spans.request_trace)
    requests = spans.made(WORK / "spans" / "requests.jaeger.json", write_requests)

    at_least(f"io: speed-up on {CORES} threads", speed_up("io", [SONDE, "io", trace]), 0.75 * CORES)
    speed_up("calls", [SONDE, "calls", trace])
    speed_up("io on one gzip file", [SONDE, "io", min(trace.iterdir())])
    speed_up("gpu on 16 ranks", [SONDE, "gpu", ranks])
    speed_up("top on one Jaeger file", [SONDE, "top", requests])
