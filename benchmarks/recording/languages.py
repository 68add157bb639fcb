"""The CPU time that `sonde record` adds to one program in six languages, its own included.

It has two parts: sonde's own process, in a plain recording, and the slowing of the program. For the
second, the program and its recorded twin share one core, so that both meet the same changes in its
speed. On a core each they would differ by several percent.

LANGUAGE_SECONDS sets the length of each run, which is a minute, and LANGUAGE_ROUNDS the number of
pairs of twins.
"""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, SONDE, WORK, Command, at_most, measure

FOLDER = WORK / "languages"
SOURCES = ROOT / "benchmarks" / "workloads" / "languages"
RUN_S = float(os.environ.get("LANGUAGE_SECONDS", 60))
ROUNDS = int(os.environ.get("LANGUAGE_ROUNDS", 1))
RECORD: Command = [SONDE, "record", "-q", "-o", FOLDER / "run.data", "--"]


def programs(name: str) -> Iterator[tuple[str, Command]]:
    """Builds the workload of that name in each language, and gives the command that runs it."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    source, binary, java = SOURCES / name, FOLDER / name, name.title()
    languages: dict[str, tuple[Command, Command]] = {
        "C++": (["g++", "-O2", "-g", f"{source}.cpp", "-o", binary], [binary]),
        "Rust": (["rustc", "-O", f"{source}.rs", "-o", binary], [binary]),
        "Go": (["go", "build", "-ldflags=-s -w", "-o", binary, f"{source}.go"], [binary]),
        "Python": ([sys.executable, "-V"], [sys.executable, f"{source}.py"]),
        "Node": (["node", "-v"], ["node", f"{source}.js"]),
        "Java": (["javac", "-d", ".", SOURCES / f"{java}.java"], ["java", "-cp", FOLDER, java]),
    }
    for language, (build, program) in languages.items():
        if shutil.which(build[0]):
            binary.unlink(missing_ok=True)
            subprocess.run(build, cwd=FOLDER, check=True, stdout=subprocess.DEVNULL)
            yield language, program
        else:
            print(f"{language} is left out: there is no {build[0]}")


def sized(program: Command) -> Command:
    """With as many rounds as take RUN_S."""

    def added_s(rounds: int) -> float:
        """By that many more, and so without start-up and warm-up, which can take seconds."""
        twice, once = (measure([*program, str(count)]).cpu_s for count in (2 * rounds, rounds))
        return twice - once

    rounds = 8
    while (more_s := added_s(rounds)) < 2:
        rounds *= 3
    return [*program, str(round(rounds * RUN_S / more_s))]


def timed(program: Command, times: Path) -> Command:
    return ["time", "-f", "%U %S", "-o", times, *program]


def cpu_s_in(times: Path) -> float:
    return sum(map(float, times.read_text().split()))


def own_percent(program: Command) -> float:
    times = FOLDER / "recorded.txt"
    whole_s = measure([*RECORD, *timed(program, times)]).cpu_s
    print(f"  the program takes {cpu_s_in(times):.0f} s", flush=True)
    return 100 * (whole_s / cpu_s_in(times) - 1)


def slowing_percent(program: Command) -> float:
    pinned: Command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *program]
    alone, recorded = FOLDER / "alone.txt", FOLDER / "recorded.txt"
    with subprocess.Popen(timed(pinned, alone), stdout=subprocess.DEVNULL) as twin:
        measure([*RECORD, *timed(pinned, recorded)])
    if twin.returncode:
        raise subprocess.CalledProcessError(twin.returncode, twin.args)
    return 100 * (cpu_s_in(recorded) / cpu_s_in(alone) - 1)


def main() -> None:
    for language, unsized in programs("trees"):
        program = sized(unsized)
        own = own_percent(program)
        slowings = [slowing_percent(program) for _ in range(ROUNDS)]
        each = ", ".join(f"{slowing:.2f}%" for slowing in slowings)
        print(f"  sonde's own process takes {own:.2f}%; the program is slowed by {each}")
        at_most(f"{language}: percent of CPU time added", own + statistics.mean(slowings), 2)
