"""Folded stacks, in one column and two."""

from collections import Counter
from fractions import Fraction

import pytest
from harness import document, run, sql
from hypothesis import given
from hypothesis import strategies as st
from profiles import folded, write


def export(text, *options):
    return run("export", "--to", "folded", write(text), *options)


def test_names_are_kept_as_they_are():
    text = 'a b;f(int) (x.py:3);"q"->r;sys_[k];jit_[j] 3\nz; ;Ljava/io/X 1\n'
    assert export(text).stdout == text


def test_fractions_add_up_exactly():
    text = "a 0.1\n" * 10 + "b 0.000000001\nb 20.\nc 1e3\nd 123456789012345.25\nd 0.85\n"
    assert export(text).stdout == "a 1\nb 20.000000001\nc 1000\nd 123456789012346.1\n"
    assert sql("SELECT value FROM samples", write("a;b 1.5\na;b 0.75\n")) == [{"value": 2.25}]


def test_columns_are_decided_once_for_the_file():
    assert folded(write("a;thread 12 5\na;b 3\n")) == {"a;thread 12": 5, "a;b": 3}
    pairs = "a;b 3 0\na;thread 12 5 7\n"
    assert export(pairs).stdout == pairs
    assert export(pairs, "--metric", "before").stdout == "a;b 3\na;thread 12 5\n"
    assert export(pairs, "--metric", "after").stdout == "a;thread 12 7\n"
    cut = export(pairs + "a;c 4")
    assert cut.stdout == pairs and "line 3" in cut.stderr
    assert "most lines end in two numbers" in export(pairs * 5 + "a;c 4\n").stderr


def test_ordinary_variation_changes_nothing():
    text = "\ufeff# a comment 5\r\n\r\n  a;b   2  \r\na;b\t3\r\na 1"
    done = export(text + "\r\n", "--strict")
    assert (done.stdout, done.stderr) == ("a 1\na;b 5\n", "")
    done = export(text, "--strict")  # Its last count could have been 10.
    assert done.stdout == "a 1\na;b 5\n" and "no line ending" in done.stderr


@pytest.mark.parametrize("bad", ["a;b", "a;b -3", "a;b 1,5", "7", "a;b nan", "a;b " + "9" * 30])
def test_bad_lines_are_counted(bad):
    result = document("top", write(f"a;c 1\n{bad}\na;c 2\n{bad}\n"))
    assert result["tables"]["metrics"][0]["value"] == 3
    assert result["warnings"] == [
        "input.txt, line 2: a line is not a stack and its count (2 in all)"
    ]


def test_bare_carriage_returns_are_refused():
    assert "bare carriage return" in run("top", write("a;b 1\ra;c 2\r"), status=1).stderr


def test_prose_is_not_taken_for_stacks():
    assert "it is text" in run("top", write("Chapter 1\nIt was late.\n"), status=1).stderr


def test_the_limit_on_depth():
    deepest = ";".join(["f"] * 65536) + " 1\n"
    assert export(deepest).stdout == deepest
    assert "65,536 frames" in run("top", write("f;" + deepest), status=1).stderr


STACKS = st.lists(st.sampled_from(["f", "f2", "f.x", "f;", "g h", "é"]), min_size=1, max_size=5)


@given(st.lists(st.tuples(STACKS, st.integers(1, 10**6)), min_size=1, max_size=30))
def test_lines_are_summed_and_sorted_bytewise(lines):
    expected = Counter()
    for stack, thousandths in lines:
        expected[";".join(["main", *stack, "z"])] += Fraction(thousandths, 1000)
    text = "".join(f"main;{';'.join(stack)};z {weight}e-3\n" for stack, weight in lines)
    stacks = folded("-", stdin=text.encode())
    assert list(stacks.items()) == sorted(expected.items(), key=lambda item: item[0].encode())
