"""Builds the test programs, records them with perf, and reads the stacks that sonde finds."""

import functools
import json
import os
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import document

PROGRAMS = Path(__file__).parent / "programs"
RECORD = ["perf", "record", "-q", "--no-bpf-event", "--no-buildid-cache"]
CLOCK = ["-e", "cpu-clock", "-F", "1999"]
# No cache of the user's may supply names, and no peer may ask a server for them.
ALONE = {"PERF_BUILDID_DIR": "/nonexistent", "DEBUGINFOD_URLS": "", "PERF_CONFIG": "/dev/null"}


def output(*words, **options):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    options.setdefault("env", os.environ | ALONE)
    done = subprocess.run(list(map(str, words)), capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def build(source, target, *flags):
    compiler = "g++" if str(source).endswith(".cpp") else "gcc"
    usual = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", "-D_GNU_SOURCE", "-Wl,--build-id"]
    output(compiler, *usual, *flags, PROGRAMS / source, "-o", target)
    return Path(target).resolve()


@functools.cache
def refusal(*options):
    if not shutil.which("perf"):
        return "perf is not installed"
    done = subprocess.run([*RECORD, *options, "-o", "-", "true"], capture_output=True)
    return done.returncode and f"perf events are refused here: {' '.join(options)}"


def need_perf(*options):
    if reason := refusal(*(options or CLOCK)):
        pytest.skip(reason)


def record(path, *words):
    need_perf()
    output(*RECORD, "-o", path, *words)
    return Path(path)


def script(path):
    """The text that `perf script` makes of a recording, in a file."""
    text = Path(f"{Path(path).name}.txt")
    text.write_bytes(output("perf", "script", "-i", path))
    return text


class Frame(NamedTuple):
    function: str | None
    module: str | None
    file: str | None
    line: int | None
    inlined: int


class Row(NamedTuple):
    metric: str
    unit: str
    pid: int
    tid: int
    thread: str
    count: int
    value: int
    frames: tuple  # Root first.

    @property
    def names(self):
        return tuple(frame.function for frame in self.frames)


QUERY = """
SELECT metric, unit, pid, tid, thread, sum(count), sum(value), stack_id, NULL AS frame FROM samples
GROUP BY metric, unit, pid, tid, thread, stack_id
UNION ALL
SELECT 0, 0, 0, 0, 0, 0, 0, stack_id, json_array(depth, function, module, file, line, inlined)
FROM frames"""


def read(path, **options):
    """The samples of an input, and the warnings as one text."""
    result = document("sql", QUERY, path, env=ALONE | options.pop("env", {}), **options)
    table = [list(row.values()) for row in result["tables"]["query"]]
    stacks = defaultdict(list)
    for *_, stack, frame in table:
        if frame:
            stacks[stack].append(json.loads(frame))
    rows = [
        Row(*facts, tuple(Frame(*item[1:]) for item in sorted(stacks[stack])))
        for *facts, stack, frame in table
        if not frame
    ]
    return rows, "\n".join(result["warnings"])


def tally(rows, key):
    counts = Counter()
    for row in rows:
        counts[key(row)] += row.count
    return counts


def functions_in(rows, module):
    return {frame.function for row in rows for frame in row.frames if frame.module == str(module)}
