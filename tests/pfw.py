"""Writes small DFTracer traces, and reads any in plain Python as an oracle for sonde."""

import gzip
import json
import re
import tarfile
from pathlib import Path

T0 = 1_700_000_000_000_000  # Microseconds; a multiple of every bucket width that the tests use.
SECOND = 1_000_000


def call(name, at, dur, cat="POSIX", pid=1, tid=None, **args):
    """A call that starts `at` microseconds after T0."""
    tid = pid if tid is None else tid
    return dict(name=name, cat=cat, pid=pid, tid=tid, ts=T0 + at, dur=dur, ph="X", args=args)


def folded(name, at, count, cat="POSIX", pid=1, **args):
    args["dft_cnt"] = count
    return dict(name=name, cat=cat, pid=pid, tid=pid, ts=T0 + at, ph="C", args=args)


def counter(name, at, **args):
    return dict(name=name, cat="sys", pid=0, tid=0, ts=T0 + at, ph="C", args=args)


def meta(record, name, value, pid=1):
    args = dict(name=name, value=value)
    return dict(name=record, cat="dftracer", pid=pid, tid=pid, ph="M", args=args)


def text(records):
    lines = (r if isinstance(r, str) else json.dumps(r, separators=(",", ":")) for r in records)
    return "".join(line + "\n" for line in lines).encode()


def write(path, records):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = records if isinstance(records, bytes) else text(records)
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
    return path


def contents(path):
    path = Path(path)
    if path.is_dir():
        return [data for child in sorted(path.iterdir()) for data in contents(child)]
    if path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            return [archive.extractfile(member).read() for member in archive if member.isfile()]
    return [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()]


def read(path):
    """Every record but metadata, with the path that its file had last defined as `file`."""
    for data in contents(path):
        paths = {}
        for line in data.splitlines():
            if line.strip() in (b"", b"[", b"]"):
                continue
            record = json.loads(re.sub(rb",}", b"}", line))
            args = record.setdefault("args", {})
            if record["ph"] not in ("M", 4):
                yield record | {"file": args.get("fname", paths.get(args.get("fhash")))}
            elif record["name"] == "FH":
                paths[args["value"]] = args["name"]
