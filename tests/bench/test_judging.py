"""Verdicts, intervals and change points, on fixed numbers. SciPy is the oracle."""

import random
import statistics

import pytest
from bench.project import bench
from bench.results import hyperfine, store, write
from harness import keyed, run, sample, tables
from scipy import stats


def judged(base, new, *options):
    store(1, **base)
    store(2, **new)
    rows = bench("--new", "latest", *options, status=(0, 1, 3))["benchmarks"]
    return {name: row for (name, _), row in rows.items()}


def draw(chance, count, centre, spread=0.05):
    return [round(chance.gauss(centre, spread), 9) for _ in range(count)]


def test_statistics_agree_with_scipy():
    chance = random.Random(1)
    sizes = {f"b{n}": size for n, size in enumerate((6, 7, 10, 13, 20, 33, 50, 51, 120))}
    base = {name: draw(chance, size, 1) for name, size in sizes.items()}
    new = {name: draw(chance, size, 1.04) for name, size in sizes.items()}
    rows = judged(base, new)
    ps = {}
    for name, row in rows.items():
        method = "exact" if sizes[name] <= 50 else "asymptotic"
        ps[name] = stats.mannwhitneyu(base[name], new[name], method=method).pvalue
        assert row["p_value"] == pytest.approx(ps[name])
        medians = statistics.median(base[name]), statistics.median(new[name])
        assert (row["base"], row["new"]) == pytest.approx([1e9 * median for median in medians])
        assert row["change_pct"] == pytest.approx(100 * (medians[1] / medians[0] - 1))
        low, high = stats.quantile_test(new[name]).confidence_interval(0.95)
        assert (row["new_low"], row["new_high"]) == pytest.approx((low * 1e9, high * 1e9))
    highest = 0
    for place, name in enumerate(sorted(ps, key=ps.get)):  # Holm's method.
        highest = max(highest, min(1, (len(ps) - place) * ps[name]))
        assert rows[name]["corrected_p_value"] == pytest.approx(highest)


def test_ties_are_exact():
    base, new = [1, 2, 2, 3, 3, 4], [2, 3, 4, 4, 5, 5]
    every_order = stats.PermutationMethod(n_resamples=10**4)
    expected = stats.mannwhitneyu(base, new, method=every_order).pvalue
    assert judged({"a": base}, {"a": new})["a"]["p_value"] == pytest.approx(expected)


TIGHT = [100 + n / 10 for n in range(8)]


@pytest.mark.parametrize(
    ("new", "options", "verdict"),
    [
        ([value * 1.06 for value in TIGHT], [], "regressed"),
        ([value * 0.94 for value in TIGHT], [], "improved"),
        ([value * 1.04 for value in TIGHT], [], "unchanged"),
        ([value * 1.04 for value in TIGHT], ["--threshold", "3%"], "regressed"),
        ([value * 2 for value in TIGHT], ["--threshold", "wall=off"], "ignored"),
        (TIGHT, [], "unchanged"),
        ([50, 60, 70, 100, 101, 140, 150, 160], [], "inconclusive"),
        ([200], [], "inconclusive"),
        ([100.3], [], "inconclusive"),
        ([101, 102, 103, 104, 104.5, 106, 107, 108], [], "inconclusive"),
    ],
)
def test_verdicts_and_status(new, options, verdict):
    assert judged({"a": TIGHT}, {"a": new}, *options)["a"]["verdict"] == verdict
    run(
        "bench",
        "--new",
        "latest",
        *options,
        status=dict(regressed=3, inconclusive=1).get(verdict, 0),
    )


def two_groups(fast, slow_runs):
    """Of 48 runs, some had to share a core, which doubled their time."""
    return [(fast + n / 1000) * (2 if n < slow_runs else 1) for n in range(48)]


@pytest.mark.parametrize("swapped", [False, True])
def test_medians_that_the_ranks_contradict_decide_nothing(swapped):
    quicker, slower = two_groups(10, 25), two_groups(11, 23)
    assert statistics.median(slower) < 0.6 * statistics.median(quicker)
    assert stats.mannwhitneyu(slower, quicker, alternative="greater").pvalue < 0.001
    base, new = (slower, quicker) if swapped else (quicker, slower)
    assert judged({"a": base}, {"a": new})["a"]["verdict"] == "inconclusive"
    assert "most runs changed the other way" in run("bench", "--new", "latest", status=1).stderr


def test_the_interval_holds_a_median_that_jumps():
    base, new = two_groups(10, 23), two_groups(10, 25)
    row = judged({"a": base}, {"a": new})["a"]
    jump_pct = 100 * (statistics.median(new) / statistics.median(base) - 1)
    assert row["change_low_pct"] <= 0 and row["change_high_pct"] == pytest.approx(jump_pct)
    assert f"and +{jump_pct:.1f}%, which" in run("bench", "--new", "latest", status=1).stderr


def test_a_narrow_result_does_not_survive_among_many():
    base, new = [10, 11, 12, 13, 14, 15], [12.5, 14.5, 16, 17, 18, 19]
    rows = judged({"a": base, "b": TIGHT, "c": TIGHT}, {"a": new, "b": TIGHT, "c": TIGHT})
    assert (rows["a"]["p_value"], rows["a"]["verdict"]) == (pytest.approx(24 / 924), "inconclusive")
    run("bench", "--new", "latest", "--filter", "^a$", status=3)


def test_the_base_is_the_latest_a_named_run_or_a_median():
    for commit, factor in enumerate((1, 5, 2, 3)):
        store(commit, "--label", f"run{commit}", a=[value * factor for value in TIGHT])
    store(4, "--host", "elsewhere", a=[1] * 8)
    store(5, other=[1] * 8)
    store(6, a=TIGHT)

    def factor(*options):
        row = bench("--new", "latest", *options)["benchmarks"]["a", "wall"]
        return round(row["base"] / row["new"], 3)

    assert factor() == 3
    assert factor("--base", "label=run1") == 5
    assert factor("--base", "commit=c002") == 2
    assert factor("--last", 4) == 2.5
    assert factor("--base", 3, "--last", 2) == 3.5
    assert "another host" in bench("--new", "latest", "--base", 5, status=3)["warnings"]


def test_summaries_are_judged_by_their_spread():
    for value in (100, 80):
        common = dict(value=value, unit="GB/s", lower_is_better=False)
        results = [dict(label="tight", stddev=1, **common), dict(label="wide", stddev=30, **common)]
        run("import", write("i.json", {"results": results}))
    found = bench("--new", "latest", status=3)
    assert found["benchmarks"]["tight", "value"]["verdict"] == "regressed"
    wide = found["benchmarks"]["wide", "value"]
    assert wide["p_value"] == pytest.approx(2 * stats.norm.sf(20 / (30 * 2**0.5)))
    assert wide["verdict"] == "inconclusive"
    assert "fell from 100 GB/s to 80 GB/s" in found["explanations"][0]["sentence"]


def test_the_public_pull_request():
    run("import", "--each", sample("benchmarks/intel-style"))
    rows = bench("--new", "label=PR42_demo", "--last", 10, status=3)["benchmarks"]
    assert {name: (row["base"], row["verdict"]) for (name, _), row in rows.items()} == {
        "submit in-order": (10, "regressed"),
        "copy bandwidth": (50, "improved"),
        "queue create": (200, "regressed"),
        "graph replay": (4, "unchanged"),
        "new kernel": (None, None),
    }


def test_summary_and_diff_take_results():
    base, new = hyperfine("a.json", a=TIGHT), hyperfine("b.json", a=[2 * time for time in TIGHT])
    assert tables("summary", base)["benchmarks"][0]["new"] == pytest.approx(100.35e9)
    [row] = tables("diff", base, new)["benchmarks"]
    assert (row["change_pct"], row["verdict"]) == (pytest.approx(100), "regressed")
    for rule, status in {"5%": 3, "wall:a=5%": 3, "150%": 0, "5%,200s": 0, "time=5%": 1}.items():
        run("diff", base, new, "--fail-above", rule, status=status)
    for other, phrase in ({"a": [100]}, "too few"), ({"b": TIGHT}, "only the base side"):
        words = "diff", base, hyperfine("c.json", **other), "--fail-above", "5%"
        assert any(phrase in row["reason"] for row in tables(*words, status=1)["undecided"])


@pytest.mark.parametrize(("count", "critical"), [(4, 0), (6, 5), (10, 23), (20, 127)])
def test_the_interval_of_a_change_is_that_of_the_rank_tests_tables(count, critical):
    chance = random.Random(count)
    base, new = draw(chance, count, 1), draw(chance, count, 1)
    differences = sorted(b - a for a in base for b in new)
    row = judged({"a": base}, {"a": new})["a"]
    ends = differences[critical], differences[~critical]
    expected = [100 * end / statistics.median(base) for end in ends]
    assert [row["change_low_pct"], row["change_high_pct"]] == pytest.approx(expected, abs=1e-4)


def test_a_doubtful_improvement_passes():
    row = judged({"a": TIGHT}, {"a": [90, 92, 94, 96, 97, 98, 101, 102]})["a"]
    assert row["verdict"] == "inconclusive" and row["change_high_pct"] < 5
    run("bench", "--new", "latest")


def test_change_points():
    chance = random.Random(2)
    levels = {
        "steps": [1] * 30 + [1.2] * 35 + [1.1] * 15,
        "bump": [1] * 60 + [1.5] * 4 + [1] * 16,
        "spike": [1] * 40 + [3] + [1] * 39,
        "small": [1] * 40 + [1.03] * 40,
        "flat": [1] * 80,
    }
    times = {name: [draw(chance, 1, at, 0.01)[0] for at in line] for name, line in levels.items()}
    for commit in range(80):
        hyperfine(f"{commit:02}.json", **{name: [line[commit]] for name, line in times.items()})
    run("import", "--each", *(f"{commit:02}.json" for commit in range(80)))
    found = keyed(tables("bench", "--history")["change_points"], "name", "run_id")
    assert {key: row["verdict"] for key, row in found.items()} == {
        ("steps", 31): "regressed",
        ("steps", 66): "improved",
        ("bump", 61): "regressed",
        ("bump", 65): "improved",
    }
    assert found["steps", 31]["after"] == pytest.approx(
        1e9 * statistics.median(times["steps"][30:65])
    )


def test_history_is_in_commit_order_and_pools_a_commit():
    times = {3: 2.0, 0: 1.0, 4: 2.02, 1: 1.03, 5: 1.97, 2: 0.98, 6: 2.05}
    for commit, time in times.items():
        store(commit, a=[time])
    store(0, a=[0.9, 1.1])
    found = tables("bench", "--history")
    assert [(row["commit_id"], row["runs"]) for row in found["history"]] == [
        (f"c{commit:03}", 1 if commit else 3) for commit in range(7)
    ]
    [step] = found["change_points"]
    expected = stats.ttest_ind([1.0, 1.03, 0.98], [2.0, 2.02, 1.97, 2.05]).pvalue
    assert (step["commit_id"], step["p_value"]) == ("c003", pytest.approx(expected, rel=1e-5))
    assert "fit --filter" in run("bench", "--history", "--filter", "z", status=1).stderr
