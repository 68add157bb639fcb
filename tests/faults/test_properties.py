"""What must hold for any trace: order does not matter, nothing is lost, and copies are equal."""

import shutil
from collections import Counter
from pathlib import Path

import pfw
from harness import run, sql, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from profiles import parse_folded

CALLS = st.lists(
    st.builds(
        pfw.call,
        st.sampled_from(["read", "write", "open"]),
        st.integers(0, 3_000_000),
        st.integers(0, 900_000),
        pid=st.integers(1, 3),
        ret=st.integers(0, 1 << 40),
        fname=st.sampled_from(["/a", "/b", "/é"]),
    ),
    min_size=1,
    max_size=30,
)
STACKS = st.dictionaries(
    st.lists(st.sampled_from(["main", "a b", "f<int>", "é"]), min_size=1, max_size=5).map(";".join),
    st.integers(1, 1 << 50),
    min_size=1,
)
quickly = settings(max_examples=15)


@quickly
@given(CALLS, st.randoms(use_true_random=False))
def test_neither_order_nor_files_nor_threads_matter(calls, chance):
    results = []
    for files in (1, chance.randint(2, 5)):
        shutil.rmtree("traces", ignore_errors=True)
        for part in range(min(files, len(calls))):
            pfw.write(f"traces/{part}.pfw", calls[part::files])
        results.append(tables("io", "traces", "-j", files, "--run-busy", "--view", "time,file"))
        chance.shuffle(calls)
    assert results[0] == results[1]


@quickly
@given(CALLS, st.sampled_from(["1ms", "7ms", "1s", "1h"]), st.integers(1, 3000))
def test_buckets_and_ranges_conserve_every_call(calls, granularity, middle_ms):
    path = pfw.write("t.pfw", [pfw.call("close", 0, 0), *calls, pfw.call("close", 4_000_000, 0)])
    query = "SELECT name, sum(count) n, sum(time_ns) t FROM operations GROUP BY 1"
    expected = Counter({("close", "n"): 2})
    for call in calls:
        expected.update({(call["name"], "n"): 1, (call["name"], "t"): 1000 * call["dur"]})

    def totals(*options):
        rows = sql(query, path, "--granularity", granularity, "--align", "first", *options)
        return Counter({(row["name"], column): row[column] for row in rows for column in "nt"})

    assert totals() == expected
    assert totals("--until", f"{middle_ms}ms") + totals("--since", f"{middle_ms}ms") == expected


@quickly
@given(CALLS)
def test_a_stored_run_and_an_export_equal_their_source(calls):
    path = pfw.write("t.pfw", calls)
    Path("sonde.db").unlink(missing_ok=True)
    run("import", path)
    run("export", "--to", "chrome", path, "-o", "t.json")
    source = tables("calls", path)["calls"]
    assert tables("calls", "sonde.db")["calls"] == source
    assert tables("calls", "t.json")["calls"] == source


@quickly
@given(STACKS)
def test_stacks_survive_pprof_and_the_database(stacks):
    Path("t.folded").write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    Path("sonde.db").unlink(missing_ok=True)
    run("export", "--to", "pprof", "t.folded", "-o", "t.pb")
    run("import", "t.pb")
    assert parse_folded(run("export", "--to", "folded", "sonde.db").stdout) == stacks
