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
    commands: dict[str, Command] = {
        f"{name}, one thread": [*command, "-j1"],
        f"{name}, {CORES} threads": [*command, f"-j{CORES}"],
    }
    one, shared = compare(commands, rounds=3).values()
    print(f"       {one.wall_s / shared.wall_s:.1f} times as fast", flush=True)
    return one.wall_s / shared.wall_s


def machine_speed_up(command: Command) -> float:
    """That of separate runs, which share nothing but the machine."""
    commands: dict[str, Command] = {
        "one run": [*command, "-j1"],
        f"{CORES} runs at once": ["sh", "-c", ON_EVERY_CORE, "sh", *command, "-j1"],
    }
    one, each = compare(commands, rounds=3).values()
    return CORES * one.wall_s / each.wall_s


def main() -> None:
    source = ROOT / "examples/training/traces/base"
    trace = write_once(WORK / "io-base-large", repeat_trace(source, EVENTS, 10)[0], "igzip")
    ranks = spans.made(WORK / "gpu" / "sixteen", partial(write_ranks, ranks=16))
    write_requests = partial(spans.write_jaeger, make_trace=spans.request_trace)
    requests = spans.made(WORK / "spans" / "requests.jaeger.json", write_requests)

    one_file: Command = [SONDE, "io", min(trace.iterdir())]
    print(f"       the machine allows {machine_speed_up(one_file):.1f}")
    at_least(f"io: speed-up on {CORES} threads", speed_up("io", [SONDE, "io", trace]), 0.75 * CORES)
    speed_up("calls", [SONDE, "calls", trace])
    speed_up("calls --slowest", [SONDE, "calls", "--slowest=10", trace])
    speed_up("report", [SONDE, "report", "-o", WORK / "threads.html", trace])
    speed_up("io on one gzip file", one_file)
    speed_up("gpu on 16 ranks", [SONDE, "gpu", ranks])
    speed_up("top on one Jaeger file", [SONDE, "top", requests])
