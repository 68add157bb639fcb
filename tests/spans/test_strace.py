"""strace logs: real ones of workload.c, and written lines for what it cannot be made to do."""

import random
import subprocess
from pathlib import Path

import pytest
from harness import document, keyed, run, sql, tables
from traces import calls, complaint, figures, write


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    program = tmp_path_factory.mktemp("strace") / "workload"
    source = Path(__file__).with_name("workload.c")
    subprocess.run(["cc", "-pthread", "-o", program, source], check=True)
    if subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("strace may not trace here")
    return program


def trace(program, options):
    done = subprocess.run(["strace", *options.split(), program], capture_output=True, check=True)
    return "log" if "-o" in options else write("log", done.stderr)


def own_summary(log):
    """The calls and errors in the table that -C appends."""
    table = Path(log).read_text().split("% time")[1].splitlines()[2:-2]
    rows = [line.split()[3:] for line in table]
    return {row[-1]: (int(row[0]), int(row[1]) if len(row) == 3 else 0) for row in rows}


OPTIONS = [
    "-o log",
    "-o log -ttt -T",
    "-o log -yy -r -n -i",
    "-o log -tt -y -xx -v",
    "-t",
    "-q -T -y",
]


@pytest.mark.parametrize("options", OPTIONS)
def test_a_real_log(workload, options):
    log = trace(workload, f"-f -C {options}")
    assert figures(calls(log, "--strict"), "count", "errors") == own_summary(log)

    moved = sql(
        "SELECT kind, file, sum(count) AS count, sum(bytes) AS bytes, max(max_offset) AS offset "
        "FROM operations WHERE bytes AND coalesce(file, '') NOT GLOB '*.so*' "
        "AND file IS NOT '/dev/stderr' GROUP BY 1, 2 ORDER BY 1",
        log,
    )
    path = f"{Path.cwd()}/" * ("-y" in options) + 'out/a "b"> = 7.dat'
    to_stderr = "-y" in options  # Which then shows as a pipe.
    assert [tuple(row.values()) for row in moved] == [
        ("ipc", None, 8 + to_stderr, 68 + 9 * to_stderr, None),
        ("read", path, 1, 300, 4000),
        ("write", path, 6, 5011, None),
    ]
    parent, child = sql("SELECT * FROM processes ORDER BY exit_status", log)
    assert (child["parent_pid"], child["exit_status"]) == (parent["pid"], 3)
    assert parent["executable"] == str(workload)


def test_io_counts_only_files(workload):
    log = trace(workload, "-f -ttt -T -o log")
    rows = tables("io", log, "--view", "file,kind")["by_kind_file"]
    ours = {row["kind"]: row for row in rows if row["file"].endswith(".dat")}
    assert figures(ours, "count", "bytes") == {
        "write": (6, 5011),
        "read": (1, 300),
        "sync": (1, None),
        "metadata": (1, None),
    }
    assert sum(row["bytes"] for row in rows if row["kind"] == "write") == 5011


def test_a_file_for_each_thread(workload):
    Path("logs").mkdir()
    trace(workload, "-ff -ttt -o logs/t")
    tids = {int(path.suffix[1:]) for path in Path("logs").iterdir()}
    assert {row["tid"] for row in sql("SELECT DISTINCT tid FROM operations", "logs")} == tids
    assert calls("logs")["write"]["count"] == 11
    assert "strace -y" in run("io", "logs").stderr


@pytest.mark.parametrize("columns", ["", "-w -U name,errors,max-time,calls,total-time"])
def test_a_real_summary(workload, columns):
    rows = calls(trace(workload, f"-f -c -o log {columns}"))
    assert (rows["write"]["count"], rows["write"]["errors"], rows["openat"]["errors"]) == (11, 0, 1)
    if columns:
        sleeps = rows["clock_nanosleep"]
        assert sleeps["time_ns"] > sleeps["max_ns"] >= 2_000_000


def test_a_thread_that_calls_execve():
    log = """\
7 10:00:00.0 clone(child_stack=0x1, flags=CLONE_FILES|CLONE_THREAD) = 8 <0.1>
7 10:00:01.0 pause( <unfinished ...>
8 10:00:02.0 execve("/bin/x", ["x", "a \\"b\\""], 0x1 /* 0 vars */ <unfinished ...>
7 10:00:03.0 <... pause resumed>) = ?
7 10:00:04.0 +++ superseded by execve in pid 8 +++
7 10:00:05.0 <... execve resumed> ) = 0 <3.000000001>
7 10:00:06.0 read(0, 0x1, 1) = ? ERESTARTSYS (To be restarted) <0.5>
7 10:00:07.0 +++ killed by SIGSEGV (core dumped) +++
"""
    assert figures(calls(write("log", log), "--strict"), "count", "errors", "time_ns") == {
        "clone": (1, 0, 100_000_000),
        "execve": (1, 0, 3_000_000_001),
        "read": (1, 1, 500_000_000),
    }
    assert sql("SELECT pid, command, exit_status FROM processes", "log") == [
        {"pid": 7, "command": 'x a "b"', "exit_status": 139}
    ]


@pytest.mark.parametrize(
    "words, command",
    [
        ('"sh", "-c", "tar cf - /usr"...', "sh -c tar cf - /usr..."),
        ('"cc", "/a/long/pa"..., "-c"', "cc /a/long/pa... -c"),
        ('"rm", "1", ...', "rm 1 ..."),
        ('"echo", "\\"..."', 'echo "...'),
    ],
)
def test_a_command_that_strace_cut_short_says_so(words, command):
    log = write("log", f'7 10:00:00.0 execve("/bin/x", [{words}], 0x1 /* 0 vars */) = 0 <0.1>\n')
    assert sql("SELECT command FROM processes", log) == [{"command": command}]


@pytest.mark.parametrize(
    "first, second",
    [("23:59:59", "00:00:01"), ("     0.000000", "     2.000000"), ("1800000000", "1800000002")],
)
def test_clocks(first, second):
    log = write("log", f"{first} brk(NULL) = 0x1\n{second} brk(NULL) = 0x1\n")
    assert tables("summary", log)["summary"][0]["job_time_ns"] == 2_000_000_000


@pytest.mark.parametrize(
    "directory, path, whole",
    [
        ("/a/b", "./../c", "/a/c"),
        ("/a", "..", "/"),
        ("a", "../../b", "../b"),
        ("a", "..", "."),
        (".", ".x", ".x"),
        ("a/", "b/../c", "a/b/../c"),
        ("a", "/b", "/b"),
    ],
)
def test_paths_from_a_directory(directory, path, whole):
    log = write("log", f'open("{directory}", O_PATH) = 3\nunlinkat(3, "{path}", 0) = 0\n')
    assert sql("SELECT file FROM operations WHERE name = 'unlinkat'", log) == [{"file": whole}]


def test_stacks_and_dumps():
    log = """\
write(3, "a", 1) = 1
 | 00000  61                                                a                |
 > /lib/libc.so.6(write+0x10) [0xf8350]
 > /bin/x(run(int)+0x1) [0x1]
close(3) = 0
"""
    query = "SELECT function FROM operations JOIN frames USING (stack_id) ORDER BY depth"
    assert [row["function"] for row in sql(query, write("log", log))] == ["run(int)", "write"]
    assert document("calls", "log")["warnings"] == []


@pytest.mark.parametrize("end", ['read(3, "ab', "read(3, 0x1, 4096) = 40", "rea"])
def test_a_cut_log(end):
    log = write("log", f"close(3) = 0 <0.000001>\n{end}")
    assert list(calls(log)) == ["close"]
    assert "line 2: the last line is cut short" in complaint("calls", log, "--strict")


@pytest.mark.parametrize("end", ["\r\n", "\r", "  \n\n"])
def test_line_ends(end):
    log = write("log", f"close(3) = 0 <0.1>{end}close(4) = 0 <0.2>{end}")
    assert calls(log, "--strict")["close"]["time_ns"] == 300_000_000


def test_the_programs_own_output_is_counted_apart():
    log = write("log", "loading\nclose(3) = 0\n50%[pid 9] close(4) = 0\ndone\n")
    result = document("calls", log, "--strict")
    assert keyed(result["tables"]["calls"], "name")["close"]["count"] == 2
    assert "line 1: a line that strace did not write" in result["warnings"][0]


WORDS = [
    *["\n", "\n", "\n7 ", "\n[pid 8] ", "1800000000.5 ", "23:59:", "99999999999999999 ", "3", "<"],
    *["clone(", "execve(", "openat(", "pipe(", "read(", "<... clone resumed>", "CLONE_FILES", "["],
    *['"', "\\", ", ", ") = 8", ") = ?", " <unfinished ...>", " <0.5>", ">", "\n > ", "getpid("],
    *["\n+++ exited with 0 +++", "\n+++ superseded by execve in pid 8 +++", "\ncalls syscall"],
    *["strace: Process 8 attached\n", "\n----- -------"],
]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_survived(seed):
    log = "close(3) = 0\n" + "".join(random.Random(seed).choices(WORDS, k=50_000))
    assert calls(write("log", log), "--file", "!x")["close"]["count"] == 1
