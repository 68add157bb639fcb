"""What each collector measures, on programs whose behaviour is known."""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import keyed, run, sql, tables
from recording import record, records, refuse, under, wait_until, weights

CPU_METHODS = ["perf", "timer"]
SYSCALL_METHODS = ["ebpf", "ptrace"]


def check_split(root="main"):
    stacks = weights()
    total = sum(value for _, value in stacks)
    for function, share in (("seventy", 70), ("twenty", 20), ("ten", 10)):
        assert 100 * under(stacks, function) / total == pytest.approx(share, abs=3)
    assert under(stacks, root, "work", "burn_until", "compare") == under(stacks, "compare") > 0


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("method", CPU_METHODS)
def test_a_split_of_70_20_10_is_measured_within_3_points(build, method, frames):
    record("--cpu-method", method, build("split", frames), 1000)
    check_split("_start")


@pytest.mark.parametrize("where", ["thread", "fork"])
@pytest.mark.parametrize("method", CPU_METHODS)
def test_threads_forks_and_execs_are_followed(build, method, where):
    program = build("split")
    record("--cpu-method", method, "sh", "-c", f"{program} 1000 {where}; exit")
    check_split("work")
    processes = sql("SELECT * FROM processes ORDER BY start_ns", "sonde.data")
    shell = os.path.realpath(shutil.which("sh"))
    assert [row["executable"] for row in processes] == [shell] + [str(program)] * (
        1 + (where == "fork")
    )
    assert [row["parent_pid"] for row in processes[1:]] == [row["pid"] for row in processes[:-1]]
    assert "seventy" in run("top", "sonde.data", "--process", program.name, "--limit", 0).stdout


def test_timers_weigh_the_ticks_they_miss_and_report_their_real_rate(build):
    done = record("--cpu=20000", "--cpu-method", "timer", build("split"), 500)
    [row] = sql("SELECT sum(count) AS n, sum(value) AS ns FROM samples", "sonde.data")
    assert row["ns"] == pytest.approx(500e6, rel=0.1)
    assert f"(timer, {row['n'] * 1e9 / row['ns']:.0f} Hz)" in done.stderr and row["n"] < 2000


@pytest.mark.parametrize("method", CPU_METHODS)
def test_a_library_that_is_loaded_late_has_names(method):
    script = """if 1:
        import time, zlib
        data = bytes(range(256)) * 999
        end = time.process_time() + 0.5
        while time.process_time() < end: zlib.compress(data)
        time.sleep(0.5)"""
    record("--cpu-method", method, sys.executable, "-c", script)
    stacks = weights()
    assert under(stacks, "<module>", "deflate") > 0
    assert all(stack[0] in ("<module>", "_start") for stack, _ in stacks if "deflate" in stack)


def test_each_sample_keeps_its_instruction(build):
    program = build("split", "-pie")
    record(program, 300)
    listing = subprocess.check_output(["nm", "-S", program], text=True)
    start, size = (int(n, 16) for n in re.search(r"(\w+) (\w+) t compare\n", listing).groups())
    strings, inside = [None], 0
    for kind, fields in records("sonde.data"):
        if kind == 1:
            strings.append(fields.decode())
        elif kind == 9 and strings[fields[5]] == str(program):
            inside += start <= fields[6] < start + size
    query = "SELECT sum(count) AS n FROM samples WHERE stack LIKE '%;compare'"
    assert inside == sql(query, "sonde.data")[0]["n"] > 0


@pytest.mark.parametrize("method", ["switches", "ptrace"])
def test_fifty_sleeps_are_half_a_second_of_waiting(build, method):
    slept_ns = int(record("--wait-method", method, build("sleeper")).stdout)
    waited_ns = under(weights("metric = 'wait' AND stack LIKE '%nanosleep%'"), "main", "nap")
    assert 0.9 * 500e6 <= waited_ns <= slept_ns


def test_waiting_for_a_core_is_apart_from_blocking(build):
    core = str(min(os.sched_getaffinity(0)))
    both = f"{build('split')} 300 & {build('split')} 300; wait"
    record("--wait-method", "switches", "taskset", "-c", core, "sh", "-c", both)
    stacks = weights("metric = 'wait'")
    assert under(stacks, "work", "[waiting for a core]") > 200e6
    blocked = [(stack, value) for stack, value in stacks if stack[-1] != "[waiting for a core]"]
    assert under(blocked, "compare") == 0 and sum(value for _, value in blocked) > 500e6


def test_the_delay_after_waking_is_waiting_for_a_core(build):
    """The kernel's own account of the time that a thread was ready to run is the reference."""
    script = """if 1:
        import os, time
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # It preempts nobody.
        def delay(): return int(open("/proc/thread-self/schedstat").read().split()[1])
        before = delay()
        for _ in range(200):
            if delay() - before >= 40e6: break
            for _ in range(10): time.sleep(0.002)
        print(delay() - before)"""
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("the kernel keeps no account of scheduling delays")
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with subprocess.Popen([*pinned, build("split"), "60000"]) as rival:
        try:
            done = record("--wait-method=switches", *pinned, sys.executable, "-S", "-c", script)
        finally:
            rival.kill()
    if "counts as blocked" in done.stderr:
        pytest.skip("wake-ups need eBPF")
    if int(done.stdout) < 40e6:
        pytest.skip("the scheduler never kept it waiting")
    ready_ns = under(weights("stack LIKE '%nanosleep%'"), "[waiting for a core]")
    assert ready_ns == pytest.approx(int(done.stdout), rel=0.3)


def counted_by_strace(*command):
    done = subprocess.run(
        ["strace", "-f", "-c", "-U", "name,calls,errors", "-o", "strace.txt", *command]
    )
    if done.returncode:
        pytest.skip("strace cannot trace here")
    rows = [line.split() for line in Path("strace.txt").read_text().splitlines()[2:-2]]
    return {name: (int(calls), int(errors[0]) if errors else 0) for name, calls, *errors in rows}


def counted_by_sonde():
    rows = tables("calls", "sonde.data", "--strict")["calls"]
    return {row["name"]: (row["count"], row["errors"]) for row in rows}


@pytest.mark.parametrize("method", SYSCALL_METHODS)
def test_system_calls_are_counted_as_strace_counts_them(build, method):
    # With one arena, malloc's calls do not depend on where the kernel puts a thread's heap.
    command = ["env", "MALLOC_ARENA_MAX=1", build("calls")]
    record("--syscall-method", method, *command)
    assert counted_by_sonde() == counted_by_strace(*command)


@pytest.mark.parametrize("method", SYSCALL_METHODS)
def test_calls_have_their_files_bytes_errors_and_stacks(build, method, tmp_path):
    record("--syscall-method", method, "--syscall-stacks", build("calls"))
    query = """SELECT name, kind, file, error, sum(count) AS n, sum(bytes) AS bytes,
               max(max_offset) AS offset FROM operations GROUP BY 1, 2, 3, 4"""
    rows = {tuple(row.values()) for row in sql(query, "sonde.data")}
    assert rows >= {
        ("pwrite64", "write", f"{tmp_path}/a.bin", None, 25, 2500, 2400),
        ("pwrite64", "write", f"{tmp_path}/b.bin", None, 25, 2500, 2400),
        ("read", "read", f"{tmp_path}/a.bin", None, 1, 2500, None),  # Inherited and duplicated.
        ("read", "ipc", None, None, 1, 7, None),
        ("execve", "process", str(build("calls")), None, 3, None, None),
    }
    assert any(row[2:5] == (f"{tmp_path}/missing", "ENOENT", 2) for row in rows)
    query = """SELECT sum(count) AS n FROM operations WHERE name = 'pwrite64' AND stack_id IN
               (SELECT stack_id FROM frames WHERE function = 'write_file')"""
    assert sql(query, "sonde.data") == [{"n": 50}]
    top = tables("top", "sonde.data")["top"]
    assert [row["total_samples"] for row in top if row["function"] == "write_file"] == [54]
    assert {row["module"] for row in top if row["own"]} == {str(build("calls"))}
    assert keyed(tables("io", "sonde.data")["kinds"], "kind")["write"]["bytes"] == 5000


@pytest.mark.parametrize("method", SYSCALL_METHODS)
def test_a_list_narrows_the_calls_and_keeps_their_files(build, method, tmp_path):
    record("--syscall-method", method, "--syscalls=%write,wait4", build("calls"))
    assert counted_by_sonde() == {"pwrite64": (50, 0), "write": (1, 0), "wait4": (3, 0)}
    files = keyed(tables("io", "sonde.data")["by_file"], "file")
    assert files[f"{tmp_path}/b.bin"]["count"] == 25


@pytest.mark.parametrize("method", SYSCALL_METHODS)
def test_other_processes_are_not_recorded(build, method):
    with subprocess.Popen(["sh", "-c", "while :; do echo >/dev/null; done"]) as other:
        try:
            record("--syscall-method", method, "--cpu", build("split"), 50)
        finally:
            other.kill()
    assert len(sql("SELECT * FROM processes", "sonde.data")) == 1
    assert "write" not in counted_by_sonde()


def test_all_collectors_share_one_clock(build):
    script = f"{build('split')} 300; sleep 0.3; echo >marker; {build('split')} 300; exit"
    record("--cpu", "--wait", "--syscalls", "sh", "-c", script)
    query = """SELECT (SELECT max(start_ns) FROM operations WHERE file LIKE '%/marker') AS marker,
               pid, min(start_ns) AS first, max(start_ns) AS last FROM samples
               WHERE stack LIKE '%;compare' AND metric = 'cpu-clock' GROUP BY pid ORDER BY first"""
    before, after = sql(query, "sonde.data", "--granularity", "1ms")
    assert before["last"] + 290e6 < before["marker"] <= after["first"]


def test_system_metrics_join_the_time_view():
    script = "import time; block = b'x' * 200_000_000; time.sleep(1)"
    record(sys.executable, "-c", script)
    view = tables("io", "sonde.data", "--granularity", "1h", "--align", "first")["by_time"]
    [row] = view
    total_kb = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1])
    assert 0 < row["sys_mem_available"] < total_kb and row["sys_core_iowait_pct_max"] is not None
    query = "SELECT sum(value) AS pct FROM counters WHERE name LIKE 'cpu.%' GROUP BY at_ns"
    shares = sql(query, "sonde.data")
    assert shares and all(row["pct"] == pytest.approx(100, abs=0.1) for row in shares)
    [rss] = sql(
        "SELECT max(value) AS n FROM counters WHERE name = 'program.rss_bytes'", "sonde.data"
    )
    assert 200e6 < rss["n"] == row["program_rss_bytes"] < 260e6


def test_an_ordinary_user_gets_everything_by_some_method(build, as_nobody):
    script = f"{build('split')} 1000; {build('sleeper')}"
    done = record("--cpu", "--wait", "--syscalls", "sh", "-c", script, **as_nobody)
    assert "with ptrace, which is slow and can interrupt them: " in done.stderr
    peer = subprocess.run("perf record true", shell=True, **as_nobody | {"executable": None})
    if peer.returncode == 0:
        assert "CPU samples (perf" in done.stderr
        assert "timer_create" not in counted_by_sonde()  # Only sonde's library would call it.
    assert counted_by_sonde()["clock_nanosleep"] == (50, 0)
    assert under(weights("metric = 'wait'"), "nap") >= 0.9 * 500e6
    assert under(weights(), "main", "seventy") > 0
    # Apart, because under ptrace most of its time goes to stopping at each read of its clock.
    record(build("split"), 1000, **as_nobody)
    stacks = weights()
    assert under(stacks, "main", "seventy") / under(stacks, "work") == pytest.approx(0.7, abs=0.03)


def refuse_perf_events():
    refuse({"perf_event_open": errno.EPERM})


def act_as_linux_4_18():
    refuse({"bpf": errno.EINVAL}, ptrace_request=0x420E)  # PTRACE_GET_SYSCALL_INFO


def test_an_old_kernel_gets_ptrace_and_the_same_counts(build):
    command = ["env", "MALLOC_ARENA_MAX=1", build("calls")]
    done = record("--syscalls", *command, preexec_fn=act_as_linux_4_18)
    assert len(re.findall("with ptrace.*eBPF", done.stderr)) == 1
    assert counted_by_sonde() == counted_by_strace(*command)
    assert keyed(tables("io", "sonde.data")["kinds"], "kind")["write"]["bytes"] == 5000

    script = "import ctypes; [ctypes.CDLL(None).syscall(999) for _ in range(3)]"
    record("--syscalls", sys.executable, "-c", script, preexec_fn=act_as_linux_4_18)
    assert counted_by_sonde()["syscall_0x3e7"] == (3, 3)  # ENOSYS is also what an entry shows.


def test_without_perf_events_timers_take_over_and_say_so(build):
    done = record(build("split"), 1000, preexec_fn=refuse_perf_events)
    assert re.match(
        r"sonde: sampling with timers, .*: perf events are refused.*(PERFMON|sysctl)", done.stderr
    )
    check_split()
    assert (
        "refused"
        in run(
            "record", "--cpu-method=perf", "true", preexec_fn=refuse_perf_events, status=125
        ).stderr
    )


def test_a_static_program_cannot_have_timers(build):
    done = record("--cpu-method", "timer", build("split", "-static"), 200)
    assert "statically linked" in done.stderr and "too little" not in done.stderr
    assert under(weights(), "[not sampled]") >= 190e6


def test_repeats_are_pooled(build):
    record("--repeat", 3, "--syscalls=pwrite64", build("calls"))
    assert counted_by_sonde() == {"pwrite64": (150, 0)}
    roots = Counter(row["command"] for row in sql("SELECT command FROM processes", "sonde.data"))
    assert roots[str(build("calls"))] == 3


def test_ptrace_counts_the_wait_that_a_kill_ends_and_no_time_on_the_cpu():
    killer = "timeout", "--foreground", "--preserve-status", "-sKILL", "0.5"
    record("--wait-method=ptrace", *killer, "sleep", "60", status=137)
    query = "SELECT sum(value) AS ns FROM samples WHERE thread = '{}'"
    assert sql(query.format("sleep"), "sonde.data")[0]["ns"] > 200e6
    record(
        "--syscalls=read",
        "--syscall-method=ptrace",
        "--wait-method=ptrace",
        "dd",
        "if=/dev/zero",
        "of=/dev/null",
        "bs=64M",
        "count=30",
    )
    [reading] = sql("SELECT sum(time_ns) AS ns FROM operations", "sonde.data")
    [program] = sql("SELECT total(value) AS ns FROM samples", "sonde.data")
    assert program["ns"] < reading["ns"] - 10e6  # No processor clears 2 GB in 10 ms.


@pytest.mark.parametrize("method", ["switches", "ptrace"])
def test_attaching_shows_where_a_hung_process_waits(method):
    with subprocess.Popen(["sleep", "60"]) as hung:
        try:
            wait_until(lambda: "(sleep) S" in Path(f"/proc/{hung.pid}/stat").read_text())
            record("--wait-method", method, "-p", hung.pid, "--duration", "500ms")
        finally:
            hung.kill()
    stacks = weights("metric = 'wait'")
    assert sum(value for stack, value in stacks if "nanosleep" in ";".join(stack)) > 250e6


@pytest.mark.parametrize("habit", ["handler", "sigwait", "altstack", "c11"])
def test_timers_leave_the_programs_signals_alone_and_still_sample(build, habit):
    record("--cpu-method", "timer", build("habits"), habit)
    assert under(weights(), "burn") == pytest.approx(200e6, rel=0.25)


def test_timers_work_beside_a_sanitizer(build):
    record("--cpu-method", "timer", build("split", "-fsanitize=address"), 200)
    assert under(weights(), "main", "seventy") > 0


def test_timers_name_the_late_libraries_of_a_short_process(build):
    record("--cpu", "--cpu-method", "timer", "--repeat", 10, build("habits"), "dlopen")
    columns = "count(*) AS n, count(module) AS known, sum(module LIKE '%/libm%') AS libm"
    [frames] = sql(
        f"SELECT {columns} FROM frames WHERE function IS NOT '[not sampled]'", "sonde.data"
    )
    assert frames["n"] == frames["known"] and frames["libm"] > 0


@pytest.mark.parametrize("method", CPU_METHODS)
def test_a_program_that_is_overwritten_never_gets_the_new_ones_names(build, method):
    script = f"cp {build('split')} copy; ./copy 30; cp {build('habits')} copy; sleep 0.3"
    record("--cpu-method", method, "sh", "-c", script)
    query = "SELECT DISTINCT function FROM frames WHERE module LIKE '%/copy' AND function NOT NULL"
    names = {row["function"].split(".")[0] for row in sql(query, "sonde.data")}
    own = {"_start", "main", "work", "seventy", "twenty", "ten", "burn_until", "compare", "cpu_us"}
    assert {name for name in names if "@" not in name} <= own
    assert names or "copy: " in run("top", "sonde.data").stderr


FLOOD = """
#include <dlfcn.h>
#include <unistd.h>
int main(void) {
    for (int i = 0; i < 50000; i++) close(-1);
    ((void (*)(void))dlsym(dlopen("./late.so", RTLD_NOW), "late"))();
}
"""


def test_a_library_that_is_loaded_amid_a_flood_of_calls_is_in_their_stacks():
    Path("flood.c").write_text(FLOOD)
    Path("late.c").write_text(
        "#include <unistd.h>\n"  # Most of these calls are lost; the pause makes room for the last.
        "void late(void) { for (int i = 0; i < 300000; i++) dup(-1); sleep(2); dup(-1); }"
    )
    subprocess.run("cc -shared -fPIC late.c -o late.so && cc flood.c -ldl", shell=True, check=True)
    record("-q", "--syscall-method=ebpf", "--syscall-stacks", "./a.out")
    query = """SELECT DISTINCT stack_id IN (SELECT stack_id FROM frames WHERE function = 'late')
               AS is_named FROM operations WHERE name = 'dup'"""
    assert sql(query, "sonde.data") == [{"is_named": 1}]


def test_a_short_program_still_has_its_totals():
    record("dd", "if=/dev/zero", "of=/dev/null", "bs=50M", "count=1")
    query = "SELECT value FROM counters WHERE name = 'program.max_rss_bytes'"
    assert sql(query, "sonde.data")[0]["value"] > 50 << 20


def test_two_captures_compare_in_every_domain(build):
    record("-o", "base", "--cpu", "--wait", "--syscalls", build("split"), 50)
    script = f"{build('split')} 600; {build('sleeper')}"
    record("-o", "new", "--cpu", "--wait", "--syscalls", "--syscall-stacks", "sh", "-c", script)
    changes = {
        (row["domain"], row["name"].split(".")[0], row["verdict"])
        for row in tables("diff", "base", "new")["changes"]
    }
    assert {("cpu", "compare", "increased"), ("syscall", "clock_nanosleep", "new")} <= changes
    record("-o", "base", "--wait", "--syscall-stacks", "sleep", "0.01")
    rows = tables("diff", "base", "new")["changes"]
    assert {row["domain"] for row in rows if row["metric"] == "syscalls"} == {"caller"}
    assert any(
        row["domain"] == "wait" and row["name"] == "nap" and row["new"] > 450e6 for row in rows
    )
