"""The preloaded library's unwinder, against libunwind."""

import os
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import sql
from recording import allocations, record


@pytest.fixture
def witnessed(build):
    """Records a command with libunwind watching. Gives the stacks that each saw, with the bytes
    that malloc gave from them; a frame is its module, and its line if that is the program's."""
    try:
        witness = build("witness", "-shared", "-fPIC", "-Wl,--no-as-needed", "-lunwind")
    except subprocess.CalledProcessError:
        pytest.skip("libunwind is not installed")

    def compare(program, *words, lines):
        program = os.path.realpath(shutil.which(program))
        record(
            "--heap",
            "sh",
            "-c",
            f'LD_PRELOAD=$LD_PRELOAD:{witness} exec "$@"',
            "-",
            program,
            *words,
        )
        seen = [line.split() for line in Path("witness.txt").read_text().splitlines()]
        own = sorted({frame for _, *frames in seen for frame in frames if frame[0] == ":"})
        offsets = [f"{int(frame[1:], 16) - 1:x}" for frame in own]
        places = subprocess.check_output(["addr2line", "-e", program, *offsets], text=True)
        numbers = [
            place.split(":")[1].split()[0].replace("?", "0") for place in places.splitlines()
        ]
        line_of = dict(zip(own, map(int, numbers), strict=True)) if lines else {}
        theirs = Counter()
        for size, _, hook, *frames in seen:
            # What the preloaded library allocates for itself is not recorded.
            if "libsonde" in hook and not any("libsonde" in frame for frame in frames):
                modules = [os.path.realpath(f.rsplit(":")[0] or program) for f in frames]
                stack = zip(modules, (line_of.get(frame, 0) for frame in frames), strict=True)
                theirs[tuple(stack)] += int(size)
        return theirs, recorded_stacks(program if lines else None)

    return compare


def recorded_stacks(program):
    frames = defaultdict(list)
    for row in sql("SELECT * FROM frames ORDER BY stack_id, depth", "sonde.data"):
        place = (row["module"], row["line"] or 0 if row["module"] == program else 0)
        frames[row["stack_id"]][-1 if row["inlined"] else len(frames[row["stack_id"]]) :] = [place]
    stacks = Counter()
    for row in sql("SELECT stack_id, value FROM samples WHERE metric = 'allocated'", "sonde.data"):
        stacks[tuple(reversed(frames[row["stack_id"]]))] += row["value"]
    return stacks


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-fno-omit-frame-pointer"])
def test_every_kind_of_frame_unwinds_as_libunwind_has_it(build, witnessed, flags):
    theirs, ours = witnessed(build("frames", "-g", flags), lines=True)
    assert len(theirs) >= 6 and max(map(len, theirs)) >= 15
    assert {stack: ours[stack] for stack in theirs} == theirs


def test_a_real_program_unwinds_as_libunwind_has_it(witnessed):
    if not shutil.which("sqlite3"):
        pytest.skip("sqlite3 is not installed")
    script = "CREATE TABLE t(a UNIQUE); INSERT INTO t VALUES (1), (2); SELECT * FROM t ORDER BY -a"
    theirs, ours = witnessed("sqlite3", ":memory:", script, lines=False)
    # Stacks that differ only in addresses are one here, so realloc's bytes may be added in.
    assert len(theirs) > 20 and not theirs - ours


def test_wild_stacks_are_never_read_past_their_end(build):
    record("--heap", build("frames", "-g", "-O2"), "lost")
    stacks = [event["stack"] for event in allocations() if event["allocator"] == "malloc"]
    assert len(stacks) >= 10 and all(stack.endswith("allocate") for stack in stacks)
    assert "coroutine;sorted;" in stacks[0]
