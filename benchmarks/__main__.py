"""Runs every part, or those named: `make bench ONLY=io`."""

import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.harness import describe_machine

PARTS = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name not in ("__main__", "harness") and not module.name.endswith("_input")
]

chosen = ",".join(sys.argv[1:]).split(",") if sys.argv[1:] else PARTS
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(PARTS)}")
print(describe_machine())
for part in chosen:
    print(f"\n== {part}", flush=True)
    importlib.import_module(f"benchmarks.{part}").main()
