"""sonde diff: verdicts, tests of significance and gates."""

import json
import math
from itertools import combinations

import pytest
from harness import ROOT, document, keyed, run, tables
from scipy import stats
from traces import Span, complaint, figures, jaeger, write


def log(name, **counts):
    lines = (f'{call}(3, "", 1000) = 1000 <0.00001>\n' * count for call, count in counts.items())
    return write(name, "".join(lines))


def changes(*words):
    return keyed(tables("diff", *words)["changes"], "name", "metric")


def repeated(base_ns, new_ns):
    words = []
    for side, times in ("base", base_ns), ("new", new_ns):
        for index, ns in enumerate(times):
            words += [f"--{side}", write(f"{side}{index}", f"fsync(3) = 0 <{ns / 1e9:.9f}>\n")]
    return words


@pytest.fixture
def pair():
    return log("a", read=100, write=10, flock=1, brk=5), log("b", read=150, write=9, fsync=2, brk=5)


def test_verdicts_and_order(pair):
    rows = changes(*pair)
    counts = {name: row for (name, metric), row in rows.items() if metric == "count"}
    assert list(figures(counts, "domain", "base", "new", "change_pct", "verdict").items()) == [
        ("read", ("syscall", 100, 150, 50, "increased")),
        ("fsync", ("syscall", 0, 2, None, "new")),
        ("flock", ("syscall", 1, 0, -100, "vanished")),
        ("write", ("syscall", 10, 9, -10, "decreased")),
        ("brk", ("syscall", 5, 5, 0, "unchanged")),
    ]
    assert figures(rows, "new", "verdict")["read", "bytes"] == (150_000, "increased")
    assert figures(rows, "new", "verdict")["read", "time"] == (1_500_000, "inconclusive")
    assert "mostly noise" in " ".join(run("diff", *pair).stdout.split())


def test_what_one_side_did_not_record_is_not_compared(pair):
    result = document("diff", pair[0], write("untimed", 'read(3, "", 1) = 1\n'))
    assert {row["metric"] for row in result["tables"]["changes"]} == {"count", "bytes"}
    assert result["warnings"] == ["not compared: syscall time (only in base)"]
    assert "nothing in common" in complaint("diff", pair[0], write("stacks", "main 1\n"))


def test_spans_have_self_time_and_stored_runs_compare():
    for name, inner_us in ("a", 10), ("b", 60):
        write(name, jaeger([Span("outer", 1, 0, 0, 100), Span("inner", 2, 1, 0, inner_us)]))
    run("import", "a")
    rows = figures(changes("sonde.db", "b"), "domain", "base", "new")
    assert rows["outer", "time"] == ("span", 100_000, 100_000)
    assert rows["outer", "self_time"] == ("span", 90_000, 40_000)


def test_io_traces_compare():
    traces = ROOT / "examples/training/traces/base"
    rows = tables("diff", traces, traces, "--fail-above", "0%")["changes"]
    assert {row["verdict"] for row in rows} == {"unchanged"}
    assert "io" in {row["domain"] for row in rows}


def p_by_enumeration(base, new):
    def u(chosen):
        rest = [v for i, v in enumerate(base + new) if i not in chosen]
        return sum(((base + new)[i] > b) + ((base + new)[i] == b) / 2 for i in chosen for b in rest)

    every = [u(chosen) for chosen in combinations(range(len(base + new)), len(base))]
    tails = sum(x <= every[0] for x in every), sum(x >= every[0] for x in every)
    return min(1, 2 * min(tails) / len(every))


@pytest.mark.parametrize(
    "base, new, p, verdict",
    [
        ([20, 22, 24, 26, 28, 30], [25, 29, 32, 34, 36, 38], 0.025974, "increased"),
        (  # The example in benchstat's documentation.
            [3069, 3075, 3069, 3067, 3207, 3064, 3064, 3058, 3059, 3062],
            [3075, 3065, 3059, 3065, 3060, 3081, 3186, 3135, 3087, 3062],
            0.446102,
            "noise",
        ),
        ([9, 8, 7, 6], [1, 2, 3, 4], 2 / 70, "decreased"),
        ([1, 1, 2, 5, 5], [2, 5, 5, 7, 7, 9, 9], None, "increased"),
    ],
)
def test_the_rank_test(base, new, p, verdict):
    row = changes(*repeated(base, new))["fsync", "time"]
    p = p or p_by_enumeration(base, new)
    assert row["p_value"] == pytest.approx(p, abs=1e-6)
    assert row["verdict"] == verdict
    assert row["base"] == (sorted(base)[len(base) // 2] + sorted(base)[~(len(base) // 2)]) // 2


def test_many_runs_use_the_normal_approximation():
    base, new = list(range(0, 104, 2)), list(range(21, 125, 2))
    u = sum(a > b for a in base for b in new)
    z = (abs(u - 52 * 52 / 2) - 0.5) / math.sqrt(52 * 52 * 105 / 12)
    row = changes(*repeated(base, new))["fsync", "time"]
    assert row["p_value"] == pytest.approx(math.erfc(z / math.sqrt(2)))


def test_three_runs_cannot_show_anything():
    words = repeated([1, 2, 3], [100, 200, 300])
    assert changes(*words)["fsync", "time"]["verdict"] == "inconclusive"
    assert "cannot tell" in run("diff", *words, "--fail-above", "time=10%", status=1).stderr
    run("diff", *words, "--fail-above", "time=10%,1ms")


def test_a_count_that_varies_is_tested_too():
    words = []
    for side, counts in ("base", [10, 14, 11, 13]), ("new", [12, 15, 10, 14]):
        for count in counts:
            words += [f"--{side}", log(f"{side}{count}", futex=count, brk=1 + (side == "new"))]
    rows = figures(changes(*words), "verdict", "evidence")
    assert rows["futex", "count"] == ("noise", "ranks")
    assert rows["brk", "count"] == ("increased", "exact")


def test_medians_that_the_ranks_contradict_are_inconclusive():
    base = [*range(100, 123), *range(400, 425)]
    new = [*range(200, 225), *range(500, 523)]  # Its median is lower, and 74% of pairs are higher.
    words = []
    for side, counts in (("base", base), ("new", new)):
        for count in counts:
            words += [f"--{side}", log(f"{side}{count}", futex=count)]
    row = changes(*words)["futex", "count"]
    assert (row["base"], row["new"], row["verdict"]) == (400, 223, "inconclusive")
    assert row["p_value"] < 0.001


def perf_script(name, period, **counts):
    sample = "app 7 1.000000: {} cpu-clock: \n\t1 {}+0x1 (/app)\n"
    sample += "\t2 main+0x1 (/app)\n" * 2 + "\n"
    return write(name, "".join(sample.format(period, f) * n for f, n in counts.items()))


def test_functions_need_enough_samples():
    base = perf_script("a", 1000, slow=100, steady=100, rare=2, gone=30)
    new = perf_script("b", 1000, slow=200, steady=110, rare=6, stray=1, added=40)
    rows = changes(base, new)
    assert {n: r["verdict"] for (n, metric), r in rows.items() if metric == "cpu-clock"} == {
        "slow": "increased",
        "added": "new",
        "gone": "vanished",
        "steady": "noise",
        "rare": "noise",
        "stray": "noise",
    }
    assert next(iter(rows)) == ("slow", "cpu-clock")
    assert rows["rare", "cpu-clock"]["p_value"] == pytest.approx(2 * (1 + 8 + 28) / 256)
    assert figures(rows, "domain", "base", "new")["main", "cpu-clock.total"] == (
        "cpu",
        232_000,
        357_000,
    )
    assert "rare" not in run("diff", base, new, "--fail-above", "10%", status=3).stderr


def test_another_sampling_rate_is_no_change():
    rows = changes(perf_script("a", 4000, work=100), perf_script("b", 1000, work=410))
    assert rows["work", "cpu-clock"]["verdict"] == "noise"


@pytest.mark.parametrize(
    "rules, tripped",
    [
        ("10%", {"read count", "read bytes", "fsync count"}),
        ("50%", {"fsync count"}),
        ("50%,3,1s", set()),
        ("10%,51,48KiB", {"read bytes"}),
        ("10%,51,50.001kB,1s", set()),
        ("count=10%", {"read count", "fsync count"}),
        (":re*=10%", {"read count", "read bytes"}),
        ("count:read=60% count=10%", {"fsync count"}),
        ("errors=0%", set()),
    ],
)
def test_gates(pair, rules, tripped):
    words = ["diff", *pair, *(f"--fail-above={rule}" for rule in rules.split())]
    rows = tables(*words, status=3 if tripped else 0)["gate"]
    assert {f"{row['name']} {row['metric']}" for row in rows} == tripped


def test_a_gate_on_time():
    words = ["diff", *repeated([100, 101, 102, 103], [150, 151, 152, 153]), "--fail-above"]
    assert "fsync time +49.5%" in run(*words, "time=10%,50ns", status=3).stderr
    run(*words, "time=10%,51ns")


def queries(name, durations):
    events = [
        dict(ph="X", name="query", pid=1, tid=1, ts=9000 * i, dur=d)
        for i, d in enumerate(durations)
    ]
    return write(name, json.dumps(events))


def test_the_time_of_one_run_is_judged_by_its_calls():
    usual, slower = [100, 200, 300] * 20, [200, 300, 400, 400] * 15
    base, new = queries("a", usual), queries("b", slower)
    row = changes(base, new)["query", "time"]
    assert (row["verdict"], row["evidence"]) == ("increased", "calls")
    assert row["p_value"] == pytest.approx(stats.mannwhitneyu(usual, slower).pvalue)
    assert "query time +62.5%" in run("diff", base, new, "--fail-above", "10%", status=3).stderr
    run("diff", base, new, "--fail-above", "70%")
    run("diff", new, base, "--fail-above", "10%")
    one_slow = queries("c", [*usual[1:], 8000])
    assert "cannot tell" in run("diff", base, one_slow, "--fail-above", "10%", status=1).stderr


def test_a_gate_sees_a_slowdown_that_only_the_total_shows():
    base = perf_script("a", 1000, **{f"f{n}": 10 for n in range(100)})
    new = perf_script("b", 1000, **{f"f{n}": 15 for n in range(100)})
    assert "the total" in run("diff", base, new, "--fail-above", "cpu-clock=10%", status=3).stderr


def test_a_gate_refuses_damage_and_slips(pair):
    cut = write("cut", 'read(3, "", 1) = 1\nread(')
    run("diff", pair[0], cut)
    assert "cut short" in complaint("diff", pair[0], cut, "--fail-above", "10%")
    assert "no such metric" in complaint("diff", *pair, "--fail-above", "cuont=1%")
    for rule in "10", "-1%", "1%,5parsecs", "count=":
        assert "cannot be" in run("diff", *pair, "--fail-above", rule, status=2).stderr
    run("diff", pair[0], status=2)


def test_markdown_fits_a_comment():
    names = [f"{n} <b>|{'*' * (n % 900)}" for n in range(1500)]
    base = write("a", jaeger([Span("kept")]))
    new = write("b", jaeger([Span(name) for name in names]))
    words = "diff", base, new, "--format", "markdown", "--fail-above", "1%"
    for limit in [], ["--limit", "0"]:
        text = run(*words, *limit, status=3).stdout
        assert 1000 < len(text) < 65_536
        assert text.startswith("### Gate: failed") and "### Changes" in text and "<b>" not in text
    assert "left out to fit" in text


@pytest.mark.parametrize(
    "base, new, verdict",
    [
        (300, 600, "increased"),
        (3 * 1001001, 6 * 1001001, "noise"),
        (3_000_000_019, 6_000_000_001, "inconclusive"),
    ],
)
def test_periods_in_folded_stacks_are_not_taken_for_samples(base, new, verdict):
    sides = (
        write(f"{n}.folded", f"main;work {n}\nmain;rest {base + 1001001 * (base > 300)}\n")
        for n in (base, new)
    )
    assert changes(*sides)["work", "samples"]["verdict"] == verdict


def test_clangs_own_sums_are_not_added_to_the_totals():
    part = {"ph": "X", "name": "Parse", "ts": 0, "dur": 5}
    path = write("a", [part, part | {"name": "Total Parse", "args": {"avg ms": 0}}])
    assert keyed(tables("diff", path, path)["totals"], "metric")["time"]["base"] == 5000


def test_large_sample_counts():
    row = changes(write("a", "work 20000\n"), write("b", "work 20400\n"))["work", "samples"]
    exact = 2 * math.fsum(
        math.exp(
            math.lgamma(40401) - math.lgamma(k + 1) - math.lgamma(40401 - k) - 40400 * math.log(2)
        )
        for k in range(20001)
    )
    assert (row["p_value"], row["verdict"]) == (pytest.approx(exact, rel=1e-3), "noise")


def test_kernels_are_in_the_gpu_domain():
    path = write("a", [{"ph": "X", "cat": "kernel", "name": "gemm", "ts": 0, "dur": 5}])
    assert changes(path, path)["gemm", "time"]["domain"] == "gpu"
