"""Writes small span traces in each format that sonde reads them in."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

from harness import keyed, run, tables

EPOCH_US = 1_800_000_000_000_000


@dataclass
class Span:
    name: str
    id: int = 1
    parent: int = 0
    start_us: int = 0
    duration_us: int = 1
    service: str = "app"
    trace: int = 1
    failed: bool = False
    tags: dict = field(default_factory=dict)

    @property
    def times_ns(self):
        start_ns = (EPOCH_US + self.start_us) * 1000
        return start_ns, start_ns + self.duration_us * 1000


def syscall(name, duration_us, result=0, **rest):
    tags = {"syscall.result": result, "syscall.duration_us": duration_us}
    return Span(f"syscall: {name}", tags=tags, **rest)


def grouped(spans, key):
    groups = {}
    for span in spans:
        groups.setdefault(getattr(span, key), []).append(span)
    return groups


def jaeger(spans):
    def one(span):
        trace = f"{span.trace:016x}"
        link = {"refType": "CHILD_OF", "traceID": trace, "spanID": f"{span.parent:016x}"}
        tags = span.tags | ({"error": True} if span.failed else {})
        return {
            "traceID": trace,
            "spanID": f"{span.id:016x}",
            "operationName": span.name,
            "references": [link] * bool(span.parent),
            "startTime": EPOCH_US + span.start_us,
            "duration": span.duration_us,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
            "processID": f"p-{span.service}",
        }

    return {
        "data": [
            {
                "spans": [one(span) for span in members],
                "processes": {f"p-{s.service}": {"serviceName": s.service} for s in members},
            }
            for members in grouped(spans, "trace").values()
        ],
        "errors": None,
    }


def otlp(spans):
    def attributes(values):
        return [
            {"key": key, "value": {"intValue" if isinstance(v, int) else "stringValue": str(v)}}
            for key, v in values.items()
        ]

    def one(span):
        return {
            "traceId": f"{span.trace:032x}",
            "spanId": f"{span.id:016x}",
            "parentSpanId": f"{span.parent:016X}" if span.parent else "",
            "name": span.name,
            "startTimeUnixNano": str(span.times_ns[0]),
            "endTimeUnixNano": span.times_ns[1],
            "attributes": attributes(span.tags),
            "status": {"code": 2 * span.failed},
        }

    return {
        "resourceSpans": [
            {
                "resource": {"attributes": attributes({"service.name": service})},
                "scopeSpans": [{"spans": [one(span) for span in members]}],
            }
            for service, members in grouped(spans, "service").items()
        ]
    }


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(number, *parts):
    body = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def protobuf(spans, scope_field=2):
    def attribute(number, key, value):
        held = b"\x18" + varint(value) if isinstance(value, int) else message(1, value.encode())
        return message(number, message(1, key.encode()), message(2, held))

    def one(span):
        return message(
            2,
            message(1, span.trace.to_bytes(16, "big")),
            message(2, span.id.to_bytes(8, "big")),
            message(4, span.parent.to_bytes(8, "big")) if span.parent else b"",
            message(5, span.name.encode()),
            struct.pack("<BQBQ", 0x39, span.times_ns[0], 0x41, span.times_ns[1]),
            *(attribute(9, *tag) for tag in span.tags.items()),
            message(15, b"\x18\x02" * span.failed),
            b"\x85\x01\x01\x01\0\0",
        )

    return b"".join(
        message(
            1,
            message(1, attribute(1, "service.name", service)),
            message(scope_field, *map(one, members)),
        )
        for service, members in grouped(spans, "service").items()
    )


def framed(*frames):
    return b"".join(struct.pack(">I", len(frame)) + frame for frame in frames)


def write(name, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def calls(*words, **options):
    """The rows of `sonde calls`, by name."""
    return keyed(tables("calls", "--by", "name", *words, **options)["calls"], "name")


def figures(rows, *columns):
    return {name: tuple(row[column] for column in columns) for name, row in rows.items()}


def self_times(*words):
    """Nanoseconds by call path."""
    query = "SELECT stack, sum(value) AS ns FROM samples WHERE metric = 'span' GROUP BY stack"
    return {row["stack"]: row["ns"] for row in tables("sql", query, *words)["query"]}


def complaint(*words):
    return run(*words, status=1).stderr
