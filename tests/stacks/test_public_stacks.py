"""The test inputs of FlameGraph and inferno, against the files that those projects expect."""

import re
import tarfile
from fractions import Fraction

import pytest
from harness import run, sample
from profiles import flame, folded, parse_folded, write

OPTIONS = ["", "pid", "tid", "kernel", "jit", "all", "addrs"]

LOSES_LAST = "stackcollapse-perf.pl loses an unterminated last sample"
LEAVES_RUST = "stackcollapse-perf.pl leaves Rust escapes and hashes"

# Each input of FlameGraph, and the defect by which its expected files differ from the truth.
FLAMEGRAPH = {
    "perf-cycles-instructions-01": None,
    "perf-dd-stacks-01": LOSES_LAST,
    "perf-funcab-cmd-01": None,
    "perf-funcab-pid-01": None,
    "perf-iperf-stacks-pidtid-01": LOSES_LAST,
    "perf-java-faults-01": None,
    "perf-java-stacks-01": LOSES_LAST,
    "perf-java-stacks-02": None,
    "perf-js-stacks-01": None,
    "perf-mirageos-stacks-01": LOSES_LAST,
    "perf-numa-stacks-01": LOSES_LAST,
    "perf-rust-Yamakaky-dcpu": LEAVES_RUST,
    "perf-vertx-stacks-01": LOSES_LAST,
}


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    for name in "flamegraph", "inferno":
        with tarfile.open(sample(f"stacks/{name}-tests.tar.gz")) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def collapse(path, option=""):
    return run(
        "export", "--to", "folded", "--strict", *filter(None, [option and f"--{option}"]), path
    ).stdout


def expected_name(name, option):
    return f"{name}-collapsed{option and '-'}{option}.txt"


def without_vdso_defect(path, expected):
    """stackcollapse-perf.pl counts [vdso] as kernel."""
    for symbol in set(re.findall(r"(\w+) \(\[vdso\]\)", path.read_text())):
        expected = expected.replace(f";{symbol}_[k]", f";{symbol}")
    return expected


def test_every_input_is_listed(public):
    names = {path.stem for path in (public / "flamegraph/input").iterdir()}
    assert names == {*FLAMEGRAPH, "example-perf-stacks"}


@pytest.mark.parametrize(("name", "defect"), FLAMEGRAPH.items())
def test_flamegraph_inputs(public, name, defect):
    path = public / "flamegraph/input" / f"{name}.txt"
    for option in OPTIONS:
        file = expected_name(name, option)
        expected = public / "flamegraph/expected-current" / file
        expected = expected if expected.exists() else public / "flamegraph/expected" / file
        expected = without_vdso_defect(path, expected.read_text())
        if defect is None:
            assert collapse(path, option) == expected
        elif defect == LOSES_LAST:
            most, last = path.read_text().rsplit("\n\n", 1)
            assert collapse(write(most + "\n\n"), option) == expected
            alone = collapse(write(last), option)
            assert len(alone.splitlines()) == 1
            assert parse_folded(collapse(path, option)) == parse_folded(expected + alone)
        else:
            # inferno has no file without an option, but nothing here is JIT-compiled.
            demangled = public / "inferno/expected" / expected_name(name, option or "jit")
            assert collapse(path, option) == demangled.read_text()


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("cpp-stacks-std-function", ""),
        ("example-perf-stacks", ""),
        ("go-stacks", ""),
        ("java-inline", ""),
        ("single-event", ""),
        ("single-line-stacks", ""),
        ("sourcepawn-jitdump", "jit"),
        ("versioned-vmlinux", "kernel"),
    ],
)
def test_inferno_inputs(public, name, option):
    [path] = public.glob(f"*/input/{name}.txt")
    expected = public / "inferno/expected" / expected_name(name, option)
    assert collapse(path, option) == expected.read_text()


def test_an_empty_input_is_an_error_and_no_empty_result(public):
    done = run("export", "--to", "folded", public / "inferno/input/no-events.txt", status=1)
    assert done.stdout == "" and "the file is empty" in done.stderr


@pytest.mark.parametrize(
    ("name", "line"),
    [("input/empty-line", 6), ("input/weird-stack-line", 5), ("diff/bad_before", 3)],
)
def test_one_bad_line_gives_one_warning(public, name, line):
    done = run("export", "--to", "folded", public / f"inferno/{name}.txt")
    warning, *others = done.stderr.splitlines()
    unended = name == "input/weird-stack-line"  # Its last sample has no empty line after it.
    assert ["may be cut short" in text for text in others] == [True] * unended
    assert f"line {line}: a line is" in warning and "in all" not in warning
    assert done.stdout


@pytest.mark.parametrize(
    ("options", "name"),
    [([], "default"), (["--normalize"], "normalize"), (["--strip-hex"], "strip_hex")],
)
def test_differences_match_difffolded(public, options, name):
    folder = public / "inferno/diff"
    done = run(
        "export", "--to", "folded", "--base", folder / "before.txt", folder / "after.txt", *options
    )
    expected = (folder / "expected" / f"{name}.txt").read_text()
    assert sorted(done.stdout.splitlines()) == sorted(expected.splitlines())


def test_fractions_differ_only_in_that_inferno_truncates_them(public):
    folder = public / "inferno/diff"
    done = run(
        "export",
        "--to",
        "folded",
        "--base",
        folder / "before_fractionals.txt",
        folder / "after.txt",
    )
    lines = [line.split(" ") for line in done.stdout.splitlines()]
    truncated = [f"{stack} {int(Fraction(before))} {after}" for stack, before, after in lines]
    assert sorted(truncated) == sorted(
        (folder / "expected/fractionals.txt").read_text().splitlines()
    )
    assert ["dd;[unknown];read", "14.234398325", "13"] in lines


@pytest.mark.parametrize("name", ["fractional", "with-space", "tricky-stack", "flamechart"])
def test_folded_inputs_survive(public, name):
    path = public / "inferno/folded" / f"{name}.txt"
    assert folded(path, "--strict") == parse_folded(path.read_text())
    assert flame(path)["all"].details.endswith("100.00%")


def test_two_columns_survive(public):
    path = public / "inferno/folded/perf-cycles-instructions-01-collapsed-all-diff.txt"
    assert collapse(path) == path.read_text()
