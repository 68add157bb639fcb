"""Presets, the tree of layers, exact overlap and epochs."""

import random
from pathlib import Path

import pfw
import pytest
from harness import document, keyed, run, tables
from hypothesis import given
from hypothesis import strategies as st
from pfw import call

NAMES = {"compute": "forward", "data": "item", "POSIX": "read"}


def union(intervals):
    return {tick for start, length in intervals for tick in range(start, start + length)}


def check_coverage(events, *options):
    """`events` are (category, pid, tid, start, length). The oracle is sets of microseconds."""
    records = [
        call(NAMES[cat], at, length, cat, pid, tid, fname="/data/x")
        for cat, pid, tid, at, length in events
    ]
    result = tables("io", "-", "--preset", "ai", "--run-busy", *options, stdin=pfw.text(records))
    layers = keyed(result["layers"], "layer")

    def ticks(category, pid=None):
        return union(e[3:] for e in events if e[0] == category and pid in (None, e[1]))

    def total(measure):
        return 1000 * sum(len(measure(pid)) for pid in {event[1] for event in events})

    loader = layers["data_loader"]
    assert loader["busy_ns"] == total(lambda pid: ticks("data", pid))
    assert loader["exposed_ns"] == total(lambda pid: ticks("data", pid) - ticks("compute", pid))
    assert loader["own_ns"] == total(lambda pid: ticks("data", pid) - ticks("POSIX", pid))
    assert loader["run_busy_ns"] == 1000 * len(ticks("data"))
    assert loader["time_ns"] == 1000 * sum(event[4] for event in events if event[0] == "data")


SMALL = st.integers(1, 2)
EVENT = st.tuples(
    st.sampled_from(list(NAMES)), SMALL, SMALL, st.integers(0, 99), st.integers(0, 40)
)


@given(st.lists(EVENT, max_size=60))
def test_busy_own_and_hidden_time_are_exact(events):
    check_coverage([("data", 1, 1, 5, 5), ("compute", 1, 2, 8, 5), *events])


def test_they_stay_exact_for_many_calls_in_no_order():
    chance = random.Random(3)
    events = [
        (
            chance.choice(list(NAMES)),
            chance.randrange(2),
            1,
            chance.randrange(10**6),
            chance.randrange(9),
        )
        for _ in range(150_000)
    ]
    check_coverage([*events, ("data", 0, 2, 1000, 50_000)], "-j", 1)


@pytest.mark.parametrize(
    ("preset", "categories"),
    [
        ("ai", ["POSIX", "dlio_benchmark", "comm"]),
        ("dlio", ["POSIX", "ai_framework"]),
        ("posix", ["STDIO", "solver"]),
        ("generic", ["solver"]),
    ],
)
def test_the_fitting_preset_is_detected_and_can_be_printed(preset, categories):
    trace = pfw.write("t.pfw", [call("f", 0, 5, cat) for cat in categories])
    detected = tables("io", trace)
    assert detected["summary"][0]["preset"] == preset
    run("io", "--print-preset", preset, "-o", "mine.yaml")
    assert tables("io", trace, "--preset", "mine.yaml") == detected


def test_generic_layers_nest_at_dots():
    records = [call("f", 0, 100, "net"), call("f", 10, 30, "net.tcp"), call("f", 200, 5, "io")]
    layers = tables("io", pfw.write("t.pfw", records))["layers"]
    assert [(row["layer"], row["parent"], row["count"], row["own_ns"]) for row in layers] == [
        ("app", None, 3, 0),
        ("category io", "app", 1, 5000),
        ("net", "app", 2, 70_000),
        ("net.tcp", "net", 1, 30_000),
    ]


OWN_PRESET = """\
name: mine
io: disk
compute: solve
tags:
  scratch: [/scratch/, "*.tmp"]
ignore:
  paths: /log/
  calls: {name: "debug*"}
layers:
  - name: solve
    when: {category: solver}
  - name: disk
    when: {category: posix}
    metrics:
      big: {kind: [read, write], not: {name: "p*"}}
  - name: scratch
    parent: disk
    when: [{tag: scratch}, {name: fsync}]
"""
OWN_RECORDS = [
    call("step", 0, 100, "solver"),
    call("debug_dump", 0, 900, "solver"),
    call("read", 50, 100, fname="/scratch/a", ret=5),
    call("pread", 200, 10, fname="/b.tmp", ret=5),
    call("write", 300, 10, fname="/b.tmp.kept", ret=5),
    call("write", 400, 10, fname="/var/log/x", ret=5),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_preset_of_ones_own(encoding):
    Path("mine.yaml").write_text(OWN_PRESET, encoding, newline="\r\n")
    run("import", pfw.write("t.pfw", OWN_RECORDS), "--preset", "mine.yaml")
    Path("mine.yaml").unlink()
    result = tables("io", "sonde.db", "--view", "metric")
    assert [(row["layer"], row["count"], row["exposed_ns"]) for row in result["layers"]] == [
        ("solve", 1, None),
        ("disk", 3, 70_000),
        ("scratch", 2, 60_000),
    ]
    assert [(row["layer"], row["metric"], row["count"]) for row in result["by_metric"]] == [
        ("disk", "big", 2)
    ]
    assert [(row["rule"], row["count"]) for row in result["ignored"]] == [
        ("call debug_dump", 1),
        ("path /log/", 1),
    ]


def test_a_stored_run_has_no_overlap_under_another_preset():
    run("import", pfw.write("t.pfw", OWN_RECORDS))
    Path("mine.yaml").write_text(OWN_PRESET)
    result = document("io", "sonde.db", "--preset", "mine.yaml")
    disk = keyed(result["tables"]["layers"], "layer")["disk"]
    assert (disk["count"], disk["busy_ns"], disk["hidden_pct"]) == (3, None, None)
    assert "only as it was imported" in result["warnings"][0]


@pytest.mark.parametrize(
    ("old", "new", "line", "phrase"),
    [
        ("io: disk", "io: dsik", 2, 'no layer "dsik"'),
        ("    parent: disk", "    parnet: disk", 17, 'unknown key "parnet"'),
        ("    parent: disk", "    parent: scratch", 17, "defined above this one"),
        ("name: scratch", "name: disk", 16, 'layer "disk" is defined twice'),
        ("[read, write]", "[read, wirte]", 15, 'unknown kind "wirte"'),
        ("{tag: scratch}", "{tag: tmp}", 18, 'no tag "tmp"'),
        ("{category: solver}", "solver", 11, "expected keys and values"),
        ("    when: {category: solver}\n", "", 10, "needs `name` and `when`"),
        ("compute: solve", "io: solve", 3, '"io" is given twice'),
        ("  paths: /log/", "\tpaths: /log/", 7, "indented with spaces"),
        ("{category: solver}", "&self {not: *self}", 11, "the limit is"),
    ],
)
def test_a_mistake_in_a_preset_is_reported_with_its_line(old, new, line, phrase):
    Path("mine.yaml").write_text(OWN_PRESET.replace(old, new))
    done = run("io", pfw.write("t.pfw", OWN_RECORDS), "--preset", "mine.yaml", status=1)
    assert f"mine.yaml, line {line}: " in done.stderr and phrase in done.stderr


def test_an_unknown_preset_lists_the_built_in_ones():
    done = run("io", pfw.write("t.pfw", OWN_RECORDS), "--preset", "dlo", status=2)
    assert "ai, dlio, posix, generic" in done.stderr


@pytest.mark.parametrize("stored", [False, True])
def test_epochs_come_from_the_enclosing_span(stored):
    records = [
        call("read", 5, 1, ret=1),
        call("read", 10, 1, ret=2, epoch=9),
        call("read", 105, 50, ret=4, epoch="train"),  # It ends in the next epoch.
        call("epoch.block", 10, 100, "pipeline"),
        call("epoch.iter", 110, 2, "pipeline"),
        call("read", 150, 1, ret=8),
        call("epoch.block", 112, 200, "pipeline"),
        # A worker is in its parent's epochs.
        call("start", 0, 0, "dftracer", pid=2, ppid=1),
        call("read", 200, 1, pid=2, ret=16),
        call("end", 400, 0, "dftracer", pid=2),
    ]
    trace = pfw.write("t.pfw", records)
    if stored:
        run("import", trace)
        trace = "sonde.db"
    view = tables("io", trace, "--view", "epoch")["by_epoch"]
    assert [(row["epoch"], row["bytes"]) for row in view] == [(None, 1), (1, 6), (2, 24)]
    epochs = tables("io", trace)["epochs"]
    assert [(row["epoch"], row["duration_ns"], row["bytes"]) for row in epochs] == [
        (1, 100_000, 6),
        (2, 200_000, 24),
    ]
