"""Every benchmark that needs no GPU, one after another: `make benchmark`."""

import subprocess
import sys

for name in sys.argv[1:] or (
    "inspect",
    "features",
    "launch",
    "page",
    "audit",
    "guard",
    "preflight",
    "trl",
    "live",
    "load",
    "smolvlm",
    "nvila",
):
    print(f"\n=== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
