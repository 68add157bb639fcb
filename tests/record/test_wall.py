"""The first answer: where the wall time went. The programs time their own functions."""

import itertools
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import SANITIZED, SONDE, document, keyed, run, sql, tables
from pythons import VERSIONS, interpreter
from running import ask, attached, started

PHASES = Path(__file__).parent / "programs" / "phases.py"


def record(*command, **options):
    """The summary's tables, and the seconds that the program gave for each function."""
    done = run("record", "-q", *command, **options)
    timed = {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}
    summary = document("summary", "sonde.data")
    return summary["tables"] | {"lead": summary.get("lead")}, timed


def seconds(rows, key, name):
    return sum(row["wall_ns"] for row in rows if row[key] == name) / 1e9


def rules(summary):
    return [finding["rule"] for finding in summary["findings"]]


def line_of(source, text):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def check_work(summary, timed):
    """`rank_offers` computes for 0.4 s, and `take_nap` sleeps as long."""
    assert seconds(summary["wall"], "part", "timer") == pytest.approx(timed["take_nap"], rel=0.25)
    for function, expected in timed.items():
        assert seconds(summary["own"], "function", function) == pytest.approx(expected, rel=0.25)
    assert re.search(r"\d+% computing(, mostly)? in `rank_offers` \(phases\.\w+", summary["lead"])
    assert re.search(r"\d+% waiting for a timer(, mostly)? in `take_nap`", summary["lead"])
    total_ns = sum(row["wall_ns"] for row in summary["wall"])
    assert total_ns == pytest.approx(summary["summary"][0]["job_time_ns"], rel=0.02)


@pytest.mark.parametrize("mode", ["plain", "pool", "child", "polled", "background", "joined"])
def test_the_time_goes_to_whoever_the_run_waits_for(build, as_nobody, mode):
    summary, timed = record(build("phases", "-g"), mode, **as_nobody)
    check_work(summary, timed)
    assert rules(summary) == []
    nap = keyed(summary["own"], "function")["take_nap"]
    assert nap["line"] == line_of(PHASES.with_suffix(".c"), "usleep((useconds_t)")


@pytest.mark.parametrize("option", ["--cpu-method=timer", "--cpu --wait", "--repeat=1"])
def test_each_method_gives_the_same_answer(build, option):
    check_work(*record(*option.split(), build("phases", "-g"), "pool"))


@pytest.mark.parametrize("flags", [["-O0"], ["-fno-omit-frame-pointer"], ["-static"]])
def test_a_blocked_thread_has_its_callers_without_its_registers(build, flags):
    record(build("phases", "-g", *flags), "plain")
    query = "SELECT stack FROM samples WHERE metric = 'wait' GROUP BY 1 HAVING sum(value) > 2e8"
    stacks = [row["stack"] for row in sql(query, "sonde.data") if "core]" not in row["stack"]]
    assert len(stacks) == 1 and re.search(r";main;work;take_nap;\w*usleep;", stacks[0])


def test_waits_that_are_shorter_than_the_samples_add_up(build):
    summary, timed = record(build("phases", "-g"), "naps")
    assert (
        1500 * 300e-6 * 0.85 < seconds(summary["wall"], "part", "timer") < timed["nap_often"] * 1.05
    )


@pytest.mark.parametrize("mode", ["zombie", "sleepers"])
def test_a_series_of_sleeps_loses_no_time_to_a_zombie_or_a_heartbeat(build, as_nobody, mode):
    summary, timed = record(build("phases", "-g"), mode, **as_nobody)
    waited = seconds(summary["own"], "function", "nap_in_turns")
    assert waited == pytest.approx(timed["nap_in_turns"], rel=0.25)


def test_brief_threads_compute_for_no_longer_than_their_cpu_time(build, as_nobody):
    summary, timed = record(build("phases", "-g"), "brief", **as_nobody)
    assert seconds(summary["wall"], "part", "computing") < timed["cpu"] + 0.01


def test_threads_that_run_together_keep_their_time_in_a_hidden_kernel(build, as_nobody):
    summary, timed = record(build("phases", "-g", "-static"), "parallel_calls", **as_nobody)
    kernel, computing = (seconds(summary["wall"], "part", part) for part in ("kernel", "computing"))
    assert kernel / (kernel + computing) == pytest.approx(timed["kernel"] / timed["cpu"], abs=0.25)


def test_spinning_in_a_gpus_driver_is_neither_computing_nor_system_calls(build, public, as_nobody):
    """CUDA's driver waits so, and here a stand-in of the same name does."""
    driver = public / "libcuda.so.1"
    shutil.copy(build("gpu_driver", "-shared", "-fPIC"), driver)
    summary, timed = record(build("gpu_job", "-g"), driver, **as_nobody)
    parts = {part: seconds(summary["wall"], "part", part) for part in ("gpu", "computing")}
    assert parts == pytest.approx({"gpu": timed["learn"], "computing": timed["load"]}, rel=0.25)
    assert re.search(r"% in the GPU's driver,( mostly)? in `learn`", summary["lead"])
    assert rules(summary) == ["gpu_driver"]


@pytest.mark.parametrize(
    ("library", "found"), [("libjvm.so", []), ("libapp.so", ["lock_contention"])]
)
def test_the_mutexes_of_a_jvm_are_not_the_programs_locks(build, library, found):
    shutil.copy(build("jvm_mutex", "-shared", "-fPIC"), library)
    summary, _ = record(build("jvm_mutex", "-DJOB"), f"./{library}")
    assert rules(summary) == found


@pytest.mark.parametrize("flags", [[], ["-DWITH_IO"]])
def test_an_idle_worker_of_tokio_explains_a_wait_for_a_timer(build, flags):
    summary, _ = record(build("tokio_timer.cpp", *flags))
    assert seconds(summary["wall"], "part", "timer") == pytest.approx(0.5, rel=0.25)


def test_a_socket_is_told_from_a_pipe(build):
    program = build("phases", "-g")
    summary, _ = record(program, "socket")
    assert "waiting for a socket in `poll_prices`" in summary["lead"]
    for part, (ours, theirs) in {
        "pipe": os.pipe()[::-1],
        "network": [end.detach() for end in socket.socketpair()],
    }.items():
        with subprocess.Popen(
            [SONDE, "record", "-q", "sh", "-c", f"echo; exec {program} input"],
            stdin=theirs,
            stdout=subprocess.PIPE,
        ) as recorder:
            recorder.stdout.readline()
            threading.Timer(0.5, os.close, [ours]).start()
            timed = float(recorder.stdout.read().split()[1])
        os.close(theirs)
        row = keyed(tables("summary", "sonde.data")["wall"], "part")[part]
        assert (row["function"], row["wall_ns"] / 1e9) == (
            "fetch_prices",
            pytest.approx(timed, rel=0.15),
        )


def test_a_running_program_is_answered_for_too(build):
    with subprocess.Popen([build("phases", "-g"), "input"], stdin=subprocess.PIPE) as program:
        summary, _ = record("-p", program.pid, "--duration=0.5s")
    assert re.search(r"% waiting for a pipe in `fetch_prices`", summary["lead"])


def test_repeated_runs_give_their_mean(build):
    summary, _ = record("--repeat=2", build("phases", "-g"), "socket")
    assert re.match(r"[5-9]\d\d ms, the mean of 2 runs: \d+% waiting for a socket", summary["lead"])


@pytest.mark.parametrize(
    ("mode", "flags", "rule", "evidence"),
    [
        ("contend", [], "lock_contention", r"in `contend` .* held in `update_table`"),
        ("calls", [], "small_system_calls", r"in `write_bytes`"),
        ("faults", [], "page_faults", r"in `touch_pages`"),
        ("serial", [], "one_busy_thread", r"in `rank_offers`"),
        ("plain", ["-O0"], "unoptimised_build", r"in `rank_offers`"),
    ],
)
def test_findings(build, as_nobody, mode, flags, rule, evidence):
    if mode == "serial" and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two cores")
    summary, _ = record(build("phases", "-g", *flags), mode, **as_nobody)
    assert rules(summary)[0] == rule and re.search(evidence, summary["findings"][0]["evidence"])


@pytest.mark.parametrize(
    ("mode", "rule"), [("calls", "small_system_calls"), ("faults", "page_faults")]
)
def test_a_hidden_kernel_is_judged_by_its_counts(build, as_nobody, mode, rule):
    summary, _ = record(build("phases", "-g", "-static"), mode, **as_nobody)
    assert rules(summary) == [rule]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("loop", ["product", "sort", "doubles"])
def test_only_an_unoptimised_build_is_called_so(build, loop, level):
    summary, _ = record(build("loops.cpp", level), loop)
    assert ("unoptimised_build" in rules(summary)) == (level == "-O0")


def test_a_pool_that_idles_in_library_code_could_share_the_work():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two cores")
    Path("job.py").write_text(
        "import concurrent.futures, time\n"
        "def fetch(_): time.sleep(0.1)\n"
        "with concurrent.futures.ThreadPoolExecutor(4) as pool:\n"
        "    list(pool.map(fetch, range(4)))\n"
        "    while time.process_time() < 1.6: sum(range(9999))\n"
    )
    assert "one_busy_thread" in rules(record(sys.executable, "job.py")[0])


def test_a_program_behind_a_wrapper_is_still_the_users(build):
    """Without sources or a place in the working folder, only being the program makes it so."""
    summary, timed = record("timeout", "600", build("phases"), "plain")
    computed = seconds(summary["own"], "function", "rank_offers")
    assert computed == pytest.approx(timed["rank_offers"], rel=0.25)


def test_a_throttled_control_group_is_a_finding(build):
    """The group's counts are a stand-in, and a rival on the same core makes the program wait."""
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("it takes a mount namespace")
    core = min(os.sched_getaffinity(0))
    script = f"""mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu
        echo throttled_usec 1000 | tee cpu.stat > cpu/cpu.stat
        {SONDE} record -q -o {Path.cwd()}/sonde.data -- sh -c \
            'echo throttled_usec 251000 | tee cpu.stat > cpu/cpu.stat
             exec taskset -c {core} {build("phases", "-g")} background'"""
    subprocess.run(["unshare", "-m", "sh", "-ec", script], check=True)
    finding = keyed(tables("summary", "sonde.data")["findings"], "rule")["cpu_throttled"]
    assert finding["stake_ns"] == 250_000_000


@pytest.mark.parametrize("method", ["perf", "timer"])
def test_the_rate_falls_and_shares_stay_true(build, method):
    record("--cpu-method", method, build("phases", "-g"), "long")
    top = keyed(tables("top", "--own", "sonde.data")["top"], "function")
    early, late = top["rank_offers"], top["sort_offers"]
    assert (early["self"], late["self"]) == pytest.approx((2e9, 1e9), rel=0.06)
    if method == "perf":  # Timers are no faster than the kernel's tick anyway.
        assert late["self"] / late["self_samples"] > 2 * early["self"] / early["self_samples"]
        counts = keyed(tables("asm", "sonde.data")["functions"], "symbol")
        ratio = counts["rank_offers"]["count"] / counts["sort_offers"]["count"]
        assert ratio == pytest.approx(2, rel=0.15)


def test_own_charges_libraries_and_the_kernel_to_their_caller(build):
    record(build("phases", "-g"), "calls")
    plain = keyed(tables("top", "sonde.data", "--limit=0")["top"], "function", "file", "module")
    own = tables("top", "--own", "sonde.data")["top"][0]
    assert own["function"] == "write_bytes" and own["self"] == pytest.approx(0.6e9, rel=0.1)
    assert next(row for key, row in plain.items() if key[0] == "write_bytes")["self"] < 0.3e9
    folded = run("export", "--to=folded", "--own", "sonde.data").stdout
    assert (
        re.search(r";main;write_bytes \d+$", folded, re.M)
        and "[kernel]" not in folded
        and "syscall" not in folded
    )


@pytest.mark.parametrize("mode", ["work", "threads", "processes", "tasks_in_threads"])
def test_python(as_nobody, mode):
    if not os.access("/usr/bin/python3", os.X_OK):
        pytest.skip("it takes a Python that any user can run")
    check_work(*record("/usr/bin/python3", "-S", shutil.copy(PHASES, "."), mode, **as_nobody))


def test_a_timeout_that_no_thread_can_cut_short_is_a_timer():
    summary, timed = record(sys.executable, "-S", PHASES, "await_timeout")
    assert seconds(summary["wall"], "part", "timer") == pytest.approx(timed["wait"], rel=0.25)


def test_time_that_is_spread_thin_is_told_by_its_caller():
    step = "def step{}(end):\n while time.thread_time() < end: sum(range(999))\n"
    steps = "".join(step.format(number) for number in range(30))
    calls = "".join(f" step{number}(time.thread_time() + 0.008)\n" for number in range(30))
    Path("steps.py").write_text(f"import time\n{steps}def walk():\n{calls}walk()\n")
    summary, _ = record(sys.executable, "-S", "steps.py")
    assert "computing in many functions, mostly below `walk` (steps.py)" in summary["lead"]


def test_another_program_is_shown_with_the_function_that_runs_it():
    summary, _ = record(sys.executable, "-S", PHASES, "run_tool")
    line = line_of(PHASES, "subprocess.run")
    assert f"waiting for a timer in sleep, run by `run_tool` (phases.py:{line})" in summary["lead"]


def test_a_module_that_does_all_the_work_is_not_being_loaded():
    Path("slow.py").write_text("import time\ntime.sleep(1.5)\n")
    Path("launcher.py").write_text("import slow\n")
    summary, _ = record(sys.executable, "-S", "launcher.py")
    assert "slow.py:2" in summary["lead"]
    assert "start_up" not in keyed(summary.get("findings", []), "rule")


def test_an_installed_tool_behind_a_wrapper_is_told_by_its_function():
    Path("site-packages").mkdir()
    Path("site-packages/tool.py").write_text("import time\ndef nap():\n time.sleep(1)\nnap()\n")
    summary, _ = record("timeout", "600", sys.executable, "-S", "site-packages/tool.py")
    assert "`nap` (tool.py:3)" in summary["lead"]


def test_a_child_that_has_most_of_a_part_is_not_told_with_mostly_twice():
    """The tool sleeps for 0.8 s of the 1.1, and for 0.6 s of that in `nap`."""
    Path("site-packages").mkdir()
    Path("site-packages/tool.py").write_text(
        "import time\ndef nap():\n time.sleep(0.6)\nnap()\ntime.sleep(0.2)\n"
    )
    summary, _ = record("sh", "-c", f"{sys.executable} -S site-packages/tool.py; sleep 0.3; true")
    assert re.search(r"timer, mostly in python[\d.]*, and there mostly in `nap`", summary["lead"])


@pytest.mark.parametrize(
    ("mode", "rule", "evidence"),
    [
        ("gil", "gil_contention", "held in `rank_offers`"),
        ("make_garbage", "garbage_collection", "in `make_garbage`"),
        ("import_slowly", "start_up", "in `<module>` ("),
    ],
)
def test_findings_in_python(mode, rule, evidence):
    parts = [f"part{number}" for number in range(4)]
    for part in parts:
        Path(f"{part}.py").write_text("import time\ntime.sleep(0.1)\n")
    Path("slow.py").write_text(f"import time, {', '.join(parts)}\ntime.sleep(0.25)\n")
    summary, _ = record(sys.executable, "-S", PHASES, mode, env={"PYTHONPATH": os.getcwd()})
    assert evidence in keyed(summary["findings"], "rule")[rule]["evidence"]
    assert "GOGC" not in str(summary["findings"])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_wait_in_asyncio_belongs_to_the_task_that_awaits(version):
    # Importing can take seconds on a busy machine, after which looks would be too far apart.
    script = "import phases; print('ready'); input(); phases.tasks(); print(0); input()"
    with started(interpreter(version), "-BSuc", script, cwd=PHASES.parent) as python:
        with attached(python.pid, job="--wait-method=samples"):
            ask(python, "go")
        python.stdin.write("\n")
    query = "SELECT stack, sum(value) AS ns FROM samples WHERE metric = 'wait' GROUP BY 1"
    rows = sql(query, "sonde.data")
    ends = {
        f"{name};fetch;sleep;[waiting for a timer]" for name in ("directly", "gathered", "waited")
    }
    if version not in ("3.9", "3.10"):
        ends.add("grouped;fetch;sleep;[waiting for a timer]")
    ends.add("StreamReader._wait_for_data;[waiting for a socket]")
    for end in ends:
        waits = [row for row in rows if row["stack"].endswith(end) and ";serve;" in row["stack"]]
        assert sum(row["ns"] for row in waits) == pytest.approx(0.15e9, rel=0.4), end


@pytest.mark.skipif(SANITIZED, reason="naming an interpreter's code is slow")
@pytest.mark.parametrize("option", ["--wait-method=ptrace", "--syscall-stacks"])
def test_stopped_threads_have_pythons_frames(option):
    record(option, sys.executable, "-S", PHASES, "work")
    query = "SELECT stack FROM samples GROUP BY metric, stack HAVING sum(value) > 3e8"
    assert any("<module>;work;timed;take_nap;" in row["stack"] for row in sql(query, "sonde.data"))


def test_the_gate_of_diff_sees_a_new_wait_and_not_the_idle_threads(build):
    for name, mode in {"plain": "plain", "pool": "pool", "busy": "calls"}.items():
        run("record", "-q", "-o", name, build("phases", "-g"), mode)
    run("diff", "plain", "pool", "--fail-above=waiting=50%,100ms")
    tripped = tables("diff", "busy", "plain", "--fail-above=waiting=50%,100ms", status=3)["gate"]
    assert [(row["domain"], row["name"]) for row in tripped] == [("wall", "take_nap")]
    assert tripped[0]["new"] == pytest.approx(0.4e9, rel=0.15)


def test_time_that_is_not_accounted_for_has_a_likely_reason_and_no_function():
    """A thread shares its core with a rival, and ptrace does not see it wait for that."""
    Path("crowd.c").write_text("""#include <pthread.h>
#include <time.h>
static void *spin(void *unused) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++) {}
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, spin, 0);
    pthread_join(thread, 0);
}
""")
    subprocess.run(["cc", "-g", "-pthread", "crowd.c", "-o", "crowd"], check=True)
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with subprocess.Popen([*core, "sh", "-c", "while :; do :; done"]) as rival:
        try:
            summary, _ = record("--cpu", "--wait", "--wait-method=ptrace", *core, "./crowd")
        finally:
            rival.kill()
    assert re.search(r"% not accounted for, probably waiting for a core[;.]", summary["lead"])
    assert keyed(summary["wall"], "part")["unaccounted"]["function"] is None


def test_no_process_waits_before_it_exists():
    """Each child begins after the one before it has ended. Late in a run, looks are far apart."""
    record("sh", "-c", "sleep 1; for i in $(seq 200); do sleep 0.003; done")
    query = "SELECT start_ns FROM processes WHERE executable LIKE '%/sleep' ORDER BY 1"
    starts = [row["start_ns"] for row in sql(query, "sonde.data")]
    assert min(later - start for start, later in itertools.pairwise(starts)) >= 2e6
