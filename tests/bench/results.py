"""Writes other runners' results."""

import json
from pathlib import Path

from harness import run


def write(name, document):
    Path(name).write_text(json.dumps(document))
    return name


def hyperfine(name, **times):
    results = [{"command": key, "times": list(values)} for key, values in times.items()]
    return write(name, {"results": results})


def store(commit, *options, **times):
    """Imports wall times, in seconds, as those of commit number `commit`."""
    path = hyperfine("results.json", **times)
    run("import", path, "--commit", f"c{commit:03}", "--commit-time", 1000 + commit, *options)
