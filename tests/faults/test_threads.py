"""Every path that uses threads gives what one thread does. `make stress` runs this under TSan."""

import gzip
import subprocess
from pathlib import Path

import pytest
import samples
from harness import ROOT, run, sql
from samples import SAMPLES


def same_on_any_threads(*words):
    alone = run(*words, "-j1")
    shared = run(*words, "-j4")
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize(
    "name", ["dftracer", "jaeger", "otlp-protobuf", "chrome", "rocprof", "perf-script"]
)
def test_one_large_file(name):
    path = samples.write(name, gzip.compress(SAMPLES[name](12_000), 1))
    same_on_any_threads("summary", path, "--format", "json")


def test_every_format_at_once():
    Path("all").mkdir()
    for name, make in SAMPLES.items():
        samples.write(name, make(400), "all")
    same_on_any_threads("summary", "all", "--format", "json", "--granularity", "100h")


def test_layers_and_coverage():
    traces = ROOT / "examples/training/traces"
    same_on_any_threads("io", traces / "base", traces / "selective", "--run-busy", "--since", "1ms")


def test_the_recorders_threads():
    Path("app.c").write_text("""
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 200000; i++) { free(malloc(9)); if (i % 1000 == 0) getsid(0); }
        }""")
    subprocess.run(["cc", "-O0", "-fno-builtin", "app.c", "-o", "app"], check=True)
    run("record", "-q", "--cpu", "--heap", "--syscalls", "./app")
    query = """SELECT (SELECT sum(count) FROM operations WHERE name = 'getsid') AS calls,
        (SELECT sum(count) FROM samples WHERE metric = 'temporary') AS blocks"""
    assert sql(query, "sonde.data") == [{"calls": 200, "blocks": 200_000}]
