"""Which change a regression is laid to. Each has one planted cause among harmless edits."""

import subprocess
import sys
from pathlib import Path

from bench.project import SURE_RUNS, bench, commit, git, write
from harness import run, tables

SUITE = f"""
build: sh build.sh
env: {{PYTHONPATH: lib/site-packages}}
thresholds: {{peak_rss: off, user: off, system: off}}
benchmarks: [{{name: a, run: {sys.executable} -S app.py, runs: {SURE_RUNS}, budget: 100ms}}]
"""
SPIN = """
def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i
    return total
"""


def explain(base, new):
    commit({"sonde.yaml": SUITE, "build.sh": ""} | base)
    write(new)
    git("add", "-A")
    found = bench("--against=HEAD", "--no-save", status=3)
    return found["causes"][0], {hunk["file"] for hunk in found["hunks"] if hunk["rank"] == 1}


def installer(version, rounds):
    return f"""mkdir -p lib/site-packages && cd lib/site-packages
mkdir -p lexer lexer-{version}.dist-info
echo lexer/__init__.py,, >lexer-{version}.dist-info/RECORD
printf 'def tokenize():\\n    for _ in range({rounds}):\\n        pass\\n' >lexer/__init__.py
"""


def test_an_upgraded_dependency():
    app = {"app.py": "import lexer\nlexer.tokenize()\n", ".gitignore": "lib"}
    cause, files = explain(
        app | {"build.sh": installer("3.1", 10)}, {"build.sh": installer("3.2", 4_000_000)}
    )
    assert (cause["function"], cause["package"]) == ("tokenize", "lexer 3.1 → 3.2")
    assert files == {"lexer/__init__.py"}


def test_a_new_call_of_a_helper_that_changed_too():
    app = "from helper import spin\n\ndef load():\n    {}\n    return 1\n\nload()\nspin(9999)\n"
    cause, files = explain(
        {"app.py": app.format("pass"), "helper.py": SPIN, "CHANGES.rst": "load = 1\n"},
        {
            "app.py": app.format("spin(2_500_000)"),
            "helper.py": SPIN.replace("total = 0", "total = 1"),
            "CHANGES.rst": "load = 2\nspin = 2\n",
        },
    )
    assert cause["function"] == "load" and files == {"app.py"}


HELD_UP_ONCE = """
import os

def is_held_up():
    with open(f"/proc/{{os.getppid()}}/comm") as parent:
        if "launcher" in parent.read():  # A timed run, and no profile.
            return False
    with open("app.py") as app, open("{}", "a") as runs_of_base:
        return "pass" in app.read() and runs_of_base.write(".") and runs_of_base.tell() == 3
"""


def test_an_old_call_that_was_held_up_once_is_not_one_that_the_new_call_replaced(tmp_path):
    app = "from helper import spin\nfrom luck import is_held_up\n\n"
    app += "def load():\n    {}\n    return 1\n\nload()\nspin(900_000 if is_held_up() else 99)\n"
    luck = HELD_UP_ONCE.format(tmp_path / "runs")
    cause, _ = explain(
        {"app.py": app.format("pass"), "helper.py": SPIN, "luck.py": luck},
        {
            "app.py": app.format("spin(2_500_000)"),
            "helper.py": SPIN.replace("total = 0", "total = 1"),
        },
    )
    assert cause["function"] == "load"


def test_a_caller_that_switched_to_a_slower_function():
    helper = SPIN + "def quick():\n    spin(200_000)\n\ndef thorough():\n    spin(3_000_000)\n"
    app = "import helper\n\ndef load():\n    helper.{}()\n\nload()\n"
    cause, files = explain(
        {"app.py": app.format("quick"), "helper.py": helper},
        {"app.py": app.format("thorough"), "helper.py": helper.replace("total = 0", "total = 1")},
    )
    assert cause["function"] == "load" and files == {"app.py"}


def test_new_functions_are_one_cause():
    app = "def report():\n    return {}\n\nreport()\n"
    added = "\ndef sort_all():\n    return spin(2_000_000) + sum(i for i in range(999_999))\n\n"
    cause, _ = explain(
        {"app.py": app.format(1)}, {"app.py": SPIN + added + app.format("sort_all()")}
    )
    assert cause["function"] == "report" and cause["name"] in (
        "sort_all in report",
        "spin in report",
    )


def test_a_file_that_moved():
    commit({"old/work.py": SPIN, "app.py": "from old.work import *\nspin(300_000)\n"})
    commit({"sonde.yaml": SUITE, "build.sh": ""})
    git("mv", "old", "new")
    slower = SPIN.replace("range(rounds)", "range(10 * rounds)")
    write({"new/work.py": slower, "app.py": "from new.work import *\nspin(300_000)\n"})
    found = bench("--against=HEAD", "--no-save", status=3)
    assert found["causes"][0]["function"] == "spin" and found["causes"][0]["base"] > 0
    assert "-    for i in range(rounds):" in found["hunks"][0]["diff"]


def test_two_recordings_alone():
    app = "import time\n\ndef fetch():\n    time.sleep({})\n\nfetch()\n"
    for name, pause in ("base", 0.01), ("new", 1.5):
        changed = commit({"app.py": app.format(pause)})
        run("record", "-o", f"{name}.data", "--", sys.executable, "-S", "app.py")
    found = tables("diff", "base.data", "new.data")
    cause = found["causes"][0]
    assert (cause["domain"], cause["source"]) == ("wait", "app.py:4") and cause["new"] > 1.2e9
    assert found["commits"][0]["commit_id"] == changed
    assert "causes" not in tables("diff", "new.data", "base.data")


def test_a_small_cause_does_not_stand_for_code_without_names():
    source = "#include <time.h>\n#include <unistd.h>\nint main(void) { usleep(N * 120);"
    source += "while (clock() < N * 1000) for (volatile int i = 0; i < 999999; i++); }"
    for name, size in ("base", 50), ("new", 1000):
        command = ["cc", "-s", f"-DN={size}", "-xc", "-", "-o", "app"]
        subprocess.run(command, input=source, text=True, check=True)
        run("record", "-o", f"{name}.data", "--", "./app")
    assert "in code that has no names" in " ".join(
        run("diff", "base.data", "new.data").stdout.split()
    )


def test_two_recordings_of_a_package_that_was_upgraded_in_place():
    commit({"app.py": "import lexer\nlexer.tokenize()\n", ".gitignore": "lib\n*.data"})
    for version, rounds in ("3.1", 10), ("3.2", 30_000_000):
        commit({"requirements.txt": f"lexer=={version}\n"})
        subprocess.run("rm -rf lib; " + installer(version, rounds), shell=True, check=True)
        command = ["env", "PYTHONPATH=lib/site-packages", sys.executable, "-S", "app.py"]
        run("record", "-o", f"{version}.data", "--", *command)
    cause = tables("diff", "3.1.data", "3.2.data")["causes"][0]
    assert (cause["function"], cause["package"]) == ("tokenize", "the changed package lexer")


def test_a_compiled_package_that_was_too_quick_for_any_sample_of_the_base():
    scan = "void scan(void)\n{\n    while (clock() < %d)\n"
    scan += "        for (volatile int i = 0; i < 99999; i++);\n}\n"
    main = "void scan(void);\nint main(void)\n{\n    usleep(50000);\n    scan();\n}\n"
    commit({"app.c": main, ".gitignore": "*.data\napp-*\n.cargo"})
    for version, microseconds in ("3.1.0", 0), ("3.2.0", 1_000_000):
        source = Path.cwd() / f".cargo/registry/src/index/lexer-{version}/src/scan.c"
        write({source: scan % microseconds})
        headers = ["-include", "time.h", "-include", "unistd.h"]
        subprocess.run(["cc", "-g", *headers, "app.c", source, "-o", f"app-{version}"], check=True)
        run("record", "-o", f"{version}.data", "--", f"./app-{version}")
    cause = tables("diff", "3.1.0.data", "3.2.0.data")["causes"][0]
    assert (cause["function"], cause["package"]) == ("scan", "lexer 3.1.0 → 3.2.0")


def test_a_leak_is_laid_to_the_change_that_keeps_the_blocks():
    app = "from store import visit\n\ndef make():\n    return b'x' * size\n\nsize = 1 << 20\n"
    app += "for _ in range(60):\n    visit(make())\n"
    store = "seen = []\n\ndef visit(page):\n    for _ in range(50_000):\n        pass\n"
    commit({"sonde.yaml": SUITE, "build.sh": "", "app.py": app, "store.py": store})
    write({"store.py": store + "    seen.append(page)\n"})
    found = bench("--against=HEAD", "--threshold=off", "--threshold=peak_rss=50", status=3)
    [cause] = found["causes"]
    assert (cause["function"], cause["source"]) == ("visit", "store.py:6")
    assert "allocated in `make` (app.py:4)" in cause["detail"]
    assert [hunk["file"] for hunk in found["hunks"]] == ["store.py"]


KEEPER = """import concurrent.futures, operator

def open_store():
    seen = [{}]
    for _ in range(999_999):
        pass
    def visit(page):
        for _ in range(50_000):
            pass
        {}
    return visit

visit, pool = open_store(), concurrent.futures.ThreadPoolExecutor(1)
for _ in range(60):
    visit(pool.submit(operator.mul, b"x", 1 << 20).result())
"""


def test_memory_that_a_runtime_allocates_is_laid_to_the_nested_function_that_keeps_it():
    commit({"sonde.yaml": SUITE, "build.sh": "", "app.py": KEEPER.format("", "")})
    write({"app.py": KEEPER.format("None", "seen.append(page)")})
    words = "--against=HEAD", "--runs=4", "--threshold=off", "--threshold=peak_rss=50"
    cause = bench(*words, status=3)["causes"][0]
    assert cause["function"].endswith("visit") and cause["source"] == "app.py:10"


def test_a_line_that_moved_into_a_loop_is_a_change_and_new_quotes_are_not():
    app = "from helper import spin\n\ndef load():\n    name = {}\n" + "    pass\n" * 9
    app += "    for _ in range(30):\n        pass\n{}    spin(100_000)\n\nload()\n"
    commit({"sonde.yaml": SUITE, "build.sh": "", "helper.py": SPIN})
    commit({"app.py": app.format("'a'", "")})
    write({"app.py": app.format('"a"', "    ")})
    found = bench("--against=HEAD", "--no-save", status=3)
    assert found["causes"][0]["function"] == "load"
    [hunk] = found["hunks"]
    assert "+        spin(100_000)" in hunk["diff"] and "name" not in hunk["diff"]
