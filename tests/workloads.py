"""Writes small rocprofiler workloads."""

import json
from pathlib import Path

ENUM = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_"
BASE = 0x7F0000000000
START = 11206845817497555  # Odd and above 2^53, so a double would change it.
FULL = 2**64 - 1
INLINED = "/hip/math.h:? -> /hip/math.h:2 -> /app/my k.cpp:3"
# Each symbol's instructions as (offset, text, comment), all of four bytes.
CODE = {
    "_Z5scalePf": [
        (0x100, "s_load_dword s2, s[0:1], 0x0", "/app/my k.cpp:1"),
        (0x104, "global_load_dword v1, v0, off", "/app/my k.cpp:2"),
        (0x108, "global_load_dword v2, v0, off", "/app/my k.cpp:2"),
        (0x10C, "s_waitcnt vmcnt(1)", INLINED),
        (0x110, "s_waitcnt vmcnt(0) lgkmcnt(0)", "/app/my k.cpp:3"),
        (0x114, "global_store_dword v0, v1, off", "/app/my k.cpp:4"),
        (0x118, "s_cbranch_execnz 65530", "/app/my k.cpp:4"),
        (0x11C, "s_endpgm", ""),
    ],
    "_Z4idlev": [(0x200, "s_endpgm", "")],
    "_Z6helperv": [(0x300, "v_mov_b32 v0, 0", "/app/my k.cpp:5")],
}
KERNELS = {"_Z5scalePf": "scale(float*)", "_Z4idlev": "idle()", "_Z5otherv": "other()"}
LINES = [line for lines in CODE.values() for line in lines]


def sample(offset, stall=None, *, dispatch=1, mask=FULL, waves=8, at=0, code=2, exact=True):
    """Issued, unless it has a reason to stall."""
    record = {
        "pc": {"code_object_id": code, "code_object_offset": offset},
        "exec_mask": mask,
        "timestamp": START + at,
        "dispatch_id": dispatch,
    }
    if exact:
        record |= {
            "wave_issued": int(not stall),
            "inst_type": f"{ENUM}TYPE_{'NO_INST' if stall else 'VALU'}",
            "wave_cnt": waves,
            "snapshot": {"stall_reason": f"{ENUM}NOT_ISSUED_REASON_{stall or 'OTHER_WAIT'}"},
        }
    offsets = [line[0] for line in LINES]
    return {"record": record, "inst_index": offsets.index(offset) if code else -1}


def results(samples, pid=7, base=BASE):
    """Dispatch 1 is of scale(), and dispatch 2 of other()."""
    dispatches = [
        {
            "thread_id": pid,
            "start_timestamp": START,
            "end_timestamp": START + 1001 * number,
            "dispatch_info": {"kernel_id": kernel, "dispatch_id": number},
        }
        for number, kernel in [(1, 1), (2, 3)]
    ]
    kernels = [
        {
            "kernel_id": n,
            "code_object_id": 2,
            "kernel_name": f"{symbol}.kd",
            "formatted_kernel_name": name,
        }
        for n, (symbol, name) in enumerate(KERNELS.items(), 1)
    ]
    process = {
        "metadata": {"node": {"hostname": "node"}, "pid": pid, "command": ["app", "-n"]},
        "agents": [{"id": {"handle": 5}, "type": 2, "wave_front_size": 64, "max_waves_per_cu": 40}],
        "strings": {
            "pc_sample_instructions": [line[1] for line in LINES],
            "pc_sample_comments": [line[2] for line in LINES],
        },
        "code_objects": [{"code_object_id": 2, "load_base": base, "load_size": 1 << 24}],
        "kernel_symbols": kernels,
        "buffer_records": {
            "kernel_dispatch": dispatches,
            "pc_sample_host_trap": [s for s in samples if "wave_cnt" not in s["record"]],
            "pc_sample_stochastic": [s for s in samples if "wave_cnt" in s["record"]],
        },
    }
    return {"rocprofiler-sdk-tool": [process]}


def disassembly(base=BASE, code=CODE):
    symbols = [
        {
            "instructions": [
                {"comment": comment, "name": text, "size": 4, "virtual_address": base + offset}
                for offset, text, comment in lines
            ],
            "name": name,
        }
        for name, lines in code.items()
    ]
    return {"code_objects": [{"id": 2, "symbols": symbols}]}


def put(path, content, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, **options))
    return path


def write(folder, samples, pid=7, base=BASE, interval=65536, **options):
    put(f"{folder}/{pid}_ps_file_results.json", results(samples, pid, base), **options)
    put(f"{folder}/{pid}_code_obj_info.json", disassembly(base), **options)
    put(f"{folder}/profiling_config.yaml", f"name: k\npc_sampling_interval: {interval}\n")
    return Path(folder)
