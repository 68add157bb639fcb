"""Every generation of the format, and what the tracer's records mean."""

import json
import random
from collections import Counter

import pfw
import pytest
from harness import document, keyed, run, sql, tables
from pfw import T0, call, meta

BIG = 9509357668201227806  # Beyond int64, and equal to BIG + 1 as a double.


def hashed(host, file, **overrides):
    """A read of 10 bytes from /a on host h, with those hashes."""
    records = [meta("HH", "h", host), meta("FH", "/a", file)]
    return [*records, call("read", 5, 7, hhash=host, fhash=file, ret=10) | overrides]


GENERATIONS = {
    "strings and inline names": [
        "[",
        ' {"id":"0","name":"read","cat":"POSIX","pid":"1","tid":"1",'
        f'"ts":"{T0 + 5}","dur":"7","ph":"X","args":{{"hostname":"h","fname":"/a","ret":"10"}}}}',
    ],
    "16-bit hashes": ["[", *hashed(5692, 33084), "]"],
    "64-bit hashes": [meta("FH", "/wrong", BIG + 1), *hashed(BIG, BIG), meta("FH", "/no", BIG + 1)],
    "hex hashes": hashed("a1a1a1a1a1a1a1a1", "1234567890123456"),
    "one kind of hash record": [
        {"name": "h", "ph": "H", "cat": "dftracer", "args": {"hash": 1}},
        {"name": "/a", "ph": "H", "cat": "dftracer", "args": {"hash": 2}},
        call("read", 5, 7, hhash=1, fhash=2, ret=10),
    ],
    "numeric phases in nanoseconds": [
        meta("CM", "time_metric", "NS") | {"ph": 4},
        *hashed("a", "b", ph=1, type=3, ts=(T0 + 5) * 1000, dur=7000),
    ],
    "seconds with fractions": [
        meta("CM", "time_metric", "SEC"),
        *hashed("a", "b", ts="1700000000.000005", dur=7e-6),
    ],
    "hash defined after its use": hashed("a", "b")[::-1],
}


@pytest.mark.parametrize("generation", GENERATIONS)
def test_generations(generation):
    trace = pfw.write("t.pfw", GENERATIONS[generation])
    query = """SELECT operations.host, pid, category, kind, file, time_ns, bytes,
               started_ns + start_ns AS at_ns FROM operations JOIN runs USING (run_id)"""
    assert sql(query, trace, "--align", "first", "--strict") == [
        dict(host="h", pid=1, category="posix", kind="read", file="/a", time_ns=7000, bytes=10)
        | {"at_ns": str((T0 + 5) * 1000)}
    ]


def calls_by_file(*words):
    rows = sql("SELECT file, sum(count) AS n FROM operations GROUP BY 1", *words)
    return {row["file"]: row["n"] for row in rows}


def test_a_hash_means_its_latest_definition_in_the_file_then_the_first_in_the_run():
    use = call("open", 0, 1, fhash=7)
    pfw.write("d/b.pfw", [meta("FH", "/b1", 7), use, meta("FH", "/b2", 7), use, use])
    pfw.write("d/c.pfw", [use] * 8 + [call("open", 0, 1, fhash=8)])
    pfw.write("d/a.pfw", [meta("FH", "/a", 7), *[use] * 4])
    assert calls_by_file("d") == {"/a": 12, "/b1": 1, "/b2": 2, "8": 1}
    assert calls_by_file("d/c.pfw", "d/b.pfw", "d/a.pfw") == calls_by_file("d")
    warnings = " ".join(document("io", "d")["warnings"])
    assert "more than one path" in warnings and "defined nowhere" in warnings


@pytest.mark.parametrize("name", ["t.pfw", "t.pfw.gz"])
def test_threads_share_one_large_file_and_keep_its_order(name):
    chance = random.Random(1)
    records = []
    for at in range(40_000):
        if at % 50 == 0:
            records.append(meta("FH", f"/file{at // 5000}", chance.randrange(3)))
        pid, hash_ = chance.randrange(3), chance.randrange(3) if at > 2000 else None
        records.append(call("read", at * 10, chance.randrange(99), pid=pid, fhash=hash_, ret=at))
    records[30_000] = "garbage"
    trace = pfw.write(name, records)
    del records[30_000]
    want = Counter(record["file"] for record in pfw.read(pfw.write("clean.pfw", records)))
    assert calls_by_file(trace, "-j", 4) == want
    words = ("io", trace, "--view", "time,file", "--format", "json")
    alone = run(*words, "-j", 1)
    assert "line 30001: a line that is not valid JSON" in alone.stderr
    assert run(*words, "-j", 4).stdout == alone.stdout
    assert run(*words, env={"SONDE_PORTABLE": "1"}).stdout == alone.stdout


def test_kinds_and_bytes():
    """DFAnalyzer calls pread64, pwrite64 and openat "other", and takes fread's items for bytes."""
    records = [
        call("pread64", 0, 1, ret=100, offset=0),
        call("pwrite64", 0, 1, ret=200, offset=50),
        call("fread", 0, 1, cat="STDIO", ret=3, size=8, count=10),
        call("read", 0, 1, ret=-1),
        call("openat", 0, 1, ret=3),
        call("lseek64", 0, 1, ret=4096),
        call("fdatasync", 0, 1, ret=0),
        call("fork", 0, 1, ret=9),
        call("shmget", 0, 1),
        call("mmap", 0, 1),
        call("write", 0, 1, cat="App", ret=-5),
    ]
    columns = "category, name, kind, bytes, errors, min_offset"
    rows = sql(f"SELECT {columns} FROM operations", pfw.write("t.pfw", records))
    assert {tuple(row.values()) for row in rows} == {
        ("posix", "pread64", "read", 100, 0, 0),
        ("posix", "pwrite64", "write", 200, 0, 50),
        ("stdio", "fread", "read", 24, 0, None),
        ("posix", "read", "read", None, 1, None),
        ("posix", "openat", "metadata", None, 0, None),
        ("posix", "lseek64", "metadata", None, 0, None),
        ("posix", "fdatasync", "sync", None, 0, None),
        ("posix", "fork", "process", None, 0, None),
        ("posix", "shmget", "ipc", None, 0, None),
        ("posix", "mmap", "other", None, 0, None),
        ("app", "write", "other", None, 0, None),
    }


def test_process_facts():
    records = [
        meta("HH", "node", 1),
        meta("SH", "/bin/app;-n;3", 2),
        meta("SH", "DEFAULT", 3),
        meta("PR", "rank", "5"),
        meta("PR", "core_affinity", [0, 1]),
        {"name": "FS", "cat": "dftracer", "ph": 4, "args": {"level": "dir", "lustre": {"n": 1}}},
        call("start", 0, 0, cat="dftracer", ppid=9, cmd_hash=2, exec_hash=3),
        call("end", 9, 0, cat="dftracer"),
    ]
    columns = "host, pid, parent_pid, executable, command, rank"
    [row] = sql(f"SELECT {columns} FROM processes", pfw.write("t.pfw", records), "--strict")
    assert list(row.values()) == ["node", 1, 9, "/bin/app", "/bin/app -n 3", 5]


def test_unescaped_text_and_stray_commas_are_repaired_without_a_warning():
    line = (
        b'{"name":"open","cat":"POSIX","pid":1,"ts":1,"dur":1,"ph":"X","args":{"fname":"%s"%s}}\n'
    )
    paths = [(b"/tab\there", b""), (b"/latin\xe9", b""), (b"/back\\slash", b""), (b"/a,}", b",")]
    trace = pfw.write("t.pfw", b"".join(line % path for path in paths))
    assert set(calls_by_file(trace)) == {"/tab\there", "/latin\\xe9", "/back\\slash", "/a,}"}
    result = document("io", trace, "--strict")
    assert result["warnings"] == []
    assert [(row["severity"], row["count"]) for row in result["tables"]["losses"]] == [
        ("repaired", 4)
    ]


def test_a_trace_without_metadata_names_the_setting():
    trace = pfw.write("t.pfw", [call("read", 0, 5), call("open", 9, 5)])
    done = run("io", trace)
    assert "no sizes or file names" in done.stderr and "DFTRACER_INC_METADATA=1" in done.stderr
    assert keyed(tables("io", trace)["kinds"], "kind")["read"]["bytes"] is None


RECORDS = [
    meta("FH", "/p/é {x}", 1),
    *(call("read", at * 100, at, fhash=1, ret=at * 3) for at in range(1, 9)),
]


def stringly(value):
    if isinstance(value, dict):
        return {key: stringly(item) for key, item in value.items()}
    return str(value)


VARIATIONS = {
    "byte order mark": b"\xef\xbb\xbf" + pfw.text(RECORDS),
    "CRLF": pfw.text(["[", *RECORDS, "]"]).replace(b"\n", b"\r\n"),
    "blank lines": b"\n \n" + pfw.text(RECORDS).replace(b"\n", b"\n\n"),
    "no final newline": pfw.text(RECORDS)[:-1],
    "commas between lines": b"[" + pfw.text(RECORDS).replace(b"\n", b",\n") + b"]",
    "one array on one line": json.dumps(RECORDS).encode(),
    "indented array": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode(),
    "indented objects": "\n".join(json.dumps(record, indent="\t") for record in RECORDS).encode(),
    "sorted keys": "\n".join(json.dumps(record, sort_keys=True) for record in RECORDS).encode(),
    "numbers as strings": pfw.text(map(stringly, RECORDS)),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_ordinary_variation_changes_nothing(variation):
    [row] = tables("io", pfw.write("T.PFW", VARIATIONS[variation]), "--strict")["by_file"]
    assert (row["file"], row["count"], row["time_ns"], row["bytes"]) == ("/p/é {x}", 8, 36_000, 108)
