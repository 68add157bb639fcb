"""The SVG as a file: its boxes, flags and size."""

import random
from collections import Counter
from pathlib import Path

import pytest
from harness import run
from profiles import flame, parse_flame, perf_sample, write

STACKS = "main;b;x 10\nmain;a 30\nmain 20\nmain;b 15\nidle;x 25\n"


def spans(boxes, width=1180):
    """Each box's start and width, in percent."""
    return {
        path: (round((box.x - 10) * 100 / width), round(box.width * 100 / width))
        for path, box in boxes.items()
    }


def test_boxes_are_sorted_by_name_and_as_wide_as_their_weight():
    boxes = flame(write(STACKS))
    assert spans(boxes) == {
        "all": (0, 100),
        "all;idle": (0, 25),
        "all;idle;x": (0, 25),
        "all;main": (25, 75),
        "all;main;a": (25, 30),
        "all;main;b": (55, 25),
        "all;main;b;x": (55, 10),
    }
    assert boxes["all;main;b"].details == "25 samples, 25.00%"
    assert boxes["all"].y - boxes["all;main"].y == 16


@pytest.mark.parametrize("reverse", [False, True])
def test_many_thin_stacks_add_up_to_the_boxes_that_they_share(reverse):
    chance = random.Random(1)
    stacks = [chance.choices("abc", k=chance.randint(1, 9)) for _ in range(3000)]
    totals = Counter()
    for stack in stacks:
        names = ["all", *(stack[::-1] if reverse else stack)]
        totals.update(";".join(names[: depth + 1]) for depth in range(len(names)))
    wide = {path: total for path, total in totals.items() if total > 30.3}
    words = [write("".join(";".join(stack) + " 1\n" for stack in stacks)), "--minwidth=1.01%"]
    words += ["--reverse"] * reverse
    boxes = flame(*words)
    assert {
        path: int(box.details.split()[0].replace(",", "")) for path, box in boxes.items()
    } == wide
    assert f"their size: {len(totals) - len(wide):,}." in run("flame", *words).stdout


def test_direction_and_size():
    boxes = flame(write(STACKS), "--reverse", "--inverted", "--width", 420, "--height", 20)
    assert spans(boxes, 400)["all;x"] == (65, 35)
    assert spans(boxes, 400)["all;x;b;main"] == (65, 10)
    assert boxes["all;x"].y - boxes["all"].y == 20


def test_a_chart_keeps_the_order_and_merges_only_neighbours():
    path = write("m;z 10\nm;z;y 10\nm 20\nm;a 10\nm;z 30\nm;z 20\n")
    boxes = parse_flame(run("flame", "--flamechart", "--width", 1020, path).stdout)
    assert [(box.path[-1], round(box.x - 10), round(box.width, -1)) for box in boxes] == [
        ("all", 0, 1000),
        ("m", 0, 1000),
        ("z", 0, 200),
        ("y", 100, 100),
        ("a", 400, 100),
        ("z", 500, 500),
    ]


def test_a_chart_goes_thread_by_thread_in_time():
    samples = [
        ("late", "1/1", "5.000003"),
        ("other", "1/2", "5.000002"),
        ("early", "1/1", "5.000001"),
    ]
    path = write("".join(perf_sample([name], ids=ids, at=at) for name, ids, at in samples))
    assert [box.path[-1] for box in flame(path, "--flamechart").values()][2:] == [
        "early",
        "late",
        "other",
    ]


def test_weights_are_called_what_they_are():
    def root(text, *options):
        return flame(write(text), *options)["all"].details.removesuffix(", 100.00%")

    assert root(perf_sample(["f"], period=250000) * 6) == "6 samples, 1.50 ms"
    assert root(perf_sample(["f"], period=1234, event="cycles")) == "1 sample, 1,234 cycles"
    assert root(perf_sample(["f"]) * 2, "--weight", "count") == "2 samples"
    assert root("a;b 1234.5\n", "--countname", "<bytes>") == "1,234.5 <bytes>"


@pytest.mark.parametrize(("least", "kept"), [("0", 7), ("119", 6), ("26%", 3), ("200%", 1)])
def test_minwidth(least, kept):
    svg = run("flame", write(STACKS), "--minwidth", least).stdout
    assert len(parse_flame(svg)) == kept
    assert (f"left out for their size: {7 - kept}." in svg) == (kept < 7)


def test_labels_keep_what_tells_most():
    names = [
        "a plain long name for a box",
        "some::name::space::function<int>",
        "v<aaaaaaaaaaaaaaaaaaaa>::f",
    ]
    boxes = flame(write("".join(f"{name} 1\n" for name in names) + "z;z 0.1\n"), "--width", 300)
    assert [boxes[f"all;{name}"].label for name in [*names, "z"]] == [
        "a plain long…",
        "…ce::function",
        "v<…>::f",
        None,
    ]


def test_colours():
    path = write("java/io/X.read;in_[i];C::f;sys_[k];plain;- 1\nfoo_a;foo_b;foo_c 1\n")

    def colours(*options):
        return {box.path[-1]: box.colour for box in flame(path, *options).values()}

    assert all(
        r >= 205 and r > g > b for name, (r, g, b) in colours().items() if name not in ("all", "-")
    )
    for palette, channel in ("red", 0), ("green", 1), ("mem", 1), ("blue", 2), ("io", 2):
        colour = colours("--colors", palette)["plain"]
        assert colour.index(max(colour)) == channel
    java = colours("--color=java")
    hues = {
        "java/io/X.read": "green",
        "in": "aqua",
        "C::f": "yellow",
        "sys": "orange",
        "plain": "red",
    }
    assert all(java[name] == colours("--colors", hue)[name] for name, hue in hues.items())
    assert len(set(java["-"])) == 1
    greens = [colour[1] for name, colour in colours("--hash").items() if name.startswith("foo")]
    assert max(greens) - min(greens) <= 12


@pytest.mark.parametrize(
    "options",
    [
        ["--width", "5"],
        ["--minwidth", "x"],
        ["--colors", "x"],
        ["--bgcolors", '"/>'],
        ["--fontsize", "0"],
        ["--flamechart", "--base", "x"],
    ],
)
def test_bad_options_leave_no_file(options):
    assert options[0] in run("flame", write(STACKS), "-o", "out.svg", *options, status=2).stderr
    assert not Path("out.svg").exists()


def test_size_is_bounded_by_boxes_and_rows():
    chance = random.Random(1)
    bushy = "".join(
        f"{';'.join(chance.choices('abcdefgh', k=30))} {1 + i % 9}\n" for i in range(3000)
    )
    deep = ";".join(["deep"] * 5000) + " 1000\n" + "&" * 100000 + " 1000\n"
    svg = run("flame", write(bushy + deep), "--minwidth", 0).stdout
    boxes = parse_flame(svg)
    assert 5000 < len(boxes) <= 20000 and len(svg) < 5e6
    assert max(len(box.path) for box in boxes) == 1000
    assert max(len(box.path[-1]) for box in boxes) == 100000


@pytest.mark.parametrize("minwidth", [0, 0.001, 0.01])
def test_a_full_graph_keeps_the_widest_boxes(minwidth):
    """30,000 boxes differ in width by under a third, so a rough cut would lose most of them."""
    text = "".join(f"f{number} {100000 + number}\n" for number in range(30000))
    boxes = parse_flame(run("flame", write(text), "--minwidth", minwidth).stdout)
    kept = sorted(int(box.path[-1][1:]) for box in boxes if box.path[-1] != "all")
    assert 19990 < len(kept) < 20000 and kept == list(range(30000 - len(kept), 30000))


def test_a_long_name_is_written_once():
    name = f"f<{'argument, ' * 1000}needle>"
    svg = run("flame", write("".join(f"caller{i};{name} 1\n" for i in range(50)))).stdout
    assert svg.count("needle") == 1 and name in {box.path[-1] for box in parse_flame(svg)}


def is_red(box):
    return box.colour[0] > box.colour[2] + 50


def is_blue(box):
    return box.colour[2] > box.colour[0] + 50


def test_a_longer_run_of_the_same_shape_shows_no_change():
    old, new = write("m;a 10\nm;b 30\n", "old"), write("m;a 70\nm;b 210\n", "new")
    boxes = flame("--base", old, new)
    assert len({box.colour for box in boxes.values()}) == 1
    assert (
        boxes["all;m;a"].details
        == "70 samples, 25.00%; was 10 samples, 25.00%; change +0.00%, self +0.00%"
    )
    assert is_red(flame("--base", old, new, "--no-normalize")["all;m;a"])


def test_a_change_in_many_small_leaves_shows_in_their_parent():
    def profile(name, each):
        leaves = "".join(f"m;spread;leaf{i} {each}\n" for i in range(200))
        return write(leaves + "m;steady 800\n", name)

    old, new = profile("old", 1), profile("new", 4)
    boxes = flame("--base", old, new, "--minwidth", "1%")
    assert set(boxes) == {"all", "all;m", "all;m;spread", "all;m;steady"}
    assert is_red(boxes["all;m;spread"]) and is_blue(boxes["all;m;steady"])
    assert boxes["all;m;spread"].details.endswith("change +30.00%, self +0.00%")
    assert is_blue(flame("--base", old, new, "--negate")["all;m;spread"])


def test_stacks_that_vanished_are_drawn_on_the_same_scale():
    old, new = write("m;kept 30\nm;gone;leaf 10\n", "old"), write("m;kept 60\nm;fresh 20\n", "new")
    boxes = flame("--base", old, new)
    assert spans(boxes)["all"] == (0, 80)
    assert spans(boxes)["vanished;m;gone;leaf"] == (80, 20)
    assert boxes["vanished;m;gone"].details == "only in the base: 10 samples, 25.00%"
    assert is_blue(boxes["vanished;m;gone"]) and is_red(boxes["all;m;fresh"])
    assert not is_blue(boxes["vanished;m"]) and "vanished;m;kept" not in boxes
    assert flame(write("m;kept 30 60\nm;gone;leaf 10 0\nm;fresh 0 20\n")) == boxes


def test_unlike_metrics_are_compared_with_a_warning():
    done = run("flame", "--base", write("app;f 1\n", "old"), write(perf_sample(["f"])))
    assert "only shares compare" in done.stderr
