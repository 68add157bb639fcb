"""`record --heap -p`: what it records, and that the program is none the worse for it."""

import os
import platform
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from ctypes.util import find_library
from pathlib import Path

import pytest
from harness import ENV, NO_LEAK_CHECK, run, tables
from pythons import interpreter
from recording import refuse, wait_until
from running import ask, attached, leaked, maps, start_attaching, started, status_field

PROGRAMS = Path(__file__).parent / "programs"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
HAS_YAMA = YAMA.exists() and int(YAMA.read_text()) > 0
AVX = ["-mavx"] if " avx " in Path("/proc/cpuinfo").read_text() else []
LEAK = (100, 100_000)  # What service.c's `leak` keeps.

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="attaching needs x86-64"),
    pytest.mark.skipif(HAS_YAMA and os.geteuid() != 0, reason="Yama keeps debuggers out"),
]


def refusal(pid, **options):
    done = run("record", "--heap", "-p", pid, status=125, **options)
    assert not list(Path().glob("sonde.data*"))
    return done.stderr


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"], ["-Wl,-z,now", "-fno-plt"]])
def test_only_what_leaks_meanwhile_is_reported(build, flags):
    with started(build("service", *AVX, *flags), 0) as service:
        ask(service, "leak")
        for times in (1, 2):
            with attached(service.pid):
                for _ in range(times):
                    ask(service, "leak")
            assert leaked("leak") == (times * LEAK[0], times * LEAK[1])
    [account] = tables("heap", "sonde.data")["accounting"]
    assert 32 << 20 <= account["older_bytes"] < 34 << 20  # OLD_BYTES, and little else.
    parts = ["heap", "older", "file", "stack", "allocator", "recorder", "unseen"]
    assert sum(account[f"{part}_bytes"] for part in parts) == account["peak_rss_bytes"]


@pytest.mark.parametrize("allocator", ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_no_free_is_missed_under_any_allocator(build, allocator):
    library = find_library(allocator) or pytest.skip(f"lib{allocator} is not installed")
    env = ENV | {"LD_PRELOAD": library}
    with started(build("service", *AVX), 2, env=env) as service, attached(service.pid):
        ask(service, "leak")
        wait_until(lambda: Path("sonde.data").stat().st_size > 20_000)
    assert leaked("leak") == LEAK
    assert 0 < leaked("churn")[0] <= 2 * (64 + 1)  # Each worker's slots, and one mapping.


def library_data(pid):
    """What is read-only in the program and the C library, which includes their tables."""
    contents = []
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in maps(pid).splitlines():
            span, rights, *_, name = line.split()
            if "w" not in rights and ("/service" in name or "/libc.so" in name):
                start, end = (int(address, 16) for address in span.split("-"))
                contents.append((span, rights, os.pread(memory.fileno(), end - start, start)))
    return contents


def test_detaching_leaves_the_process_as_it_was(build):
    with started(build("service", *AVX, "-Wl,-z,now", "-fno-plt"), 0) as service:
        pid = service.pid

        def state():
            fields = [status_field(pid, name) for name in ("SigBlk", "SigCgt", "TracerPid")]
            return fields, os.listdir(f"/proc/{pid}/fd"), library_data(pid)

        before, sizes = state(), set()
        for _ in range(3):
            with attached(pid):
                assert state() != before
            assert state() == before and "memfd:sonde" not in maps(pid)
            sizes.add(*status_field(pid, "VmSize"))
        assert len(sizes) == 1


@pytest.mark.parametrize("threads", [["2", "loading"], ["-1"]])
def test_a_busy_program_survives_many_rounds_and_kills(build, threads):
    chance = random.Random(1)
    with started(build("service", *AVX), *threads) as service:
        for _ in range(4):
            began = time.monotonic()
            run("record", "-q", "--heap", "-p", service.pid, "--duration=1ms")
            round_s = time.monotonic() - began
            with start_attaching(service.pid, "--duration=1ms") as sonde:
                time.sleep(chance.uniform(0, round_s))
                sonde.kill()
        if threads == ["-1"]:
            service.terminate()
        service.stdin.close()
        assert service.stdout.read() == "right\n"


@pytest.mark.parametrize("call", [1, 7, 12, 30])
def test_sonde_dies_while_a_thread_makes_its_call(build, call):
    """A shim kills sonde as it resumes the thread for the nth time. The thread restores itself."""
    shim = build("dying", "-shared", "-fPIC")
    settings = {"LD_PRELOAD": str(shim), "DIE_AT": str(call)}
    settings["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    with started(build("service", *AVX), -1) as service:
        run("record", "--heap", "-p", service.pid, status=-signal.SIGKILL, env=settings)
        with attached(service.pid):
            wait_until(lambda: Path("sonde.data").stat().st_size > 20_000)
        service.terminate()
        assert service.stdout.read() == "right\n"
    assert leaked("churn")[0] > 0


@pytest.mark.parametrize("place", ["allocator", "loader", "handler", "callback", "coroutine"])
def test_a_thread_in_a_delicate_place_is_waited_for(build, place):
    library = build("stuck", "-shared", "-fPIC", "-DLIBRARY")
    allocator = build("stuck", "-shared", "-fPIC", "-DALLOCATOR")
    with started(build("stuck"), place, library, env={"LD_PRELOAD": allocator}) as stuck:
        with start_attaching(stuck.pid, "--duration=1ms") as sonde:
            stops = "voluntary_ctxt_switches"
            wait_until(lambda: sonde.poll() or int(status_field(stuck.pid, stops)[0]) > 30)
            assert "libsonde" not in maps(stuck.pid)
            stuck.stdin.write("\n")
        assert sonde.returncode == 0 and "libsonde" in maps(stuck.pid)


def test_a_thread_that_is_only_ever_stopped_after_a_system_call(build):
    with started(build("reader")) as reader:
        run("record", "--heap", "-p", reader.pid, "--duration=1ms")
        assert "libsonde" in maps(reader.pid)
        reader.terminate()
        assert reader.stdout.read() == "right\n"


@pytest.mark.parametrize("call", ["epoll", "poll", "deep", "sleep", "suspend"])
def test_a_wait_is_not_disturbed(build, call):
    with started(build("waiter"), call) as waiter:
        wait_until(lambda: status_field(waiter.pid, "State") == ["S"])
        asleep = time.monotonic()
        run("record", "-q", "--heap", "-p", waiter.pid, "--duration=100ms")
        wait_until(lambda: status_field(waiter.pid, "State") != ["R"])
        assert waiter.poll() is None
        least_s = time.monotonic() - asleep
        if call in ("sleep", "suspend"):
            waiter.send_signal(signal.SIGUSR1)
        if call == "sleep":  # It has not begun anew.
            assert float(waiter.stdout.readline()) >= least_s - 0.001


def test_children_are_followed_and_let_go(build):
    with started(build("service", *AVX), 0) as service:
        older = ask(service, "fork")
        try:
            with attached(service.pid, "--children"):
                newer = ask(service, "fork")
                assert all("memfd:sonde" in maps(pid) for pid in (older, newer))
            assert not any("memfd:sonde" in maps(pid) for pid in (older, newer))
            os.kill(newer, signal.SIGKILL)
        finally:
            os.kill(older, signal.SIGKILL)
    assert leaked("leak") == LEAK
    heaps = tables("heap", "sonde.data")["heap_processes"]
    assert {row["pid"] for row in heaps} == {service.pid, older, newer}


def test_the_program_may_end_first(build):
    with started(build("service", *AVX), 0) as service, attached(service.pid) as sonde:
        ask(service, "leak")
        service.stdin.close()
        sonde.wait(60)
    assert leaked("leak") == LEAK


def test_a_python_server_under_load_shows_its_leaking_line():
    source = PROGRAMS / "server.py"
    [line] = (n for n, text in enumerate(source.read_text().splitlines(), 1) if "The leak" in text)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with started(sys.executable, source) as server:
        address = f"http://127.0.0.1:{int(server.stdout.readline())}"
        done, answers = threading.Event(), []

        def load():
            while not done.is_set():
                with opener.open(f"{address}/{len(answers)}") as response:
                    answers.append(response.read() == f"/{len(answers)}".encode() * 1000)

        client = threading.Thread(target=load)
        client.start()
        try:
            with attached(server.pid):
                first = len(answers)
                wait_until(lambda: len(answers) > first + 50)
            last = len(answers)
            wait_until(lambda: len(answers) > last + 5)
        finally:
            done.set()
            client.join()
    assert all(answers)
    worst = tables("heap", "--strict", "sonde.data")["leaked"][0]
    assert (worst["own_function"], worst["own_line"]) == ("remember", line)
    assert "Handler.do_GET;remember" in worst["stack"]


SMALL_LEAK = """
import sys
kept = [None] * 1000
def leak():
    for index in range(1000):
        passing = [bytes(100), bytes(200)]
        kept[index] = bytes(300)
print("ready")
for line in sys.stdin:
    leak()
    print(sys.getsizeof(kept[0]))
"""


@pytest.mark.parametrize("version", [sys.version[:4], "3.9", "3.14", "3.14t"])
def test_small_python_objects_are_seen_singly(version):
    with started(interpreter(version), "-uc", SMALL_LEAK) as python:
        for _ in range(2):
            with attached(python.pid, "--python-objects"):
                size = ask(python, "leak")
            worst = tables("heap", "--strict", "sonde.data")["leaked"][0]
            assert (worst["count"], worst["bytes"]) == (1000, 1000 * size)
            assert "leak" in worst["stack"].split(";")
            ask(python, "leak")


@pytest.mark.parametrize("as_root", [False, True])
def test_an_ordinary_users_process(build, public, nobody, as_root):
    if HAS_YAMA and not as_root:
        pytest.skip("Yama keeps debuggers out")
    options = {"executable": public / "sonde"} | ({} if as_root else nobody)
    with started(build("service", *AVX), 0, **nobody) as service, attached(service.pid, **options):
        ask(service, "leak")
    assert leaked("leak") == LEAK


def test_refusals_for_lack_of_rights(build, public, nobody):
    as_user = nobody | {"executable": public / "sonde"}
    with started(build("waiter"), "poll") as waiter:
        assert "belongs to another user; run sonde as that user" in refusal(waiter.pid, **as_user)
    hide = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print('ready'); input()"
    with started("/usr/bin/python3", "-uc", hide, **nobody) as hidden:
        assert "run sonde as root" in refusal(hidden.pid, **as_user)
        hidden.stdin.write("\n")
    private = Path("private")
    private.mkdir(0o700)
    for name in ("sonde", "libsonde-attach.so"):
        shutil.copy(public / name, private)
    with started(build("waiter"), "poll", **nobody) as waiter:
        assert "install sonde where its user" in refusal(waiter.pid, executable=private / "sonde")


def test_a_seccomp_filter_is_examined(build, public, nobody):
    mincore, socket = 27, 41  # Their numbers on x86-64.
    reserve = "import mmap; print('ready'); input(); mmap.mmap(-1, 1 << 20, prot=0); print(0)"
    reserve += "; input()"
    with started(
        build("confined"), mincore, "/usr/bin/python3", "-uc", reserve, **nobody
    ) as python:
        assert "run sonde as root" in refusal(python.pid, executable=public / "sonde", **nobody)
        if status_field(os.getpid(), "Seccomp") == [
            "0"
        ]:  # The kernel shows none to such a process.
            with attached(python.pid, "-o", "confined.data", executable=public / "sonde"):
                ask(python, "go on")
        python.stdin.write("\n\n")  # At once, for it may end after the first line.
    with started(build("confined"), socket, build("waiter"), "poll") as waiter:
        assert "seccomp filter" in refusal(waiter.pid)


def test_refusals_for_what_the_program_is(build):
    with started(build("waiter", "-static"), "poll") as waiter:
        assert "statically linked, so it cannot load a library" in refusal(waiter.pid)
    own = build("waiter", "-DALLOCATOR", str(PROGRAMS / "stuck.c"))
    with started(own, "poll") as waiter:
        assert "has a malloc of its own" in refusal(waiter.pid)


def test_refusals_for_the_state_that_it_is_in(build):
    with started(build("waiter"), "poll") as waiter:
        waiter.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(waiter.pid, "State") == ["T"])
        assert f"kill -CONT {waiter.pid}" in refusal(waiter.pid)
        wait_until(lambda: status_field(waiter.pid, "State") == ["T"])
        waiter.send_signal(signal.SIGCONT)
        with attached(waiter.pid, "-o", "first.data"):
            assert "another sonde is recording its heap" in refusal(waiter.pid)
        no_ptrace = dict(preexec_fn=lambda: refuse({"ptrace": 1}), env=NO_LEAK_CHECK)
        assert "SYS_PTRACE" in refusal(waiter.pid, **no_ptrace)
        with subprocess.Popen(["strace", "-qo/dev/null", "-p", str(waiter.pid)]) as strace:
            wait_until(lambda: status_field(waiter.pid, "TracerPid") != ["0"])
            assert f"process {strace.pid} is debugging it" in refusal(waiter.pid)
            strace.terminate()
