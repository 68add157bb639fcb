"""Containers, and what happens when they or their lines are damaged."""

import gzip
import io
import random
import subprocess
import tarfile
import zlib
from pathlib import Path

import pfw
import pytest
from harness import document, run, tables
from pfw import call


def lines(count, pid=1):
    chance = random.Random(pid)
    return pfw.text(call("read", at, chance.randrange(999), pid=pid, ret=1) for at in range(count))


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def events(*words, **options):
    return tables("summary", *words, **options)["summary"][0]["events"]


A, B = lines(300), lines(500, pid=2)
HALF = len(A) // 2  # In the middle of a line.
CONTAINERS = {
    "plain": lambda: A + B,
    "gzip members": lambda: b"".join(map(gzip.compress, (A[:HALF], b"", A[HALF:], B))),
    "gzip with zero padding": lambda: gzip.compress(A + B) + bytes(600),
    "zstd frames": lambda: zstd(A[:HALF]) + zstd(A[HALF:] + B),
    "tar": lambda: tar({"a.pfw": A, "deep/b.pfw": B, "a.pfw.zindex": b"x", "._a.pfw": b"\0"}),
    "tar.gz of gzip": lambda: gzip.compress(tar({"./a.gz": gzip.compress(A), "b": B})),
    "tar.zst": lambda: zstd(tar({"a": A, "b": zstd(B)})),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_are_known_by_content_in_files_and_pipes(container):
    data = CONTAINERS[container]()
    Path("input").write_bytes(data)
    assert events("input", "--strict") == 800
    assert events("-", "--strict", "--align", "first", stdin=data) == 800


def test_a_folder_is_read_whole_but_for_indexes_and_foreign_files():
    pfw.write("run/a.pfw", A)
    pfw.write("run/node2/b.pfw.gz", B)
    for name in ("a.pfw.zindex", "a.pfw.idx", ".dftindex/LOG", "worker_0/chunk.sst"):
        pfw.write(Path("run") / name, b"\0index")
    assert document("summary", "run")["warnings"] == []
    pfw.write("run/README", b"Notes on this run.\n")
    done = run("calls", "run", "run/a.pfw", "--strict", "--format", "csv")
    assert "run/README: a file in no known format was skipped" in done.stderr
    assert "read,posix,read,800," in done.stdout
    assert sorted(path.name for path in Path().iterdir()) == ["run"]


def check_damage(trace, count, *phrases):
    result = document("io", trace)
    assert result["tables"]["summary"][0]["events"] == count
    assert all(any(phrase in warning for warning in result["warnings"]) for phrase in phrases)
    assert any(row["severity"] == "damage" for row in result["tables"]["losses"])
    strict = run("io", trace, "--strict", status=1)
    assert strict.stdout == "" and strict.stderr.startswith("sonde: ")


def test_a_cut_gzip_member():
    second = gzip.compress(B)
    second = second[: len(second) // 2]
    recoverable = zlib.decompressobj(31).decompress(second).count(b"\n")
    data = gzip.compress(A) + second
    Path("t.pfw.gz").write_bytes(data)
    check_damage("t.pfw.gz", 300 + recoverable, f"t.pfw.gz, byte {len(data)}: the gzip data is cut")


def test_reading_goes_on_after_a_corrupt_gzip_member():
    first = bytearray(gzip.compress(A))
    first[10] |= 0x06  # A block type that does not exist.
    Path("t.pfw.gz").write_bytes(first + gzip.compress(B))
    check_damage("t.pfw.gz", 500, "the gzip data is corrupt")


def test_a_wrong_gzip_checksum():
    data = bytearray(gzip.compress(A))
    data[-6] ^= 1
    Path("t.pfw.gz").write_bytes(data)
    check_damage("t.pfw.gz", 300, "the gzip data is corrupt")


def test_a_cut_zstd_frame():
    Path("t.zst").write_bytes(zstd(A) + zstd(B)[:-20])
    check_damage("t.zst", 300, "the zstd data is cut short")


def test_a_cut_tar_archive():
    whole = tar({"a.pfw": A, "b.pfw": B})
    Path("t.tar").write_bytes(whole[: whole.index(B[:200]) - 100])
    check_damage("t.tar", 300, "the tar archive is cut short")


def test_a_cut_last_line():
    check_damage(pfw.write("t.pfw", A[:-9]), 299, "t.pfw, line 300: the last line is cut short")


def test_a_trace_cut_between_lines_lacks_its_end():
    trace = pfw.write("t.pfw", [call("start", 0, 0, cat="dftracer", pid=7), call("read", 1, 1)])
    check_damage(trace, 2, "process 7: the trace has no end record")


def test_garbage_lines():
    good = call("read", 0, 1)
    bad = ["Segmentation fault", "\0\0\0", '{"name":"read","ts":', '{"a":1}}']
    times = [good | {"dur": -1}, good | {"ts": 10**30}, good | {"ts": 2**62}, good | {"ts": "x"}]
    check_damage(
        pfw.write("t.pfw", [bad[0], good, *bad[1:], {"a": 1}, *times, good | {"ph": "?"}, good]),
        2,
        "t.pfw, line 1: a line that is not valid JSON was skipped (4 in all)",
        "line 6: a line that is no DFTracer record",
        "line 7: a record with a missing or impossible time was skipped (4 in all)",
        "line 11: a record with an unknown `ph`",
    )


def test_an_empty_or_foreign_trace_among_good_ones():
    pfw.write("run/a.pfw", A)
    pfw.write("run/b.pfw.gz", b"")
    pfw.write("run/c.pfw", b"\0\1\2")
    check_damage(
        "run", 300, "b.pfw.gz: the file is empty", "c.pfw: a file that is named as a trace"
    )


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "the file is empty"),
        (b"[\n]\n", "the file is empty"),
        (gzip.compress(b""), "the file is empty"),
        (gzip.compress(A)[:12], "the gzip data is cut short"),
        (pfw.text([pfw.meta("HH", "h", 1)]), "holds no events"),
        (b"Dear diary,\n", "it is text that starts `Dear diary,`"),
        (b"\x7fELF\2\1\1" + bytes(99), "it is an ELF program"),
        (b"\xfd7zXZ\0\0", "compressed with xz"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("verb", ["io", "import"])
def test_empty_and_wrong_files_say_what_was_found_and_what_was_expected(verb, content, phrase):
    Path("input").write_bytes(content)
    done = run(verb, "input", status=1)
    assert phrase in done.stderr and "DFTracer traces" in done.stderr and "input" in done.stderr
    assert done.stdout == "" and not Path("sonde.db").exists()


def test_missing_inputs():
    assert "nowhere.pfw: No such file" in run("io", "nowhere.pfw", status=1).stderr
    Path("folder").mkdir()
    assert "folder holds no events" in run("io", "folder", status=1).stderr


def test_the_format_can_be_forced():
    trace = pfw.write("t", b"x" * 70_000 + b"\n" + A)
    run("io", trace, status=1)
    assert events(trace, "--input-format", "dftracer") == 300
    run("io", trace, "--input-format", "nonsense", status=2)


def test_limits_are_refused_by_name():
    long = pfw.write("long.pfw.gz", A + b'{"name":"' + b"x" * (64 << 20) + b'"}\n')
    assert "longer than the limit of 64 MiB" in run("io", long, status=1).stderr
    nested = [b'{"a":' * depth + b"1" + b"}" * depth + b"\n" for depth in (1024, 1025)]
    assert events(pfw.write("deep.pfw", A + nested[0])) == 300
    message = run("io", pfw.write("deep.pfw", A + nested[1]), status=1).stderr
    assert "line 301" in message and "limit of 1,024 levels" in message
    wide = pfw.write("wide.pfw", [call("read", 0, 1), call("read", 10**7, 1)])
    assert "limit is 10,000,000" in run("io", wide, "--granularity", "1us", status=2).stderr


@pytest.mark.parametrize("container", ["gzip members", "zstd frames", "tar.gz of gzip"])
def test_no_cut_or_flipped_byte_passes_in_silence(container):
    data = CONTAINERS[container]()
    chance = random.Random(2)
    for at in chance.sample(range(20, len(data)), 12):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            done = run("calls", "-", "--format", "csv", stdin=damaged, status=(0, 1))
            assert done.stderr or ",800," in done.stdout


def test_a_temporary_file_that_cannot_be_made_is_an_error():
    trace = pfw.write("t.pfw", lines(1000) * 200)
    done = run("io", trace, "-j1", env={"TMPDIR": "/nonexistent"}, status=1)
    assert "temporary file in /nonexistent" in done.stderr and done.stdout == ""
    Path("scratch").mkdir()
    assert events(trace, "-j1", env={"TMPDIR": "scratch"}) == 200_000
    assert list(Path("scratch").iterdir()) == []
