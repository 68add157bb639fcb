"""The text of `perf script`, in each of its variants."""

import random
import shutil
import subprocess
from collections import Counter

import pytest
from harness import document, keyed, run, sql, tables
from hypothesis import given
from hypothesis import strategies as st
from profiles import folded, perf_sample, write

CHAIN = "\t    40 leaf+0x1f (/bin/app)\n\t    41 main (/bin/app)\n\n"
COLUMNS = "thread, pid, tid, metric, unit, count, value"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("java  3244 cpu-clock:", ("java", None, 3244, "cpu-clock", "count", 1, 1)),
        ("a 7/8 [000] 4.133575:   250000 cpu-clock: ", ("a", 7, 8, "cpu-clock", "ns", 1, 250000)),
        ("app 8 4.133575123: 5 task-clock:u:", ("app", None, 8, "task-clock", "ns", 1, 5)),
        (
            "pool 2 worker 8 4.133575: 5 cycles:uhH:",
            ("pool 2 worker", None, 8, "cycles", "events", 1, 5),
        ),
        ("Worker 7  1234 cycles:ppp:", ("Worker 7", None, 1234, "cycles", "count", 1, 1)),
        ("Worker 7  1234         99 cycles:", ("Worker 7", None, 1234, "cycles", "events", 1, 99)),
        ("[ET_NET 0] 7/8 [003] 12 cycles:", ("[ET_NET 0]", 7, 8, "cycles", "events", 1, 12)),
        ("a 1 b: c 8 4.133575: 5 cycles:", ("a 1 b: c", None, 8, "cycles", "events", 1, 5)),
        ("#1 8 4.133575: 5 cycles:", ("#1", None, 8, "cycles", "events", 1, 5)),
        (":-1 -1/-1 [001] 4.133575: 5 cycles:", (":-1", None, None, "cycles", "events", 1, 5)),
        ("dd 8 4.133575: 5 cpu-clock/freq=997/:", ("dd", None, 8, "cpu-clock", "ns", 1, 5)),
        (
            "dd 8 4.133575: 5 cpu/event=0x3c,period=9/u:",
            ("dd", None, 8, "cpu/event=0x3c/", "events", 1, 5),
        ),
        ("dd 8 4.133575: 0 cycles:", ("dd", None, 8, "cycles", "events", 1, 0)),
        ("dd 8 4.133575: ", ("dd", None, 8, "samples", "count", 1, 1)),
        (
            "sh 8 [001] 4.133575: sched:sched_switch: prev_comm=a 5 b: ==> next_pid=0",
            ("sh", None, 8, "sched:sched_switch", "count", 1, 1),
        ),
    ],
)
def test_headers(header, expected):
    [row] = sql(f"SELECT {COLUMNS}, stack FROM samples", write(f"{header}\n{CHAIN}"), "--strict")
    assert tuple(row.values()) == (*expected, "main;leaf")


NAMES = {
    "(anonymous namespace)::f(int)+0x10": "(anonymous namespace)::f",
    "ns::(anonymous namespace)::f() const": "ns::(anonymous namespace)::f",
    "std::function<int (int, int)>::swap(int)": "std::function<int (int, int)>::swap",
    "main::{lambda(int)#1}::_FUN(int)": "main::{lambda(int)#1}::_FUN",
    "outer(int)::{lambda(int)#2}::_FUN(int)": "outer::{lambda(int)#2}::_FUN",
    "outer(void (*)(ns::T))::Local::run(int)": "outer::Local::run",
    "A::get() const &::Local::run()::Inner::go() const": "A::get::Local::run::Inner::go",
    "A::operator()(int) const::Local::run": "A::operator::Local::run",
    "outer(int)::$_0::__invoke(int)": "outer::$_0::__invoke",
    "decltype (g({parm#1})) first<int>(int)": "decltype (g({parm#1})) first<int>",
    "decltype(auto) second<int>(int)": "decltype(auto) second<int>",
    "Ptr<T>::operator->() const": "Ptr<T>::operator->",
    "operator<(A const&, A const&)": "operator<",
    "regexp/syntax.(*parser).maybeConcat": "regexp/syntax.(*parser).maybeConcat",
    "_$LT$u8$u20$as$u20$core..Clone$GT$::clone::h7bfab8630dda96cf": "<u8 as core::Clone>::clone",
    "Ljava/io/Writer;::write": "java/io/Writer:::write",
    "LazyCompile:~f /app/x.js:1": "LazyCompile:~f /app/x.js:1",
    "RegExp:[&<>\"';]": "RegExp:[&<>:]",
}


def test_names_are_stored_whole_and_shown_short():
    path = write("".join(perf_sample([symbol], period=1) for symbol in NAMES))
    assert folded(path) == {f"app;{name}": 1 for name in NAMES.values()}
    stored = {row["function"] for row in sql("SELECT function FROM frames", path)}
    assert stored == {symbol.removesuffix("+0x10") for symbol in NAMES}


def test_only_folded_stacks_lose_the_brackets_of_the_call_operator():
    path = write(perf_sample(["Less::operator()(int, int) const"], period=1))
    assert folded(path) == {"app;Less::operator": 1}
    assert tables("top", path)["top"][0]["function"] == "Less::operator()"


def test_a_lambda_is_not_the_function_that_holds_it():
    heavy, light = (f"outer(int)::{{lambda(int)#{n}}}::operator()(int) const" for n in (1, 2))
    path = write(
        perf_sample(["outer(int)", heavy], period=3) + perf_sample(["outer(int)", light], period=1)
    )
    assert [(row["function"], row["self_pct"]) for row in tables("top", path)["top"][:2]] == [
        ("outer::{lambda(int)#1}::operator()", 75),
        ("outer::{lambda(int)#2}::operator()", 25),
    ]


def test_a_dot_in_a_go_package_is_shown_as_one():
    path = write(perf_sample(["example.com/yaml%2ev3.(*parser).node"], period=1))
    assert tables("top", path)["top"][0]["function"] == "example.com/yaml.v3.(*parser).node"


def test_modules_and_marks():
    stack = [
        ("[unknown]", "[unknown]"),
        ("[unknown]", "/my libs/a (1).so (deleted)"),
        ("outer->inner", "/tmp/perf-12.map"),
        ("fib", "/tmp/jitted-12-3.so"),
        ("gettime", "[vdso]"),
        ("sys", "[kernel.kallsyms]"),
        ("nic", "/lib/modules/mlx5.ko.xz"),
    ]
    path = write(perf_sample(stack, comm="my app", period=1))
    unknown = "[unknown];[a (1).so (deleted)]"
    plain, jit = "outer;inner_[i];fib;gettime", "outer_[j];inner_[i];fib_[j];gettime"
    for options, expected in {
        (): f"my_app;{unknown};{plain};sys;nic",
        ("--pid",): f"my_app-10;{unknown};{plain};sys;nic",
        ("--tid", "--jit"): f"my_app-10/11;{unknown};{jit};sys;nic",
        ("--kernel",): f"my_app;{unknown};{plain};sys_[k];nic_[k]",
        ("--all",): f"my_app;{unknown};{jit};sys_[k];nic_[k]",
        ("--addrs",): f"my_app;[unknown <4006>];[a (1).so (deleted) <4005>];{plain};sys;nic",
    }.items():
        assert folded(path, *options) == {expected: 1}


def test_inlined_frames_and_source_lines():
    path = write(
        "app 8 4.133575: 5 cycles: \n"
        "\t            1140 add+0x4\n  two.c:3 (inlined)\n"
        "\t            1140 work+0x4 (/bin/app)\n  two.c:12\n"
        "\t            1200 helper+0x9 (inlined)\n"
        "\t            1200 main+0x9 (/bin/app)\n  :0\n"
        "\t           27b25 [unknown] (/lib/libc.so)\n  libc.so[27b25]\n"
    )
    rows = sql(
        "SELECT function, file, line, module, inlined FROM frames ORDER BY depth", path, "--strict"
    )
    assert [tuple(row.values()) for row in rows] == [
        (None, None, None, "/lib/libc.so", 0),
        ("main", None, None, "/bin/app", 0),
        ("helper", None, None, "/bin/app", 1),
        ("work", "two.c", 12, "/bin/app", 0),
        ("add", "two.c", 3, "/bin/app", 1),
    ]
    assert folded(path, "--inlined") == {"app;[libc.so];main;helper_[i];work;add_[i]": 5}


def test_framing():
    text = (
        "# ========\n# hostname : node7\n#\n"
        "perf-exec 0 0.000000: PERF_RECORD_COMM: perf-exec:8/8\n"
        "app 8 4.000000: PERF_RECORD_MMAP2 8/8: [0x55(0x1000) @ 0]: r-xp /bin/app\n"
        "PERF_RECORD_FINISHED_ROUND\n"
        "app 8 4.000001: 1 cycles:\n\n"
        "app 8 4.000002: 2 cycles:\nffff one (/bin/app)\nadd two (/bin/app)\n\n\n"
        "           false 9 4.000003: 4 cycles:u:  ffffffff9b201293 single ([kernel.kallsyms])\n"
        "  fourteen bytes 9 4.000004: 8 cycles:u:      7fa68b1f2d84 [unknown] ([unknown])\n"
        "app 8 4.000005: 16 cycles:\n    7f last (/bin/app)"
    )
    expected = {
        "app": 1,
        "app;two;one": 2,
        "false;single": 4,
        "fourteen_bytes;[unknown]": 8,
        "app;last": 16,
    }
    assert folded(write(text), "--strict") == expected
    assert folded(write(text.replace("\n", "\r\n")), "--strict") == expected
    assert sql("SELECT DISTINCT host FROM samples", write(text)) == [{"host": "node7"}]


def test_every_event_is_kept_and_counts_stay_apart_from_periods():
    path = write(
        perf_sample(["a"], period=900, event="cycles:u")
        + perf_sample(["b"], period=1, event="page-faults") * 2
        + perf_sample(["c"], period=30, event="page-faults")
    )
    done = run("export", "--to", "folded", path)
    assert done.stdout == "app;b 2\napp;c 30\n"
    assert "shows page-faults; --metric picks one of page-faults, cycles" in done.stderr
    assert folded(path, "--weight", "count") == {"app;b": 2, "app;c": 1}
    assert (
        folded(path, "--metric", "cycles") == folded(path, "--metric", "cycles:u") == {"app;a": 900}
    )
    assert "it has page-faults, cycles" in run("top", path, "--metric", "x", status=1).stderr


def test_bad_lines_are_counted_and_placed_whatever_the_threads():
    good = perf_sample(["main", "f" * 200], period=1)
    path = write(good * 3000 + "garbage\n" + good * 3000 + "\t40 orphan (/bin/app)\n" + good)
    for jobs in 1, 4:
        result = document("summary", path, "-j", jobs)
        assert result["tables"]["metrics"][0]["samples"] == 6001
        assert result["warnings"] == [
            f"{path}, line 12001: a line is neither a sample nor a frame of one (2 in all)"
        ]
    assert "line 12001" in run("flame", path, "--strict", status=1).stderr


def test_a_cut_name_never_passes_for_a_function():
    text = perf_sample(["main", "leaf"], period=1)
    done = run("export", "--to", "folded", write(text + text[: text.index("main") + 2]))
    assert done.stdout == "app;leaf 1\napp;main;leaf 1\n"
    assert "line 7: the last line is cut short" in done.stderr


def test_lost_samples_are_told():
    path = write(perf_sample(["f"]) + "app 8 4.000000: PERF_RECORD_LOST lost 12\n")
    assert "perf lost samples" in run("top", path).stderr


def test_the_limit_on_depth():
    assert len(tables("top", write(perf_sample(["f"] * 65536)))["top"]) == 1
    assert "65,536 frames" in run("top", write(perf_sample(["f"] * 65537)), status=1).stderr


@pytest.mark.parametrize("chains", [True, False])
def test_many_chunks_add_up(chains):
    chance, expected, parts = random.Random(1), Counter(), []
    for index in range(12000):
        stack = chance.choices(["f", "f2", "g", "f.x"], k=chance.randint(1, 9) if chains else 1)
        comm, period = chance.choice(["a", "b 1"]), chance.randint(1, 99)
        expected[";".join([comm.replace(" ", "_"), *stack])] += period
        text = perf_sample(stack, comm, at=f"5.{index:06}", period=period)
        parts.append(text if chains else text.replace("\n\t", " ").replace("\n\n", "\n"))
    path = write("".join(parts))
    lines = "".join(f"{stack} {weight}\n" for stack, weight in sorted(expected.items()))
    assert {run("export", "--to", "folded", path, "-j", jobs).stdout for jobs in (1, 3)} == {lines}
    assert (
        run("flame", "--flamechart", path, "-j1").stdout
        == run("flame", "--flamechart", path, "-j3").stdout
    )


PIECES = [
    *" \t\n\r:/()[]#-0",
    "12",
    "4.133575:",
    "cycles:",
    "+0x",
    "(inlined)",
    "->",
    "\0",
    "é",
    "  ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=60))
def test_no_text_loses_the_sample_before_it(pieces):
    text = (perf_sample(["f"]) * 9 + perf_sample(["g"])[:-1] + "".join(pieces)).encode()
    assert "f" in keyed(tables("top", "-", "--metric", "cpu-clock", stdin=text)["top"], "function")


SPINNER = """
#include <time.h>
__attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 100000; i++); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 10) spin(); }
"""


def test_each_choice_of_fields_in_the_real_perf_gives_the_same_stacks():
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    subprocess.run(["cc", "-g", write(SPINNER, "spin.c"), "-o", "spin 2"], check=True)
    record = ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-g"]
    if subprocess.run([*record, "-o", "perf.data", "./spin 2"], capture_output=True).returncode:
        pytest.skip("perf may not record here")

    def script(*options):
        command = ["perf", "script", "-i", "perf.data", *options]
        return subprocess.run(command, capture_output=True, check=True).stdout

    leaves = Counter(line.split()[1] for line in script("-G", "-F", "ip,sym").decode().splitlines())
    expected = folded(write(script()), "--weight", "count")
    assert sum(expected.values()) == leaves.total()
    for options in (
        ["--ns", "--header", "--show-mmap-events", "--show-task-events"],
        ["-F", "comm,tid,event,ip,sym,dso"],
        ["-F", "comm,tid,period,event,ip,sym,dso"],
        ["-F", "comm,pid,tid,time,period,ip,sym,symoff,dso"],
        ["-F", "+srcline"],
    ):
        assert folded(write(script(*options)), "--weight", "count", "--strict") == expected
    top = keyed(tables("top", write(script("-G")), "--strict")["top"], "function")
    assert top["spin"]["self_samples"] == leaves["spin"] > 0
