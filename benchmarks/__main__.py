"""Runs every part, or the parts and groups that are named: `make bench ONLY=io,recording`."""

import importlib
import pkgutil
import sys
import time
import traceback

from benchmarks.harness import ROOT, describe_machine

GROUPS = ["reading", "recording", "hunting"]
GROUP_OF = {
    module.name: group
    for group in GROUPS
    for module in pkgutil.iter_modules([ROOT / "benchmarks" / group])
}

chosen = ",".join(sys.argv[1:]).split(",") if sys.argv[1:] else GROUPS
if unknown := set(chosen) - {*GROUPS, *GROUP_OF}:
    known = ", ".join([*GROUPS, *GROUP_OF])
    sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {known}")
print(describe_machine())
failed = []
for part, group in GROUP_OF.items():
    if part in chosen or group in chosen:
        print(f"\n== {part}", flush=True)
        started = time.monotonic()
        try:
            importlib.import_module(f"benchmarks.{group}.{part}").main()
        except Exception:  # Hours of other parts may still be to come.
            traceback.print_exc()
            failed.append(part)
        print(f"   ({part} took {time.monotonic() - started:.0f} s)", flush=True)
if failed:
    sys.exit(f"these parts failed: {', '.join(failed)}")
