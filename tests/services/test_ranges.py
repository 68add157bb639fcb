"""NVTX ranges, from programs that are built with NVIDIA's headers and time themselves."""

import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest
from harness import ENV, SONDE, document, keyed, run, sql, tables
from nvtx_programs import LIBRARY, built
from recording import record

MS = 10**6


def ranges(capture="sonde.data"):
    return sql("SELECT * FROM events WHERE category = 'nvtx'", "--strict", capture)


def counts(capture="sonde.data"):
    return {row["name"]: row["count"] for row in tables("calls", "--strict", capture)["calls"]}


def test_every_form_of_the_c_interface():
    program = built("ranges.c")
    assert record("-q", program, "forms").stdout.encode() == subprocess.check_output(
        [program, "forms"]
    )
    found = keyed(ranges(), "name")
    wide, masked = "wide é世😀", "GET https://ann:***@shop.example/"
    assert list(found) == [
        *("outer", wide, "mark", "db:query", "first", "second", "left open"),
        *("x" * 255, "[unnamed]", masked),
    ]
    outer, query = found["outer"], found["db:query"]
    assert found[wide]["parent_id"] == outer["event_id"]
    assert (found["mark"]["parent_id"], found["mark"]["duration_ns"]) == (
        found[wide]["event_id"],
        0,
    )
    ends = [one["start_ns"] + one["duration_ns"] for one in (outer, query)]
    assert query["start_ns"] < ends[0] < ends[1] - 19 * MS
    assert (found["first"]["tid"], found["second"]["tid"]) == (outer["pid"], None)
    assert "sonde.async" in found["first"]["labels"]
    assert {name for name, one in found.items() if one["error"]} == {"left open"}


def test_the_cpp_interface():
    record("-q", built("scoped_ranges.cpp"))
    assert counts() == {"handle": 3, "shop:price": 3}


def test_pythons_nvtx():
    script = """
import nvtx
@nvtx.annotate()
def handle():
    with nvtx.annotate("price", domain="shop", payload=7):
        nvtx.end_range(nvtx.start_range("task"))
for _ in range(5):
    handle()
"""
    assert "next: sonde calls sonde.data --slowest" in record(sys.executable, "-c", script).stderr
    assert counts() == {"handle": 5, "shop:price": 5, "task": 5}


@pytest.mark.parametrize("job", ["--cpu", "--heap", "--io"])
def test_ranges_go_with_any_collector_and_through_a_shell(job):
    record("-q", job, "sh", "-c", f"(echo a; echo a) | {built('ranges.c')} echo")
    assert [one["name"] for one in ranges()] == ["a", "a"]


def test_no_range_is_lost_among_threads_and_forks():
    record("-q", "--cpu", built("ranges.c"), "crowd")
    each = 2 * 3 * 20000 + 4200
    # Not strictly: on a busy machine, the kernel's reports of so many threads can overflow.
    found = {row["name"]: row["count"] for row in tables("calls", "sonde.data")["calls"]}
    assert found == {"pushed": each, "started": each, "across the fork": 1}
    rows = tables("calls", "--by=process", "sonde.data")["calls"]
    assert sorted(row["count"] for row in rows) == [120000, 120000 + 2 * 4200 + 1]
    assert not any(row["errors"] for row in rows)


def test_a_new_thread_waits_for_a_sonde_that_has_fallen_behind():
    record("-q", "--cpu", built("ranges.c"), "outrun")
    found = {row["name"]: row["count"] for row in tables("calls", "sonde.data")["calls"]}
    assert found == {"pushed": 4200, "started": 4200}


def test_the_ranges_that_a_killed_program_was_in_are_kept():
    record("-q", built("ranges.c"), "crash", status=128 + signal.SIGKILL)
    found = ranges()
    assert [(one["name"], one["error"]) for one in found] == [
        ("pushed", "unfinished"),
        ("started", "unfinished"),
    ]
    assert all(one["duration_ns"] >= 49 * MS for one in found)


def test_names_are_limited_but_ranges_are_not():
    record("-q", "--cpu", built("ranges.c"), "names")
    found = document("calls", "--sort=count", "--limit=1", "sonde.data")
    assert [(row["name"], row["count"]) for row in found["tables"]["calls"]] == [
        ("[other ranges]", 7)
    ]
    assert any("100,000 names" in warning for warning in found["warnings"])


def test_the_environment_is_left_alone_on_request_or_for_another_tool():
    def added(*words, **options):
        done = record("--cpu-method=perf", *words, "env", **options)
        return {line.partition("=")[0] for line in done.stdout.splitlines()} - set(ENV), done.stderr

    plain = added("--no-ranges")[0]
    assert added()[0] - plain == {"NVTX_INJECTION64_PATH", "SONDE_RANGES"}
    names, notes = added(env={"NVTX_INJECTION64_PATH": "/opt/tool.so"})
    assert names - plain == {"NVTX_INJECTION64_PATH"}
    assert "NVTX ranges are not recorded: NVTX_INJECTION64_PATH names another tool" in notes


@contextmanager
def echoing(*launcher, env=ENV):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    with subprocess.Popen([*launcher, built("ranges.c"), "echo"], env=env, **pipes) as process:

        def mark(name):
            print(name, file=process.stdin)
            assert process.stdout.readline() == name + "\n"

        yield process, mark


@contextmanager
def attached(pid, capture):
    command = [SONDE, "record", "-q", "-p", str(pid), "--ready-fd=1", "-o", capture]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENV) as recorder:
        try:
            assert recorder.stdout.read() == b"\n"
            yield
        finally:
            recorder.terminate()
    assert recorder.returncode == 0


def test_a_service_that_was_started_with_the_library_can_be_attached_to_again_and_again():
    with echoing(env=ENV | {"NVTX_INJECTION64_PATH": str(LIBRARY)}) as (service, mark):
        for capture in ("first", "second"):
            mark("unrecorded")
            with attached(service.pid, capture):
                mark(capture)
            assert counts(capture) == {capture: 1}


def test_a_service_may_first_use_nvtx_after_it_is_attached_to():
    with (
        echoing(env=ENV | {"NVTX_INJECTION64_PATH": str(LIBRARY)}) as (service, mark),
        attached(service.pid, "sonde.data"),
    ):
        mark("late")
    assert counts("sonde.data") == {"late": 1}


@pytest.mark.parametrize("limit, is_recorded", [("-f 0", True), ("-v 60000", False)])
def test_a_program_under_a_limit_runs_on(limit, is_recorded):
    done = record("--cpu", "sh", "-c", f"ulimit {limit}; echo a | {built('ranges.c')} echo")
    assert done.stdout == "a\n"
    assert ("; 1 range" if is_recorded else "ranges were not recorded") in done.stderr


def test_the_program_runs_on_when_sonde_is_killed():
    with echoing(SONDE, "record", "-q") as (recorder, mark):
        mark("before")
        recorder.kill()
        recorder.wait()
        for _ in range(1000):  # Several blocks.
            mark("after")


@pytest.fixture(scope="module", params=[[], ["--cpu", "--wait"]], ids=["sampled", "exact"])
def served(request, tmp_path_factory):
    capture = tmp_path_factory.mktemp("served") / "sonde.data"
    done = record("-q", *request.param, "-o", capture, built("ranges.c"), "serve")
    return capture, [list(map(int, line.split())) for line in done.stdout.splitlines()[1:]]


def test_durations_agree_with_the_programs_clock(served):
    capture, times = served
    for one, (before, start, end, after) in zip(ranges(capture), times, strict=True):
        slack = 20_000 + (after - before) // 100
        assert end - start - slack <= one["duration_ns"] <= after - before + slack
    durations = sorted(one["duration_ns"] for one in ranges(capture))
    [row] = tables("calls", capture)["calls"]
    assert row["p50_ns"] == pytest.approx(durations[24], rel=0.02, abs=1)
    assert row["p99_ns"] == pytest.approx(durations[49], rel=0.02)


def test_the_slow_request_is_found_and_explained(served):
    capture, times = served
    slowest = tables("calls", "--slowest=60", capture)["slowest"]
    assert Counter(one["name"] for one in slowest) == {"request": 50}
    slow = ranges(capture)[30]
    assert slow in slowest
    assert tables("calls", "--slowest=1", "--category=wait", capture)["slowest"]

    found = tables("calls", "--event", slow["event_id"], capture)
    for table in ("wall", "places"):
        assert sum(row["wall_ns"] for row in found[table]) == slow["duration_ns"]
    spent = Counter()
    for row in found["places"]:
        spent[row["part"], row["function"]] += row["wall_ns"]
    assert spent["computing", "spin"] > 60 * MS and spent["timer", "back_off"] > 100 * MS
    assert {row["call"] for row in found["places"] if row["part"] == "timer"} >= {"usleep"}


def test_within_leaves_out_other_threads_and_other_times(served):
    capture, _ = served
    assert "elsewhere" in {row["function"] for row in tables("top", capture)["top"]}
    inside = {row["function"] for row in tables("top", "--within=request", capture)["top"]}
    assert "compute" in inside and "elsewhere" not in inside
    [thread] = tables("top", "--within=req*", "--metric=wall-clock", "--by=thread", capture)["top"]
    assert thread["total"] == sum(one["duration_ns"] for one in ranges(capture))
    picture = run("flame", "--within=request", "--metric=wall-clock", capture).stdout
    assert "back_off" in picture and "elsewhere" not in picture


def test_a_chrome_trace_on_the_monotonic_clock_selects_the_same(served):
    capture, times = served
    pid, (_, start, end, _) = ranges(capture)[0]["pid"], times[30]
    span = f'"name":"mine","pid":{pid},"tid":{pid},"ts":{start / 1e3},"dur":{(end - start) / 1e3}'
    with open("trace.json", "w") as trace:
        print('[{"ph":"X",' + span + "}]", file=trace)
    theirs, ours = (
        keyed(tables("top", "--by=function", *words, capture)["top"], "function", "file", "module")
        for words in (["--within=mine", "trace.json"], ["--within=request"])
    )
    [key] = [key for key in ours if key[0] == "compute"]
    assert theirs[key]["total"] == ours[key]["total"]
    assert not any(function == "elsewhere" for function, _, _ in theirs)
