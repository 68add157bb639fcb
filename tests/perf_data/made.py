"""Writes perf.data in pipe mode, for what a recording cannot be made to hold on demand."""

import re
import struct
from pathlib import Path

from perf_data.tools import output

KERNEL, USER, EXEC, WITH_BUILD_ID = 1, 2, 0x2000, 0x4000
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
BASE = 0x7F0000000000
STACK = 0x7FFC00000000
FIELDS = 0x3127  # IP, TID, TIME, CALLCHAIN, PERIOD, REGS_USER, STACK_USER
REGISTERS = {
    "x86_64": {"fp": 6, "sp": 7, "pc": 8},
    "aarch64": {"fp": 29, "lr": 30, "sp": 31, "pc": 32},
}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = str(text).encode()
    return data + bytes(8 - len(data) % 8)


def packet(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, len(body) + 8) + body


def build_id(path):
    found = re.search(r"Build ID: (\w+)", output("readelf", "-n", path).decode())
    return bytes.fromhex(found[1] if found else "")


class Made:
    """Records get increasing times unless `at` is given."""

    def __init__(self, machine="x86_64"):
        self.registers = REGISTERS[machine]
        mask = sum(1 << bit for bit in self.registers.values())
        attr = struct.pack("<II5Q32xQ40x", 1, 128, 0, 1000, FIELDS, 0, 1 << 18, mask)
        self.parts = [b"PERFILE2" + words(16), packet(64, attr + words(1))]
        self.feature(6, machine)
        self.now = 1000

    def feature(self, number, text):
        self.add(80, words(number) + struct.pack("<I", len(padded(text))) + padded(text))

    def add(self, *arguments):
        self.parts.append(packet(*arguments))

    def time(self, at):
        self.now += 1
        return at or self.now

    def event(self, kind, body, misc=USER, at=None):
        self.add(kind, body + words(0, self.time(at)), misc)

    def map(self, path, start=BASE, size=1 << 30, offset=0, pid=1, identity=None, **options):
        if identity is None:
            identity = build_id(path) if Path(path).is_file() else b""
        place = struct.pack("<ii3Q", pid, pid, start, size, offset)
        body = place + struct.pack("<I20sII", len(identity), identity, 5, 2) + padded(path)
        self.event(10, body, options.pop("misc", USER) | WITH_BUILD_ID, **options)

    def name(self, name, pid=1, misc=0):
        self.event(3, struct.pack("<II", pid, pid) + padded(name), misc)

    def fork(self, pid, parent):
        self.event(7, struct.pack("<4IQ", pid, parent, pid, parent, 0), 0)

    def sample(self, *chain, pid=1, tid=None, misc=USER, at=None, stack=None, **registers):
        body = words(0) + struct.pack("<II", pid, tid or pid)
        body += words(self.time(at), 1000, len(chain), *chain)
        if stack is None:
            body += words(0, 0)
        else:
            values = ({"sp": STACK} | registers).get
            body += words(2, *(values(name, 0) for name in self.registers))
            body += words(len(stack)) + stack + words(len(stack))
        self.add(9, body, misc)

    def write(self, path="made.data"):
        Path(path).write_bytes(b"".join(self.parts))
        return path


def symbols(path):
    """The address of each defined symbol, by its name as the file spells it."""
    lines = output("nm", "--defined-only", path).decode().splitlines()
    return {line.split()[2]: int(line.split()[0], 16) for line in lines}


def probing(binary, addresses, **options):
    """A recording in which thread N has one sample, at the Nth address, with a copied stack."""
    made = Made(**options)
    made.map(binary)
    for tid, address in enumerate(addresses, 1):
        made.sample(tid=tid, pc=BASE + address, stack=words(0))
    return made.write()
