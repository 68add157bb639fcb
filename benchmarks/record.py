"""The cost of `sonde record` beside perf and strace. eBPF needs root."""

import json
import subprocess
from pathlib import Path

from benchmarks.harness import ROOT, SONDE, WORK, Command, at_least, at_most, compare, measure

FOLDER = WORK / "record"
CAPTURE, PERF_DATA = FOLDER / "sonde.data", FOLDER / "perf.data"
RECORD: Command = [SONDE, "record", "-o", CAPTURE]
PERF: Command = ["perf", "record", "--no-bpf-event", "-o", PERF_DATA]
WORK_S = 10  # Of CPU time, on two threads.
RATES_HZ = (99, 999, 4999)


def compiled(compiler: str, source: str) -> Path:
    program = FOLDER / Path(source).stem
    command: Command = [compiler, "-O2", "-pthread", ROOT / "benchmarks" / source, "-o", program]
    subprocess.run(command, check=True)
    return program


def query(sql: str) -> float:
    output = subprocess.check_output([SONDE, "sql", "-q", "--format=json", sql, CAPTURE])
    [[value]] = (row.values() for row in json.loads(output)["tables"]["query"])
    return float(value)


def start_up() -> None:
    commands: dict[str, Command] = {
        "sonde record -- true": [*RECORD, "true"],
        "perf record -- true": [*PERF, "true"],
    }
    sonde, perf = compare(commands, rounds=21).values()
    at_most("start-up time as a share of perf's", sonde.wall_s / perf.wall_s, 0.1)


def sampling() -> None:
    program = compiled("g++", "flame_workload.cpp")
    rounds = round(100 * WORK_S / measure([program, "100"]).cpu_s)
    alone: Command = [program, str(rounds)]
    commands = {"the program alone": alone}
    commands |= {f"sonde record --cpu={hz}": [*RECORD, f"--cpu={hz}", *alone] for hz in RATES_HZ}
    commands["perf record -F 999, without stacks"] = [*PERF, "-F", "999", *alone]
    base, *recorded, bare = compare(commands, rounds=5).values()
    added = {
        hz: 100 * (cost.cpu_s / base.cpu_s - 1) for hz, cost in zip(RATES_HZ, recorded, strict=True)
    }
    for hz in RATES_HZ:
        # The 95% interval of a binomial share.
        error = 196 * (0.1 * 0.9 / hz) ** 0.5
        print(f"       {hz} Hz adds {added[hz]:.1f}%; a 10% share of 1 s is good to {error:.1f}")
    print(f"       perf, without stacks or names, adds {100 * (bare.cpu_s / base.cpu_s - 1):.1f}%")
    at_most("CPU time added at 999 Hz, percent", added[999], 3)

    measure([*RECORD, *alone])
    measure([*PERF, "-F", "999", "--call-graph", "dwarf", *alone])
    ours, theirs = CAPTURE.stat().st_size, PERF_DATA.stat().st_size
    samples = query("SELECT sum(count) FROM samples")
    print(f"       {ours:,} bytes for {samples:,.0f} samples; perf wrote {theirs:,}")
    at_least("size of perf's file over the capture's", theirs / ours, 100)


def added_per_call(name: str, tracer: Command, program: Path, calls: int) -> float:
    """Nanoseconds of wall time, without what the tracer and the calls cost on their own."""
    idle, busy, plain = compare(
        {
            f"{name}, no calls": [*tracer, program, "0"],
            f"{name}, {calls:,} calls": [*tracer, program, str(calls)],
            "the same calls untraced": [program, str(calls)],
        },
        rounds=3,
    ).values()
    added_ns = (busy.wall_s - idle.wall_s - plain.wall_s) / calls * 1e9
    print(f"       {name} adds {added_ns:,.0f} ns a call")
    return added_ns


def system_calls() -> None:
    program = compiled("cc", "record_workload.c")
    strace = added_per_call("strace -c", ["strace", "-c", "-o", "/dev/null"], program, 50_000)
    for method, calls, target in (("ptrace", 50_000, 1), ("ebpf", 2_000_000, 15)):
        # Quiet, because the closing summary reads the capture again, which is not recording.
        tracer: Command = [*RECORD, "-q", "--syscall-method", method]
        try:
            added_ns = added_per_call(f"sonde with {method}", tracer, program, calls)
        except subprocess.CalledProcessError as failure:
            print(f"{method} is left out: {failure.stderr.decode().strip()}")
            continue
        kept = query("SELECT sum(count) FROM operations WHERE name = 'getppid'")
        at_least(f"share of the calls that {method} kept", kept / calls, 1)
        at_least(f"time that strace adds over what {method} adds", strace / added_ns, target)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    start_up()
    sampling()
    system_calls()
