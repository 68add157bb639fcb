"""sonde's shares of the ten top functions beside those of each runtime's own profiler.

Both watch the same run of a real program. The peers know nothing of the kernel or of native code,
so sonde's samples count for their innermost function in the language.
"""

import json
import re
import shutil
import subprocess
import sysconfig
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import SONDE, WORK, Command, at_most, python_peer

FOLDER = WORK / "language_peers"


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=FOLDER, text=True)


def table(name: str, *words: str) -> list[dict[str, Any]]:
    text = output(SONDE, *words, "sonde.data", "-q", "--format=json", "--limit=0")
    return list(json.loads(text)["tables"][name])


def record(
    command: Command, endings: str, counts: Callable[[list[str]], bool] = lambda _: True
) -> Counter[str]:
    words: Command = [SONDE, "record", "-q", "--cpu", "--", *command]
    subprocess.run(words, cwd=FOLDER, capture_output=True)
    known = {
        row["function"] for row in table("top", "top") if re.search(endings, row["file"] or "")
    }
    times: Counter[str] = Counter()
    # py-spy is a process of its own, whose `main` would count for the program's.
    sql = "SELECT stack, sum(value) AS ns FROM samples WHERE thread IS NOT 'py-spy' GROUP BY 1"
    for row in table("query", "sql", sql):
        stack = (row["stack"] or "").split(";")
        if (names := [name for name in stack if name in known]) and counts(stack):
            times[names[-1]] += row["ns"]
    return times


def go() -> tuple[Counter[str], Counter[str]]:
    """A stripped gofmt checks Go's own sources."""
    output("go", "build", "-ldflags=-s -w", "-o", "gofmt", "cmd/gofmt")
    sources = Path(output("go", "env", "GOROOT").strip(), "src")
    ours = record(["./gofmt", "-cpuprofile=peer.pprof", "-l", sources], r"GOROOT")
    # On a busy machine pprof's signal comes with the scheduler's, and finds it in asyncPreempt.
    options = ["-top", "-unit=ms", "-nodefraction=0", r"-hide=runtime\.asyncPreempt"]
    top = output("go", "tool", "pprof", *options, "peer.pprof")
    rows = re.findall(r"^ *(\d+)ms .*% +(\S+)", top, re.MULTILINE)
    return ours, Counter({name: int(ms) for ms, name in rows})


def node() -> tuple[Counter[str], Counter[str]]:
    """TypeScript's compiler checks its own source."""
    output("npm", "install", "--silent", "--no-save", "--prefix", ".", "typescript@5.6.3")
    shutil.copy(FOLDER / "node_modules/typescript/lib/tsc.js", FOLDER / "input.js")
    command = ["node", "--cpu-prof", "--cpu-prof-name=peer.json"]
    command += ["node_modules/typescript/lib/tsc.js", "--allowJs", "--outDir", "out", "input.js"]
    apart = {"v8::internal::Heap::CollectGarbage", "exit"}  # The peer writes its file in `exit`.
    ours = record(command, r"\.js$|^node:", apart.isdisjoint)
    profile = json.loads((FOLDER / "peer.json").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    callers = {child: node["id"] for node in profile["nodes"] for child in node.get("children", [])}
    theirs: Counter[str] = Counter()
    for sample in profile["samples"]:
        while not frames[sample]["url"] and sample in callers:
            sample = callers[sample]
        if (frame := frames[sample])["url"]:
            theirs[frame["functionName"] or f"(anonymous:{frame['lineNumber'] + 1})"] += 1
    return ours, theirs


def java() -> tuple[Counter[str], Counter[str]]:
    """javac compiles itself, which needs a JDK with its src.zip."""
    home = Path(shutil.which("javac") or "").resolve().parent.parent
    with zipfile.ZipFile(home / "lib" / "src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("jdk.compiler/")]
        archive.extractall(FOLDER, names)
    command = ["javac", "-J-XX:StartFlightRecording=filename=peer.jfr,settings=profile"]
    command += ["-proc:none", "--patch-module", "jdk.compiler=jdk.compiler", "-d", "classes"]
    command += [name for name in names if name.endswith(".java") and "module-info" not in name]
    ours = record(command, r"\.java$")
    events = output(home / "bin/jfr", "print", "--events", "jdk.ExecutionSample", "peer.jfr")
    return ours, Counter(re.findall(r"stackTrace = \[\s*([^(\s]+)\(", events))


def python() -> tuple[Counter[str], Counter[str]]:
    """pyflakes checks part of the standard library. py-spy knows no classes.

    py-spy pauses the program. With --nonblocking it would lose the samples of short functions,
    whose frames change while it reads them.
    """
    tools = python_peer("py-spy", "py-spy==0.4.1", "pyflakes==3.2.0") or FOLDER
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    command: Command = [tools / "py-spy", "record", "--rate=500", "--function"]
    command = [*command, "--format=raw", "-o", "peer.txt", "--", tools / "pyflakes", *sources]
    ours: Counter[str] = Counter()
    for name, ns in record(command, r"\.py$|^<frozen").items():
        ours[name.rpartition(".")[2]] += ns
    theirs: Counter[str] = Counter()
    for name, count in re.findall(r"(\S+) \([^;]*\) (\d+)\n", (FOLDER / "peer.txt").read_text()):
        theirs[name.rpartition(";")[2]] += int(count)
    return ours, theirs


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for peer, compare in (
        ("pprof", go),
        ("py-spy", python),
        ("node --cpu-prof", node),
        ("JFR", java),
    ):
        try:
            ours, theirs = compare()
        except FileNotFoundError as missing:
            print(f"{peer} is left out: there is no {missing.filename}")
            continue
        shares = {
            name: (100 * ours[name] / ours.total(), 100 * theirs[name] / theirs.total())
            for name, _ in theirs.most_common(10) + ours.most_common(10)
        }
        for name, (our_pct, their_pct) in shares.items():
            print(f"  {our_pct:5.1f}% {their_pct:5.1f}%  {name}")
        largest = max(abs(our_pct - their_pct) for our_pct, their_pct in shares.values())
        at_most(f"largest difference from {peer}, in points", largest, 5)
