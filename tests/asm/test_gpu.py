"""GPU samples and disassembly, on workloads of our own."""

import json
import shutil
from pathlib import Path

import pytest
from harness import document, keyed, run, sql, tables
from workloads import BASE, ENUM, LINES, START, disassembly, put, results, sample, write

SAMPLES = [
    *[sample(0x10C, "WAITCNT", at=5_000_000)] * 4,
    sample(0x10C, mask=2**63 + 1, waves=28),
    sample(0x110, "NEW_REASON"),
    sample(0x300),
    sample(0x300, dispatch=2),
    sample(2**63 + 5, code=0),
    sample(0x100, dispatch=0),
]


@pytest.fixture
def workload():
    return write("w", SAMPLES)


def instructions(*words):
    return keyed(sql("SELECT * FROM instructions", *words), "code_offset")


def warnings(*words):
    return "\n".join(document(*words)["warnings"])


@pytest.mark.parametrize("form", ["folder", "import", "archive", "sorted and indented"])
def test_every_instruction_is_kept_with_its_samples(workload, form):
    if form == "import":
        run("import", workload)
        workload = "sonde.db"
    elif form == "archive":
        workload = shutil.make_archive("w", "gztar", workload)
    elif form != "folder":
        write("w", SAMPLES, sort_keys=True, indent=2)
    rows = instructions(workload)
    assert {at: (row["text"], row["source"] or "") for at, row in rows.items()} == {
        at: (text, comment) for at, text, comment in LINES
    }
    wait, unsampled, helper = rows[0x10C], rows[0x200], rows[0x300]
    assert (wait["count"], wait["issued"], wait["stalled"]) == (5, 1, 4)
    assert wait["active_lanes_pct"] == pytest.approx(100 * (4 * 64 + 2) / (5 * 64))
    assert wait["occupancy_pct"] == pytest.approx(100 * (4 * 8 + 28) / (5 * 40))
    assert (unsampled["count"], unsampled["issued"], unsampled["kernel"]) == (0, None, "idle()")
    assert (helper["symbol"], helper["kernel"]) == ("_Z6helperv", None)
    query = "SELECT code_offset, name, count FROM instruction_counts WHERE dimension = '{}'"
    stalls, kernels = (
        {tuple(row.values()) for row in sql(query.format(name), workload)}
        for name in ("stall", "kernel")
    )
    assert stalls == {(0x10C, "WAITCNT", 4), (0x110, "NEW_REASON", 1)}
    assert {(0x300, "scale(float*)", 1), (0x300, "other()", 1), (0x100, None, 1)} <= kernels


def test_overview(workload):
    result = tables("asm", workload)
    [totals] = result["totals"]
    assert (totals["count"], totals["in_unknown_code"], totals["without_kernel"]) == (10, 1, 1)
    kernels = [(row["kernel"], row["share_pct"]) for row in result["kernels"]]
    assert kernels == [("scale(float*)", 80), (None, 10), ("other()", 10)]
    assert [row["code_offset"] for row in result["instructions"]] == [0x10C, 0x300, 0x100, 0x110]
    assert "stochastic every 65536 cycles" in run("asm", workload).stdout


def test_host_trap_leaves_null_what_it_cannot_know():
    row = instructions(write("w", [sample(0x100, exact=False, mask=0xFFFF)]))[0x100]
    assert (row["count"], row["active_lanes_pct"]) == (1, 25)
    assert (row["issued"], row["stalled"], row["occupancy_pct"]) == (None, None, None)


def test_dispatches_are_calls_with_exact_times(workload):
    calls = {row["name"]: row["time_ns"] for row in tables("calls", workload)["calls"]}
    assert calls == {"scale(float*)": 1001, "other()": 2002}
    assert tables("summary", workload)["summary"][0]["first_event_ns"] == str(START)


def test_each_process_has_its_own_load_base(workload):
    write("w", [sample(0x104)], pid=8, base=BASE + 0x100)
    Path("w/deep").mkdir()
    Path("w/8_code_obj_info.json").rename("w/deep/8_code_obj_info.json")
    rows = sql("SELECT pid, code_offset, text FROM instructions", workload)
    assert [tuple(row.values()) for row in rows] == [
        (pid, at, text) for pid in (7, 8) for at, text, _ in LINES
    ]
    assert tables("asm", workload, "--process", 8)["totals"][0]["count"] == 1


def test_what_cannot_be_placed_is_skipped(workload):
    put("w/9_code_obj_info.json", disassembly())
    assert {row["pid"] for row in sql("SELECT pid FROM instructions", workload)} == {7}
    assert "w/9_code_obj_info.json: a disassembly was skipped" in warnings("asm", workload)
    for base, cause in (None, "no load_base"), (BASE + 2**30, "outside their code object"):
        put("w/7_ps_file_results.json", results(SAMPLES, base=base))
        assert instructions(workload).keys() == {0x100, 0x10C, 0x110, 0x300}
        assert cause in warnings("asm", workload)


def test_a_window(workload):
    assert tables("asm", workload, "--since", "3ms")["totals"][0]["count"] == 4
    assert tables("asm", workload, "--until", "3ms")["totals"][0]["count"] == 6
    run("import", workload)
    assert "whole run" in warnings("asm", "sonde.db", "--since", "3ms")


def test_listing(workload):
    listing = tables("asm", workload, "--symbol", "scale")["listing"]
    assert [row["code_offset"] for row in listing] == list(range(0x100, 0x120, 4))
    assert listing[6]["target_offset"] == 0x104
    text = run("asm", workload, "--symbol", "_Z5scalePf").stdout
    assert "↑ 0x104" in text
    assert "0x104:" in text
    [hottest] = [line for line in text.splitlines() if "#####" in line]
    assert "vmcnt(1)  [WAITCNT 4]  waits for 0x104, 0x114" in hottest
    assert len(tables("asm", workload, "--symbol", "idle")["listing"]) == 1
    assert "no kernel or sampled" in run("asm", workload, "--symbol", "x", status=1).stderr


def test_waits_follow_counts_and_loops(workload):
    waits = {row["code_offset"]: row["waits_for"] for row in tables("asm", workload)["waits"]}
    assert waits == {
        0x10C: "0x104 global_load_dword, 0x114 global_store_dword",  # Not the newest load.
        0x110: "0x100 s_load_dword, 0x108 global_load_dword",  # Only that one is left.
    }


def test_sources_come_from_the_snapshot_or_a_map(workload):
    put("w/src/app/my k.cpp", "one\n  two\nthree\x1b[0m\nfour 4\n")
    put("w/log.txt", "started 1\n")
    put("w/src/real/m.h", "a\nfrom the header\n")
    put("w/src/7_source_map.json", {"source_paths": {"/hip/math.h": "/real/m.h"}})
    done = run("asm", workload, "--symbol", "scale")
    assert "; my k.cpp:2  two\n" in done.stdout
    assert "\x1b" not in done.stdout
    assert "format" not in done.stderr
    assert len(sql("SELECT DISTINCT metric FROM samples", workload)) == 1
    put("new/my k.cpp", "1\n2\nmoved\n")
    lines = tables("asm", workload, "--by", "line", "--source-map", "/app=new")["lines"]
    assert lines[0]["text"] == "moved"
    put("w/7_code_obj_info.json", disassembly(code={"f": [(0x100, "s_nop 0", "/hip/math.h:2")]}))
    assert "math.h:2  from the header" in run("asm", workload, "--symbol", "f").stdout
    run("asm", workload, "--source-map", "nothing", status=2)


def test_lines_add_up(workload):
    lines = tables("asm", workload, "--by", "line")["lines"]
    assert {(r["file"], r["line"]): (r["count"], r["innermost_count"]) for r in lines} == {
        ("/app/my k.cpp", 3): (6, 1),
        ("/app/my k.cpp", 5): (2, 2),
        ("/app/my k.cpp", 1): (1, 1),
        ("/hip/math.h", None): (0, 5),
        (None, None): (1, 1),
    }


def test_stacks_are_kernel_and_inline_chain(workload):
    folded = run("export", "--to", "folded", workload).stdout
    assert "scale;my k.cpp:3;math.h:2;math.h:? 5\n" in folded.replace("_[i]", "")
    assert "math.h:2" in run("top", workload).stdout
    assert "scale" in run("flame", workload).stdout


def test_diff_compares_shares():
    write("a", [sample(0x100)] * 100 + [sample(0x300, dispatch=2)] * 100)
    write("b", [sample(0x100)] * 900 + [sample(0x300, dispatch=2)] * 100)
    write("c", [sample(0x100)] * 400 + [sample(0x300, dispatch=2)] * 400, interval=16384)
    result = document("diff", "a", "b")
    rows = keyed(result["tables"]["changes"], "metric", "name")
    for key in ("share", "scale(float*)"), ("line_share", "my k.cpp:1"):
        assert (rows[key]["base"], rows[key]["new"], rows[key]["verdict"]) == (50, 90, "increased")
    assert not result["warnings"]
    run("diff", "a", "b", "--fail-above", "share=10%", status=3)
    result = document("diff", "a", "c")
    assert {row["verdict"] for row in result["tables"]["changes"]} == {"unchanged"}
    assert "intervals differ (stochastic every 65536 cycles; stoch" in result["warnings"][0]


def test_csv_is_joined_to_its_trace_and_yields_to_json():
    head = '"Sample_Timestamp","Exec_Mask","Dispatch_Id","Instruction","Instruction_Comment"'
    tail = f'0,"{ENUM}TYPE_NO_INST","{ENUM}NOT_ISSUED_REASON_WAITCNT",4'
    put(
        "w/ps_file_pc_sampling_stochastic.csv",
        f'{head},"Wave_Issued_Instruction","Instruction_Type","Stall_Reason","Wave_Count"\r\n'
        f'{START},65535,1,"v_add v0, v1","/a "b".cpp:1",{tail}\r\n'
        f'{START},65535,1,"","Unrecognized code object id:123",{tail}\r\n'
        f"{START},655",
    )
    put(
        "w/ps_file_kernel_trace.csv",
        'dispatch_id, kernel_name, start_timestamp, end_timestamp\n1, "k(a, b)", 5, 9\n',
    )
    put("w/sysinfo.csv", 'sbios,gpu_arch,wave_size,max_waves_per_cu\n"A, B",gfx1100,32,16\n')
    [row] = sql("SELECT * FROM instructions", "w")
    assert (row["text"], row["source"], row["pid"]) == ("v_add v0, v1", '/a "b".cpp:1', None)
    assert (row["active_lanes_pct"], row["occupancy_pct"]) == (50, 25)
    result = document("asm", "w")
    assert [(r["kernel"], r["count"]) for r in result["tables"]["kernels"]] == [("k(a, b)", 2)]
    assert "stochastic.csv, line 4: a row with a missing" in result["warnings"][0]
    put("w/ps_file_results.json", results(SAMPLES))
    assert tables("asm", "w")["totals"][0]["count"] == len(SAMPLES)


@pytest.mark.parametrize("order", [sorted, lambda keys: sorted(keys, reverse=True)])
def test_files_of_many_parts(order):
    def ordered(value):
        if isinstance(value, dict):
            return {key: ordered(value[key]) for key in order(value)}
        return list(map(ordered, value)) if isinstance(value, list) else value

    code = {f"f{n}": [(0x1000 + 4 * n, f"s_nop {n}", "x" * 300)] for n in range(3000)}
    put("w/7_ps_file_results.json", ordered(results(SAMPLES * 500)))
    put("w/7_code_obj_info.json", ordered(disassembly(code=code)))
    query = "SELECT count(text) AS n, sum(count) AS samples FROM instructions"
    assert sql(query, "w") == [{"n": 3004, "samples": 4500}]
    assert run("asm", "w", "-j", 1).stdout == run("asm", "w", "-j", 4).stdout


def test_a_cut_results_file(workload):
    path = Path("w/7_ps_file_results.json")
    whole = path.read_text()
    path.write_text(whole[:-60])
    result = document("asm", workload)
    assert result["tables"]["totals"][0]["count"] == len(SAMPLES) - 1
    assert f"{path}, byte {len(whole) - 60}: the file is cut short" in result["warnings"][0]
    run("asm", workload, "--strict", status=1)
    for size in range(1, len(whole), 211):
        path.write_text(whole[:size])
        assert str(path) in run("asm", workload, status=(0, 1)).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "missing"),
        ("", "empty"),
        ("<html>", "is none"),
        ('{"code_objects": 3}', "malformed"),
        ('{"code_objects": [{"id": 2, "symbols": [{"instructions": [{}]}]}]}', "malformed"),
        (json.dumps(disassembly())[:200], "cut short"),
    ],
)
def test_a_bad_disassembly_leaves_the_samples(workload, content, cause):
    path = Path("w/7_code_obj_info.json")
    path.unlink() if content is None else path.write_text(content)
    result = document("asm", workload)
    assert [text for text in result["warnings"] if str(path) in text and cause in text]
    assert result["tables"]["instructions"][0]["text"] == "s_waitcnt vmcnt(1)"
    assert len(tables("asm", workload, "--symbol", "scale")["listing"]) == 3


def test_no_samples():
    folder = write("w", [])
    error = run("asm", folder, status=1).stderr
    assert "w/7_ps_file_results.json: the file has no PC samples" in error
    Path("w/7_ps_file_results.json").unlink()
    assert "no results have its pid" in run("asm", folder, status=1).stderr
    Path("w/7_code_obj_info.json").unlink()
    assert "no results file" in run("asm", folder, status=1).stderr


def test_bad_samples_and_mixed_processes():
    path = put("r.json", results([sample(0x100), sample(0x100, mask=2**64)]))
    assert "impossible field" in warnings("asm", path)
    both = results(SAMPLES)
    both["rocprofiler-sdk-tool"] += results(SAMPLES, pid=8)["rocprofiler-sdk-tool"]
    assert "several processes" in run("asm", put("r.json", both), status=1).stderr
