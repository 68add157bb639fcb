"""`sonde gpu` beside Holistic Trace Analysis, and its memory on 64 ranks."""

import gzip
import json
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.harness import SONDE, WORK, Command, at_least, at_most, compare, python_peer
from benchmarks.inputs import gpu as gpu_input
from benchmarks.inputs.spans import made

RANK_BYTES = 100_000_000

# It writes each rank's figures to the file that the second argument names.
PEER = """
import sys
from hta.trace_analysis import TraceAnalysis
run = TraceAnalysis(trace_dir=sys.argv[1])
times = run.get_temporal_breakdown(visualize=False)
times.merge(run.get_comm_comp_overlap(visualize=False)).to_json(sys.argv[2], orient="records")
"""


def write_two_ranks(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for rank in range(2):
        trace = gpu_input.head(rank) + gpu_input.events(rank, RANK_BYTES // 2)
        (folder / f"rank-{rank}.json").write_bytes(trace)


def write_ranks(folder: Path, ranks: int) -> None:
    """All have the same events, which are packed once."""
    folder.mkdir(exist_ok=True)
    packed = gzip.compress(gpu_input.events(0, RANK_BYTES), compresslevel=3)
    for rank in range(ranks):
        (folder / f"rank-{rank}.json.gz").write_bytes(gzip.compress(gpu_input.head(rank)) + packed)


def tables(*words: str | Path) -> dict[str, list[dict[str, float]]]:
    output = subprocess.check_output([SONDE, "gpu", *words, "--format", "json"])
    return dict(json.loads(output)["tables"])


def count_differences(devices: list[dict[str, float]], figures: Path) -> int:
    differences = 0
    theirs = sorted(json.loads(figures.read_text()), key=lambda row: row["rank"])
    for device, row in zip(devices, theirs, strict=True):
        pairs = [
            (device["span_ns"] / 1000, row["kernel_time(us)"]),
            (device["idle_ns"] / 1000, row["idle_time(us)"]),
            (device["compute_ns"] / 1000, row["compute_time(us)"]),
            (round(device["overlap_pct"], 2), row["comp_comm_overlap_pctg"]),
        ]
        print(f"  rank {device['rank']}: span, idle, compute and overlap of each: {pairs}")
        differences += sum(ours != peers for ours, peers in pairs)
    return differences


def beside_the_peer() -> None:
    peer = python_peer("hta", "HolisticTraceAnalysis==0.5.0", "pandas<3")
    if not peer:
        return
    folder, figures = made(WORK / "gpu" / "two", write_two_ranks), WORK / "gpu" / "figures.json"
    print("PyTorch, 2 ranks of 50 MB")
    # The peer leaves out what the last step launched.
    window = ["--steps", f"..{max(row['step'] for row in tables(folder)['steps']) - 1}"]
    commands: dict[str, Command] = {
        "sonde gpu": [SONDE, "gpu", folder, *window],
        "Holistic Trace Analysis 0.5.0": [peer / "python", "-c", PEER, folder, figures],
    }
    ours, theirs = compare(commands, rounds=3).values()
    differences = count_differences(tables(folder, *window)["devices"], figures)
    at_most("gpu: figures that differ from the peer's", differences, 0)
    at_least("gpu: times as fast as the peer", theirs.wall_s / ours.wall_s, 20)
    at_most("gpu: share of the peer's peak memory", ours.peak_mb / theirs.peak_mb, 0.1)


def many_ranks() -> None:
    folder = made(WORK / "gpu" / "many", partial(write_ranks, ranks=64))
    print("PyTorch, 64 ranks of 100 MB, gzipped")
    (ours,) = compare({"sonde gpu": [SONDE, "gpu", folder]}, rounds=1).values()
    at_most("gpu, 64 ranks: peak MB", ours.peak_mb, 500)


def main() -> None:
    beside_the_peer()
    many_ranks()
