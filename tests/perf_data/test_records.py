"""Order, address spaces, losses and damage."""

import random
import struct
from pathlib import Path

import pytest
from harness import run, sql
from perf_data.made import BASE, EXEC, IN_USER, STACK, Made, probing, symbols, words
from perf_data.tools import ALONE, CLOCK, functions_in, output, read, record, tally


def modules(made):
    rows = sorted(read(made.write())[0], key=lambda row: row.tid)
    return [row.frames[-1].module for row in rows]


def test_a_sample_waits_for_an_older_mapping_from_the_next_round():
    made = Made()
    made.map("/old", at=10)
    made.sample(IN_USER, BASE, tid=1, at=15)
    made.sample(IN_USER, BASE, tid=2, at=30)
    made.add(68)
    made.map("/new", at=20)
    made.sample(IN_USER, BASE, tid=3, at=19)
    made.add(68)
    assert modules(made) == ["/old", "/new", "/old"]


def test_new_mappings_replace_what_they_overlap():
    choose, made, pages, expected = random.Random(1), Made(), [None] * 64, []
    for number in range(100):
        start, size = choose.randrange(56), choose.randrange(1, 9)
        made.map(f"/{number}", BASE + start * 4096, size * 4096)
        pages[start : start + size] = [f"/{number}"] * size
        for page in choose.sample(range(64), 8):
            expected.append(pages[page])
            made.sample(IN_USER, BASE + page * 4096 + choose.choice([0, 4095]), tid=len(expected))
    assert modules(made) == expected


def test_the_rest_of_a_split_mapping_keeps_its_offsets(busy):
    made = Made()
    made.map(busy)
    made.map("/other", BASE + 16, 16)
    made.sample(IN_USER, BASE + symbols(busy)["spin"])
    assert read(made.write())[0][0].names == ("spin",)


def test_fork_copies_the_address_space_and_exec_empties_it():
    made = Made()
    made.map("/parent")
    made.fork(2, parent=1)
    made.fork(3, parent=1)
    made.map("/later")
    made.name("other", pid=3, misc=EXEC)
    for pid in 1, 2, 3:
        made.sample(IN_USER, BASE, pid=pid)
    assert modules(made) == ["/later", "/parent", None]


def test_a_child_inherits_its_name_but_not_a_stand_in():
    made = Made()
    made.sample(IN_USER, BASE)
    made.fork(2, parent=1)
    made.name("named")
    made.fork(3, parent=1)
    for pid in 2, 3:
        made.sample(IN_USER, BASE, pid=pid)
    assert {row.tid: row.thread for row in read(made.write())[0]} == {1: ":1", 2: ":2", 3: "named"}


def test_a_call_that_ends_its_function_belongs_to_it(busy):
    start, size = next(
        (int(line.split()[0], 16), int(line.split()[1], 16))
        for line in output("nm", "-S", busy).decode().splitlines()
        if line.endswith(" recurse")
    )
    made = Made()
    made.map(busy)
    made.sample(IN_USER, BASE + symbols(busy)["spin"], BASE + start + size)
    assert read(made.write())[0][0].names == ("recurse", "spin")


def test_code_without_rules_is_unwound_by_its_frame_pointer():
    made = Made()
    made.map("/inner", BASE, 4096)
    made.map("/outer", BASE + 4096, 4096)
    made.sample(pc=BASE, fp=STACK, stack=words(STACK + 16, BASE + 5000, STACK + 16, BASE + 9))
    frames = read(made.write())[0][0].frames  # The last frame points at itself.
    assert [frame.module for frame in frames] == ["/inner", "/outer", "/inner"]


def test_a_loss_reported_both_ways_counts_once():
    made = Made()
    made.sample(IN_USER, BASE)
    made.event(2, words(1, 30))
    made.event(2, words(1, 12))
    made.event(13, words(42))
    made.event(5, words(0, 1, 1))
    found = sql("SELECT substr(reason, 1, 17) AS reason, count FROM losses", made.write())
    assert {row["reason"]: row["count"] for row in found} == {
        "samples were lost": 42,
        "the kernel paused": 1,
    }


def test_newer_compressed_records_may_split_anywhere():
    made = Made()
    for tid in range(1, 51):
        made.sample(IN_USER, BASE, tid=tid)
    packed = output("zstd", "-c", input=b"".join(made.parts[3:]))
    del made.parts[3:]
    for at in range(0, len(packed), 37):
        piece = packed[at : at + 37]
        made.add(83, words(len(piece)) + piece + bytes(-len(piece) % 8))
    rows, warnings = read(made.write())
    assert (sorted(row.tid for row in rows), warnings) == (list(range(1, 51)), "")


def test_a_malformed_record_is_skipped_and_counted():
    made = Made()
    made.add(9, words(0, 0, 5, 1, 2**61))
    made.add(200, words(0))  # Of a later perf.
    made.sample(IN_USER, BASE)
    rows, warnings = read(made.write())
    assert len(rows) == 1
    assert (
        warnings
        == f"made.data, byte {len(b''.join(made.parts[:3]))}: a malformed record was skipped"
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFILE2" + words(104, 144), "header is cut short"),
        (b"PERFILE2" + words(104, 144, 104, 2**60) + bytes(200), "list of events"),
        (b"PERFILE2" + words(104, 144, 0, 0, 0, 0, 0, 0, 1 << 24, 0, 0, 0), "--threads"),
        (b"".join(Made().parts), "has no samples"),
    ],
    ids=["swapped", "cut", "huge", "folder", "empty"],
)
def test_what_cannot_be_read_is_refused_by_name(data, message):
    assert message in run("summary", "-", stdin=data, status=1).stderr


def sample_ends(data):
    """Where each sample record of a file ends."""
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        at += size
        if kind == 9:
            yield at


def test_a_cut_file_keeps_every_whole_sample(recording, busy):
    data = recording.read_bytes()
    ends = list(sample_ends(data))
    for size in ends[len(ends) // 2], ends[-1] - 1, ends[-1] + 100, len(data) - 1:
        Path("cut.data").write_bytes(data[:size])
        rows, warnings = read("cut.data")
        assert sum(row.count for row in rows) == sum(end <= size for end in ends)
        assert "cut short" in warnings
    assert "spin" in functions_in(rows, busy)
    run("summary", "cut.data", "--strict", status=1)


def damaged_copies(data, count, seed):
    choose = random.Random(seed)
    for _ in range(count):
        yield data[: choose.randrange(len(data))]
        copy = bytearray(data)
        # Headers, events and features lie at the two ends.
        for _ in range(choose.choice([1, 4, 40])):
            reach = min(len(data), choose.choice([400, 4000, len(data)]))
            copy[choose.choice([1, -1]) * choose.randrange(reach)] = choose.choice([0, 1, 128, 255])
        yield bytes(copy)


@pytest.mark.parametrize(
    "options",
    [["-g", "-e", "page-faults:u"], ["-g", "-z"], ["--call-graph", "dwarf,512"]],
    ids=["two events", "compressed", "dwarf"],
)
def test_cuts_and_corrupt_bytes_never_crash(options, shapes):
    data = record("perf.data", "-e", "cpu-clock:u", *options, "-F", "499", shapes).read_bytes()
    data = data.replace(b"/libc.so", b"/none.so")  # Its debug file would take most of the time.
    for copy in damaged_copies(data, 20, seed=len(options)):
        Path("bad.data").write_bytes(copy)
        done = run("top", "bad.data", status=(0, 1), env=ALONE)
        assert done.stderr or len(copy) == len(data)


def test_a_pipe_cut_at_any_byte_never_crashes():
    made = Made()
    made.map("/program")
    made.name("app")
    made.sample(IN_USER, BASE)
    made.sample(pc=BASE, stack=words(1, 2))
    data = b"".join(made.parts)
    Path("cuts").mkdir()
    for size in range(16, len(data) + 1):
        Path(f"cuts/{size}").write_bytes(data[:size])
    whole_samples = len(made.parts[-1]) + 2
    assert tally(read("cuts")[0], lambda row: row.thread) == {"app": whole_samples}


def test_a_corrupt_binary_never_crashes(busy):
    data, program = busy.read_bytes(), Path("program").resolve()
    program.write_bytes(data)
    probing(program, range(symbols(busy)["_init"], symbols(busy)["_fini"], 5))
    for copy in damaged_copies(data, 25, seed=0):
        program.write_bytes(copy)
        run("top", "made.data", env=ALONE)


def test_an_imported_recording_keeps_its_names(busy):
    run("import", record("perf.data", *CLOCK, "-g", busy), env=ALONE)
    assert sorted(map(repr, read("sonde.db")[0])) == sorted(map(repr, read("perf.data")[0]))
