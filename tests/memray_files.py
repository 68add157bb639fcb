"""Writes memray captures, in the layout that has a timestamp on every event."""

import struct
from collections import namedtuple

START_MS = 1_700_000_000_000
ALLOCATORS = {"free": 5, "malloc": 6, "realloc": 7, "mmap": 14, "munmap": 15}

# `stack` is function names, outermost first. Addresses are multiples of 8.
Event = namedtuple("Event", "at_us tid allocator address size stack", defaults=(0, ()))


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def change(number):
    return varint(2 * number if number >= 0 else -2 * number - 1)


def header(pid=7, timestamps=True, version=13):
    fixed = struct.pack("<iiBBQQqq", version, 0x030D00F0, 0, 0, 0, 0, START_MS, START_MS)
    ending = struct.pack("<iQQBBBB", pid, 1, 0, 1, 0, 0, timestamps)
    return b"memray\0" + fixed + b"app.py\0" + ending


def capture(events, pid=7, timestamps=True):
    out = bytearray(header(pid, timestamps) + b"\x04" + varint(1 << 20) + varint(0))
    codes, depths, clock, pointer = {}, {}, 0, 0
    for event in events:
        out += b"\x0c" + struct.pack("<Q", event.tid) + b"\x10" * depths.get(event.tid, 0)
        depths[event.tid] = len(event.stack)
        for function in event.stack:
            if function not in codes:  # Each starts 10 lines below the one before.
                codes[function] = len(codes) + 1
                out += b"\x0e" + varint(codes[function]) + function.encode() + b"\0app.py\0"
                out += change(10) + varint(2) + b"\x80\x00"
            out += b"\x03" + varint(codes[function]) + change(0)
        if timestamps and event.at_us > clock:
            out += b"\x40" + varint(event.at_us - clock)
            clock = event.at_us
        out += b"\xf8" + change(event.address // 8 - pointer) + bytes([ALLOCATORS[event.allocator]])
        pointer = event.address // 8
        out += b"" if event.allocator == "free" else varint(event.size)
    return bytes(out + b"\x01")
