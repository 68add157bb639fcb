"""Makes small projects under git, and runs `sonde bench` in them."""

import json
import subprocess
from pathlib import Path

from harness import document, keyed

# Only a benchmark's own metrics count, so that no verdict depends on the machine.
STEADY = dict(runs=6, thresholds=dict.fromkeys(("wall", "user", "system", "peak_rss"), "off"))
SCORE = dict(name="score", pattern=r"score (\S+)", unit="points")


def git(*words):
    settings = ["-c", "user.name=tester", "-c", "user.email=tester@example.invalid"]
    done = subprocess.run(["git", *settings, *words], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def commit(files, subject="Change it"):
    if not Path(".git").exists():
        git("init", "-qb", "main")
    write(files)
    git("add", *files)
    git("commit", "-qm", subject)
    return git("rev-parse", "HEAD")


def suite(*benchmarks, **settings):
    """JSON is YAML too."""
    return {"sonde.yaml": json.dumps(STEADY | settings | {"benchmarks": benchmarks}, indent=1)}


def bench(*words, **options):
    """The tables, with `benchmarks` by name and metric, and the warnings as one text."""
    found = document("bench", *words, **options)
    rows = keyed(found["tables"]["benchmarks"], "name", "metric")
    return found["tables"] | {"benchmarks": rows, "warnings": "\n".join(found["warnings"])}
