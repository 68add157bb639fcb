"""Frames in each language. The programs mark the lines where they spend their time."""

import collections
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import SANITIZED, document, keyed, sql, tables
from recording import record, under, weights

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the readers are x86-64's")

CPU = "metric = 'cpu-clock'"
JAVA_SOURCES = ["com/acme/Shop.java", "com/acme/Buffers.java"]

Shop = collections.namedtuple("Shop", "command source prefix")


def need_node():
    """Gives its version."""
    found = re.match(r"v(\d+)", subprocess.getoutput("node --version"))
    if not found or int(found[1]) < 18:
        pytest.skip("it takes Node 18")
    return int(found[1])


@pytest.fixture
def shop(request, make, user):
    """One program in three languages. Its arguments are the ms to compute and to wait."""
    if request.param == "node":
        options = ["--no-maglev"] if need_node() == 24 else []  # It hides what it has inlined.
        return Shop(["node", *options, "shop.js"], "shop.js", "")
    if request.param == "java":
        make("javac", "-d", "classes", *JAVA_SOURCES)
        return Shop(["java", "-cp", "classes", "com.acme.Shop"], JAVA_SOURCES[0], "com.acme.Shop.")
    flags = ["-trimpath", "-buildmode=pie"] if request.param == "go-pie" else []
    make("go", "build", *flags, "-ldflags=-s -w", "-o", request.param, "./shop")
    return Shop([f"./{request.param}"], "shop/main.go", "main.")


def each(*languages):
    return pytest.mark.parametrize("shop", languages, indirect=True)


def marked_line(source, mark):
    lines = Path(source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"MARK {mark}"))


def holding(stacks, *functions):
    return sum(value for stack, value in stacks if set(functions) <= set(stack))


def usual_place(function):
    """The file and line at which most of the function's CPU time was sampled."""
    rows = tables("top", "sonde.data", "--by=line", "--sort=total", "--limit=0")["top"]
    row = next(row for row in rows if row["function"] == function)
    return row["file"], row["line"]


def own_functions():
    rows = tables("top", "sonde.data", "--limit=0")["top"]
    return {row["function"] for row in rows if row["own"]}


def losses():
    return {row["loss_id"] for row in sql("SELECT loss_id FROM losses", "sonde.data")}


def check_hot_path(shop):
    score, rank = shop.prefix + "score", shop.prefix + "rankOffers"
    stacks = weights(CPU)
    assert holding(stacks, shop.prefix + "main", rank, score) > 0.1e9
    assert holding(stacks, shop.prefix + "main", rank, score) > 0.5 * holding(stacks, rank)
    for function, mark in (score, "score"), (rank, "rank"), (shop.prefix + "main", "main"):
        file, line = usual_place(function)
        assert file.endswith(shop.source)
        assert line == marked_line(shop.source, mark)


@each("node", "java", "go", "go-pie")
def test_names_lines_and_own_code(shop, user):
    before = set(os.listdir())
    done = record("--", *shop.command, 400, status=7, **user)
    assert done.stdout == "waiting\n"
    assert all(line.startswith("sonde: ") for line in done.stderr.splitlines() if "JAVA" in line)
    assert set(os.listdir()) - before == {"sonde.data"}
    check_hot_path(shop)
    own = own_functions()
    assert {shop.prefix + "score", shop.prefix + "rankOffers"} <= own
    library = r"runtime\.|syscall\.|java\.|sun\.|Module\.|cpuUsage|v8::|node::|Builtins_|\[(?!go)"
    assert not [name for name in own if re.match(library, name)]
    assert "jit_map_missing" not in losses()


@each("go")
def test_go_needs_no_build_information(shop, user):
    Path("bare").write_bytes(Path("go").read_bytes().replace(b".go.buildinfo", b".unknown.name"))
    Path("bare").chmod(0o755)
    record("--", "./bare", 300, status=7, **user)
    check_hot_path(shop)


@each("node", "java", "go")
def test_the_first_sentence(shop, user):
    """The program computes for 0.5 s of CPU time, and then waits for as long."""
    record("--", *shop.command, 500, 500, status=7, **user)
    summary = document("summary", "sonde.data")
    waiter = "main.wait" if shop.prefix == "main." else shop.prefix + "fetchPrices"
    assert re.search(f"waiting for a timer(, mostly)? in `{waiter}`", summary["lead"])
    assert re.search(f"(computing|a core)(, mostly)? in `{shop.prefix}score`", summary["lead"])
    own = keyed(summary["tables"]["own"], "function")
    assert own[waiter]["wall_ns"] == pytest.approx(0.5e9, rel=0.3)
    assert "jit_map_missing" not in losses()


@each("node", "go")
def test_nothing_waits_for_a_heartbeat(shop, user):
    record("--", *shop.command, 0, 600, "network", "heartbeat", status=7, **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, shop.prefix + "fetchPrices", "[waiting for a socket]") > 0.4e9
    assert not holding(stacks, shop.prefix + "heartbeat", "[waiting for a timer]")


@pytest.mark.skipif(SANITIZED, reason="searching the heap is too slow to see three beats in time")
@each("node")
def test_nothing_waits_for_a_heartbeat_that_keeps_node_running(shop, user):
    record("--", *shop.command, 0, 1000, "timer", "keepAlive", status=7, **user)
    assert holding(weights("metric = 'wall-clock'"), "fetchPrices") > 0.7e9


@each("node")
def test_a_long_wait_keeps_its_function_while_node_does_other_work(shop, user):
    record("--", *shop.command, 0, 1700, "timer", "sweepCache", status=7, **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, "fetchPrices") > 0.7 * holding(stacks, "[waiting for a timer]") > 0


@pytest.mark.skipif(SANITIZED, reason="searching the heap is too slow for many looks")
def test_a_function_that_starts_to_wait_beside_another_gets_its_turn(make, user):
    need_node()
    record("--", "node", "overlap.js", **user)
    stacks = weights("metric = 'wall-clock'")
    assert min(holding(stacks, "early"), holding(stacks, "late")) > 0.2e9


def test_a_ticker_does_not_hide_what_a_child_of_go_waits_for(make, user):
    make("go", "build", "-ldflags=-s -w", "-o", "ticking", "./ticker")
    record("--", "./ticking", **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, "main.main", "[process sleep]", "[waiting for a timer]") > 0.4e9


def test_a_go_worker_that_sleeps_in_a_loop_is_no_heartbeat(make, user):
    make("go", "build", "-ldflags=-s -w", "-o", "pooled", "./pool")
    record("--", "./pooled", **user)
    assert holding(weights("metric = 'wall-clock'"), "main.download") > 0.4e9


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core loses nothing to a queue")
def test_goroutines_that_take_turns_at_a_mutex(make, user):
    """One of the four runs at a time, and each further core could have run another."""
    make("go", "build", "-ldflags=-s -w", "-o", "queued", "./queue")
    record("--", "./queued", "shared", **user)
    summary = tables("summary", "sonde.data")
    parts = keyed(summary["wall"], "part")
    cores = min(len(os.sched_getaffinity(0)), 4)
    assert parts["lock"]["wall_pct"] == pytest.approx(100 - 100 / cores, abs=25)
    assert parts["lock"]["function"] == "main.update"
    assert parts["lock"]["line"] == marked_line("queue/main.go", "lock")
    assert (
        "held in `main.crunch`" in keyed(summary["findings"], "rule")["lock_contention"]["evidence"]
    )


@pytest.mark.parametrize("mode", ["apart", "forgotten"])
def test_mutexes_that_hold_no_goroutine_of_interest_up(mode, make, user):
    make("go", "build", "-ldflags=-s -w", "-o", "queued", "./queue")
    record("--", "./queued", mode, **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, "main.crunch") > 0.1e9
    assert not holding(stacks, "main.update", "[waiting for a lock]")


@each("node")
@pytest.mark.parametrize("timer", ["heartbeat", "watchdog"])
def test_the_work_of_nodes_pool_belongs_to_the_function_that_awaits_it(shop, timer, user):
    """Either timer gives the event loop a timeout, as V8 itself may."""
    record("--", *shop.command, 0, 600, "pool", timer, status=7, **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, "fetchPrices", "[thread]") > 0.5 * holding(stacks, "[thread]") > 0


@pytest.mark.skipif(not shutil.which("javap"), reason="it takes a JDK")
def test_a_program_that_is_not_yours_does_not_wait_for_its_compiler(user):
    """The JVM compiles in the background, and the JDK's own tool runs meanwhile."""
    record("--", "javap", "java.lang.Object", **user)
    stacks = weights("metric = 'wall-clock'")
    assert holding(stacks, "[JVM compiler]") < 0.15 * holding(stacks)


@each("node", "java")
def test_by_timers_and_in_a_child(shop, user):
    script = " ".join(shop.command) + " 400; exit $?"
    record("--cpu-method=timer", "--", "sh", "-c", script, status=7, **user)
    check_hot_path(shop)


@pytest.mark.parametrize(
    ("shop", "option"),
    [
        ("node", "--jitless"),
        ("node", "--max-lazy --no-opt --always-sparkplug"),
        ("java", "-Xint"),
        ("java", "-XX:TieredStopAtLevel=1"),
    ],
    indirect=["shop"],
)
def test_each_tier(shop, option, user):
    record("--", shop.command[0], *option.split(), *shop.command[1:], 300, status=7, **user)
    check_hot_path(shop)


@each("node", "java", "go")
def test_system_calls(shop, user):
    words = ["--syscalls=write", "--syscall-method=ptrace", "--syscall-stacks"]
    record(*words, "--", *shop.command, 0, status=7, **user)
    assert holding(weights("metric = 'syscalls'"), shop.prefix + "fetchPrices", "write")


@each("java")
def test_a_wait_and_the_threads_of_the_jvm(shop, user):
    record("--cpu", "--wait-method=ptrace", "--", *shop.command, 300, 300, status=7, **user)
    assert holding(weights("metric = 'wait'"), "com.acme.Shop.fetchPrices") > 0.25e9
    threads = sql(f"SELECT thread, stack FROM samples WHERE {CPU}", "sonde.data")
    compiling = [row["stack"] for row in threads if "Compiler" in (row["thread"] or "")]
    assert all(stack.startswith("[JVM compiler];") for stack in compiling if ";" in stack)
    assert compiling


@each("node", "java", "go")
def test_attaching(shop):
    with subprocess.Popen([*shop.command, "60000"]) as program:
        try:
            for _ in range(50):  # Until it has started up.
                record("-p", program.pid, "--duration=400ms")
                if holding(weights(CPU), shop.prefix + "rankOffers", shop.prefix + "main"):
                    break
        finally:
            program.kill()
    assert holding(weights(CPU), shop.prefix + "rankOffers", shop.prefix + "main")
    assert ("jvm_attached" in losses()) == (shop.command[0] == "java")


def test_a_jar_without_sources(make, user, project):
    """Its own classes and a dependency's are in one jar."""
    Path("org/other").mkdir(parents=True, exist_ok=True)
    source = Path(JAVA_SOURCES[0]).read_text()
    Path("org/other/Shop.java").write_text(source.replace("com.acme", "org.other"))
    Path("com/acme/App.java").write_text(
        "package com.acme; public class App { public static void main(String[] words)"
        " throws Exception { org.other.Shop.main(words); } }"
    )
    make("javac", "-d", "fat", "com/acme/App.java", "org/other/Shop.java")
    make("jar", "cfe", "app.jar", "com.acme.App", "-C", "fat", ".")
    Path("elsewhere").mkdir(exist_ok=True)
    os.chmod("elsewhere", 0o777)
    os.chdir("elsewhere")
    record("--", "java", "-jar", project / "app.jar", 200, status=7, **user)
    assert usual_place("com.acme.App.main") == ("com/acme/App.java", 1)
    assert usual_place("org.other.Shop.score")[0] == "org/other/Shop.java"
    assert own_functions() == {"com.acme.App.main"}


@pytest.mark.skipif(SANITIZED, reason="it needs the plain build")
@pytest.mark.parametrize("language", ["node", "java"])
def test_allocations(language, make, user):
    if language == "node":
        need_node()
        command, prefix, small = ["node", "buffers.js"], "", 10 << 20
    else:
        make("javac", "-d", "classes", *JAVA_SOURCES)
        command, prefix = ["java", "-cp", "classes", "com.acme.Buffers"], "com.acme.Buffers."
        small = 10000 * 1000
    record("--heap", "--", *command, **user)
    rows = tables("heap", "sonde.data", "--limit=0")["allocated"]
    held = collections.Counter()
    for row in rows:
        held[row["own_function"]] += row["bytes"]
    assert held[prefix + "small"] == pytest.approx(small, rel=0.05)
    assert held[prefix + "large"] == pytest.approx(3 * small, rel=0.05)


def test_code_that_is_replaced(user):
    need_node()
    record("--", "node", "--expose-gc", "--stress-compaction", "replaced.js", **user)
    time = collections.Counter()
    for stack, weight in weights(CPU):
        rounds = {
            match[1]
            for name in stack
            if (match := re.fullmatch(r"(?:work|caller|outer)(\d+)", name))
        }
        if any(name.startswith("work") for name in stack):
            time[rounds.pop() if len(rounds) == 1 else "mixed"] += weight
    # Code is read after its sample. If sonde is kept off the CPU for long, it may be gone by then.
    assert time.pop("mixed", 0) < 0.05 * time.total()
    assert len(time) >= 5


@pytest.mark.parametrize("options", [["--sourcemap"], ["--sourcemap=inline", "--minify"]])
def test_typescript(options, make, user):
    need_node()
    made = f"out/typed{len(options)}.js"
    make("esbuild", "typed.ts", "--bundle", "--platform=node", *options, f"--outfile={made}")
    record("--", "node", made, **user)
    assert usual_place("rankOffers") == (
        os.path.abspath("typed.ts"),
        marked_line("typed.ts", "rank"),
    )


@pytest.mark.parametrize("target", ["es2016", "es2022"])
def test_typescripts_async_functions_for_any_target(target, make, user):
    """Before ES2017 they are compiled to anonymous generators."""
    need_node()
    made = f"out/{target}.js"
    make("esbuild", "awaiting.ts", "--sourcemap", f"--target={target}", f"--outfile={made}")
    record("--", "node", made, **user)
    own = keyed(tables("summary", "sonde.data")["own"], "function")
    stacks = weights("metric = 'wall-clock'")
    for function in "restock", "fetchPrices":
        waited_ns = holding(stacks, "main", function, "[waiting for a timer]")
        assert waited_ns == pytest.approx(0.4e9, rel=0.3)
        assert own[function]["line"] == marked_line("awaiting.ts", function)
    assert not holding(stacks, "numbers", "[waiting for a timer]")


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"sources":[null,1],"mappings":"A,,;!g///AAAA"}']
)
def test_a_bad_source_map_leaves_the_javascript(content, user):
    need_node()
    Path("mapped.js").write_text(Path("shop.js").read_text() + "//# sourceMappingURL=bad.map\n")
    Path("bad.map").write_text(content)
    record("--", "node", "mapped.js", 100, status=7, **user)
    assert usual_place("rankOffers")[0] == os.path.abspath("mapped.js")


def test_node_agrees_with_its_own_profiler(user):
    need_node()
    record(
        "--", "node", "--cpu-prof", "--cpu-prof-name=peer.json", "shop.js", 400, status=7, **user
    )
    nodes = json.loads(Path("peer.json").read_text())["nodes"]
    frames = [node["callFrame"] for node in nodes if node["callFrame"]["url"].endswith("shop.js")]
    theirs = {frame["functionName"] for frame in frames}
    assert {"main", "rankOffers", "score"} <= theirs & own_functions()


def test_go_agrees_with_its_debug_information(make, user):
    """addr2line reads DWARF, which sonde does not read for Go."""
    make("go", "build", "-ldflags=-compressdwarf=false", "-o", "whole", "./shop")
    record("--", "./whole", 200, status=7, **user)
    symbols = subprocess.check_output(["go", "tool", "nm", "-size", "whole"], text=True)
    start, size = re.search(r"(\w+) +(\d+) T main\.rankOffers\n", symbols).groups()
    addresses = "\n".join(f"{int(start, 16) + at:x}" for at in range(int(size)))
    tool = shutil.which("llvm-addr2line") or "addr2line"
    places = subprocess.check_output([tool, "-ie", "whole"], input=addresses, text=True)
    for function in "main.score", "main.rankOffers":
        assert "{}:{}".format(*usual_place(function)) in places.split()


def test_cgo_without_frame_pointers(make, user):
    make("go", "build", "-ldflags=-w", "-o", "mixed", "./cgo")
    record("--", "./mixed", **user)
    stacks = weights(CPU)
    assert holding(stacks, "main.main", "main.rankOffers", "crunch") > 0.5 * under(stacks, "crunch")
    assert usual_place("main.rankOffers")[1] == marked_line("cgo/main.go", "rank")


def test_rust_without_debug_information(make, user):
    make("rustc", "-O", "-Cstrip=debuginfo", "shop.rs", "-o", "rusty")
    record("--", "./rusty", **user)
    assert any(name.startswith("core::slice::sort") for stack, _ in weights(CPU) for name in stack)
    assert own_functions() - {"main"} == {"shop::main", "shop::rank_offers"}


def test_what_rusts_library_depends_on_is_not_yours(make, user):
    make("rustc", "-g", "words.rs", "-o", "words")
    record("--", "./words", **user)
    assert any(name.startswith("hashbrown::") for stack, _ in weights(CPU) for name in stack)
    assert own_functions() - {"main"} == {"words::main", "words::count"}
    findings = tables("summary", "sonde.data")["findings"]
    assert "unoptimised_build" in keyed(findings, "rule")


def test_a_program_from_cargos_registry_is_yours(make, user, project):
    registry = "/home/user/.cargo/registry/src/index/word-count-1.0.0"
    options = ["-g", "--crate-name=word_count", f"--remap-path-prefix={project}={registry}"]
    make("rustc", *options, str(project / "words.rs"), "-o", "word-count")
    record("--", "./word-count", **user)
    assert usual_place("word_count::count")[0] == f"{registry}/words.rs"
    assert own_functions() - {"main"} == {"word_count::main", "word_count::count"}


def test_a_fortran_module_procedure():
    Path("solver.txt").write_text("solver 7 1.0: 3 cycles:\n\t10 __solver_MOD_step (/solver)\n\n")
    [step] = tables("top", "solver.txt")["top"]
    assert step["function"] == "solver::step"
