"""`--compare` ranks commands, and says by function why one is slower."""

import re
import subprocess
from pathlib import Path

import pytest
from bench.project import SURE_RUNS
from harness import run, tables


def test_commands_are_ranked_in_turns():
    slow, fast = "echo slow >>log; sleep 0.3", "echo fast >>log"
    found = tables("bench", "--compare", slow, "false", fast, "--runs", 4, "--no-explain", status=1)
    first, second = found["ranking"]
    assert (first["command"], first["relative"], first["verdict"]) == (fast, 1, "fastest")
    assert (second["command"], second["runs"]) == (slow, 4) and second["median_ns"] > 0.3e9
    assert second["relative"] == pytest.approx(second["median_ns"] / first["median_ns"])
    assert second["relative_low"] < second["relative_high"]
    order = Path("log").read_text().split()
    assert len(order) == 10 and all(order[at] != order[at + 1] for at in range(0, 10, 2))
    assert [row["benchmark"] for row in found["failures"]] == ["false"]
    assert not Path("sonde.db").exists()
    assert "two or more" in run("bench", "--compare", "true", status=2).stderr


def test_long_commands_are_shortened_and_the_interval_is_not():
    commands = [f"sleep {seconds} # {'long ' * 20}" for seconds in (0.001, 0.1)]
    text = run("bench", "--compare", *commands, "--runs", 6, "--no-explain").stdout
    assert re.search(r"^2 .*… .*\([\d.]+ to [\d.]+\)", text, re.MULTILINE)


def test_the_difference_is_explained_where_they_share_code():
    text = Path(__file__).with_name("app.c").read_text()
    Path("app.c").write_text(text.replace("usleep(1000)", 'usleep(getenv("SLOW") ? 200000 : 1000)'))
    subprocess.run(["cc", "-O1", "-g", "-w", "-pthread", "app.c", "-o", "app"], check=True)
    words = "./app", "SLOW=1 ./app", "--runs", SURE_RUNS, "--budget", "100ms"
    found = tables("bench", "--compare", *words)
    if "could not be profiled" in found["explanations"][0]["sentence"]:
        pytest.skip("this machine allows no collector")
    assert (found["causes"][0]["benchmark"], found["causes"][0]["function"]) == (
        "SLOW=1 ./app",
        "fetch",
    )
