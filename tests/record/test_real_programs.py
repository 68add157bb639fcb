"""Real programs do under `--heap` what they do alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SANITIZED, tables
from recording import record

NUMPY = "import numpy; a = numpy.arange(9e4).reshape(300, 300); print((a @ a).sum()); exit(3)"
MODULE = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).exercise())"
GIT = """export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'
         rm -rf r; git init -q r; cd r
         seq 9999 > f; git add f; git -c user.name=a -c user.email=a@b.c commit -qm m
         git repack -q; git log --stat; git grep -c 7; git show absent"""
SQLITE = """WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 5000)
            SELECT length(group_concat(x)) FROM c; SELECT absent"""
NODE = """const {Worker} = require('worker_threads');
          new Worker('console.log(Buffer.alloc(1e6).length)', {eval: true})
              .on('exit', () => process.exit(Array.from(Array(1e5).keys(), String).length % 7))"""
PROGRAMS = {
    "numpy": ["/usr/bin/python3", "-c", NUMPY],
    "module": [sys.executable, "-S", "-c", MODULE],
    "gcc": ["gcc", "-O2", "-S", "-o", "-", Path(__file__).parent / "programs" / "plugin.c"],
    "git": ["sh", "-c", GIT],
    "sqlite3": ["sqlite3", ":memory:", SQLITE],
    "node": ["node", "-e", NODE],
}


@pytest.mark.parametrize("others", [[], ["--cpu", "--syscalls"]], ids=["alone", "with_others"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_output_and_status_are_unchanged(build, name, others):
    command = PROGRAMS[name]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    if SANITIZED and (name == "node" or not others):
        pytest.skip("it is slow, and the library that it tests has no sanitizer")
    if name == "module":
        command = [*command, build("throws.cpp", "-shared", "-fPIC")]
    alone = subprocess.run(command, capture_output=True, text=True)
    if "No module named" in alone.stderr:
        pytest.skip("numpy is not installed")
    done = record("-q", "--heap", *others, *command, status=alone.returncode)
    assert (done.stdout, done.stderr) == (alone.stdout, alone.stderr) and alone.stdout
    assert (
        tables("heap", "sonde.data", "--strict", "--table=heap")["heap"][0]["allocated_count"] > 100
    )
