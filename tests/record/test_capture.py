"""The capture format, as docs/capture.md specifies it."""

import random
import struct
from pathlib import Path

import pytest
from harness import document, run, sql
from recording import capture_of

T0 = 1_700_000_000 * 10**9
NAMES = ["node", "app", "main", "leaf", "cpu-clock", "ns", "worker"]
NAMES += ["syscall", "read", "/f", "EIO", "cpu.idle_pct", "why"]
S = {name: number for number, name in enumerate(NAMES, 1)}
FIRST = [
    *((1, name.encode()) for name in NAMES),
    (6, [S["node"], S["app"]]),
    (2, [S["main"], S["app"]]),
    (2, [S["leaf"], S["app"], S["/f"], 7, 1]),
    (3, [0, 1]),
    (3, [1, 2]),
    (4, [S["cpu-clock"], S["ns"], 5 + 1, 6 + 1, S["worker"], 1]),
    (5, [S["syscall"], S["read"], S["read"], 5 + 1, 6 + 1, S["/f"], S["EIO"], 1]),
    (7, [5 + 1, 0, S["main"]]),
    (9, [2 * (T0 + 3000), 1, 2, 1, 1000]),
    (10, [2 * 3000 - 1, 1, 40 + 1, 0, 0, 1]),  # 3,000 ns before the sample.
]
SECOND = [
    (9, [2 * (T0 + 9000), 1, 2, 2, 500, 0, 0, 99]),  # A later version's extra field.
    (11, [0, S["cpu.idle_pct"], int.from_bytes(struct.pack("<d", 12.5), "big")]),
    (7, [5 + 1, 4 + 1, S["app"], 0, 0, 3 + 1]),
    (12, [S["why"], 1, 4]),
    (13, []),
]
SAMPLES = "SELECT host, pid, tid, thread, stack, sum(count) AS n, sum(value) AS value FROM samples"


def rows(query, data):
    return [tuple(row.values()) for row in sql(query, "-", "--granularity", "1us", stdin=data)]


def test_a_capture_written_from_the_specification():
    data = capture_of(FIRST, SECOND)
    assert rows(SAMPLES, data) == [("node", 5, 6, "worker", "main;leaf", 3, 1500)]
    assert rows("SELECT function, file, line, inlined FROM frames WHERE depth = 1", data) == [
        ("leaf", "/f", 7, 1)
    ]
    query = "SELECT name, kind, file, error, start_ns, time_ns, bytes, errors FROM operations"
    assert rows(query, data) == [("read", "read", "/f", "EIO", 0, 40, None, 1)]
    assert rows("SELECT parent_pid, executable, exit_status FROM processes", data) == [
        (4, "app", 3)
    ]
    assert rows("SELECT name, at_ns, value FROM counters", data) == [("cpu.idle_pct", 9000, 12.5)]
    assert rows("SELECT reason, count FROM losses", data) == [("why", 4)]


def test_a_cut_capture_gives_its_whole_chunks():
    whole, first = capture_of(FIRST, SECOND), capture_of(FIRST)
    for size in (len(first), len(first) + 2, len(whole) - 1):
        result = document("sql", SAMPLES, "-", stdin=whole[:size])
        assert result["tables"]["query"][0]["n"] == 1
        assert f"byte {len(first)}: the capture ends early" in result["warnings"][0]
    for size in (9, 12, len(first) - 1):
        run("summary", "-", stdin=whole[:size], status=1)


@pytest.mark.parametrize(
    "bad", [(9, [0, 7]), (9, [2**64 - 2, 1]), (3, [0, 0]), (10, [0, 0]), (2, [99]), (99, [])]
)
def test_an_impossible_record_ends_the_capture(bad):
    result = document("sql", SAMPLES, "-", stdin=capture_of(FIRST, [bad], SECOND))
    assert result["tables"]["query"][0]["n"] == 1 and "corrupt" in result["warnings"][0]


def test_no_flipped_bit_passes_in_silence():
    data, chance = capture_of(FIRST, SECOND[:-2] + SECOND[-1:]), random.Random(5)
    want = run("top", "-", stdin=data).stdout
    for at in chance.sample(range(len(data)), 25):
        damaged = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        done = run("top", "-", stdin=damaged, status=(0, 1))
        assert done.stderr or done.stdout == want


def test_a_newer_version_is_refused_by_number():
    Path("new.data").write_bytes(capture_of(FIRST, SECOND, version=3))
    assert "format version 3" in run("top", "new.data", status=1).stderr
