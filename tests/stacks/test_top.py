"""`sonde top`, the filters, and stacks in summaries and stored runs."""

from collections import Counter
from itertools import pairwise

import pytest
from harness import keyed, run, tables
from hypothesis import given
from hypothesis import strategies as st
from profiles import flame, folded, perf_sample, write

STACKS = st.lists(st.sampled_from("abcd"), min_size=1, max_size=7)


def column(rows, name):
    return {row["function"]: row[name] for row in rows}


@given(st.lists(st.tuples(STACKS, st.integers(1, 50)), min_size=1, max_size=20))
def test_recursion_counts_once(samples):
    text = "".join(perf_sample(stack, period=period) for stack, period in samples).encode()
    own, total, count, callers, callees = (Counter() for _ in range(5))
    chosen = samples[0][0][0]
    for stack, period in samples:
        own[stack[-1]] += period
        total.update(dict.fromkeys(stack, period))
        count.update(set(stack))
        callers.update({caller: period for caller, callee in pairwise(stack) if callee == chosen})
        callees.update({callee: period for caller, callee in pairwise(stack) if caller == chosen})
    rows = tables("top", "-", stdin=text)["top"]
    assert column(rows, "total") == total and column(rows, "total_samples") == count
    assert column(rows, "self") == {name: own[name] for name in total}
    assert [row["self"] for row in rows] == sorted((own[name] for name in total), reverse=True)
    assert rows[0]["self_pct"] == pytest.approx(100 * max(own.values()) / own.total())

    result = tables("top", "-", "--function", chosen, stdin=text)
    assert column(result["top"], "total") == {chosen: total[chosen]}
    assert column(result["callers"], "total") == callers
    assert column(result["callees"], "total") == callees


@pytest.fixture
def profile():
    return write(
        perf_sample(["main", "parse", ("memcpy", "/lib/libc.so")], "app", "10/10", "5.000000", 100)
        + perf_sample(["main", "parse_args"], "app", "10/10", "5.500000", 20)
        + perf_sample(["work", ("[unknown]", "/lib/libc.so")], "pool 1", "10/11", "6.000000", 3)
        + perf_sample([], "other", "20/20", "7.000000", 4000)
    )


def test_by_module_and_by_total(profile):
    rows = tables("top", profile, "--by", "module", "--sort", "total")["top"]
    assert [(row["module"], row["self"], row["total"]) for row in rows] == [
        (None, 4000, 4000),
        ("/bin/app", 20, 123),
        ("/lib/libc.so", 103, 103),
    ]


def test_by_line():
    sample = (
        "app 8 4.133575: {} cycles:\n\t40 f (/bin/app)\n  a.c:{}\n\t50 f (/bin/app)\n  a.c:9\n\n"
    )
    rows = tables("top", write(sample.format(5, 3) + sample.format(2, 9)), "--by", "line")["top"]
    assert [(row["file"], row["line"], row["self"], row["total"]) for row in rows] == [
        ("a.c", 3, 5, 5),
        ("a.c", 9, 2, 7),
    ]


def test_a_function_may_be_named_by_a_part(profile):
    assert column(tables("top", profile, "--function", "parse")["callees"], "total") == {
        "memcpy": 100
    }
    assert column(tables("top", profile, "--function", "cpy")["callers"], "total") == {"parse": 100}
    assert "parse_args, parse" in run("top", profile, "--function", "pars", status=2).stderr
    assert "no sampled function" in run("top", profile, "--function", "zzz", status=1).stderr


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        (["--thread", "pool 1"], {3}),
        (["--thread", "10,20"], {100, 20, 4000}),
        (["--process", "app"], {100, 20, 3}),
        (["--since", "500ms", "--until", "2s"], {20, 3}),
        (["--focus", "^pars"], {100, 20}),
        (["--focus", "(?i)MAIN", "--focus", "cpy$"], {100}),
        (["--focus", r"\[libc"], {3}),
        (["--ignore", "cpy", "--ignore", "work"], {20, 4000}),
        (["--focus", "main", "--ignore", r"parse\b"], {20}),
    ],
)
def test_filters(profile, options, weights):
    assert set(folded(profile, *options).values()) == weights
    chart = flame(profile, "--flamechart", "--countname", "ns", *options)
    assert chart["all"].details.endswith(f" {sum(weights):,} ns, 100.00%")


def test_filters_that_fail(profile):
    assert "is not a regular expression" in run("top", profile, "--focus", "(", status=2).stderr
    assert "no stack in" in run("flame", profile, "--focus", "zzz", status=1).stderr


def test_text_tells_time_and_samples_apart(profile):
    assert "cpu-clock: 4.12 us in 4 samples" in run("top", profile).stdout


def test_long_templates_give_way_to_the_function():
    name = "std::vector<" + "std::pair<int, int>, " * 9 + "int>::push_back"
    path = write(perf_sample([name]))
    assert "std::vector<…>::push_back" in run("top", path).stdout
    assert tables("top", path, "--function", "vector<…>::push")["top"][0]["function"] == name


def test_summary_has_the_top_functions(profile):
    result = tables("summary", profile)
    assert result["metrics"] == [{"metric": "cpu-clock", "samples": 4, "value": 4123, "unit": "ns"}]
    assert keyed(result["top"], "function")["main"]["total"] == 120


@pytest.mark.parametrize("text", [None, "a;b_[k] 1.25\na;f(x) 2\n", "a;b 9 1\na;c 0 2\n"])
def test_a_stored_run_shows_what_its_input_did(profile, text):
    path = write(text) if text else profile
    run("import", path)
    for verb in (
        ["top", "--format", "json"],
        ["flame"],
        ["export", "--to", "folded", "--all", "--tid"],
    ):
        assert run(*verb, "sonde.db:latest").stdout == run(*verb, path).stdout


def test_options_of_another_target_are_refused(profile):
    assert "--pid is not for" in run("export", "--to", "pprof", "--pid", profile, status=2).stderr
    assert "needs --to" in run("export", profile, status=2).stderr
