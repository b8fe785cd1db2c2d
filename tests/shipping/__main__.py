"""Install and use the last commit in each way that it ships: `make test-shipping`, or `python -m tests.shipping pip`.

Needs Linux, root, micromamba, debootstrap and iproute2. Each copy is used by a user who is not root, with no network.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.shipping import as_space, in_docker, with_pip
from tests.shipping.support import ROOT, run

WAYS = {"pip": with_pip, "docker": in_docker, "space": as_space}
TOOLS = ("micromamba", "debootstrap", "ip")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=list(WAYS), help=", ".join(WAYS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the environments here for the next run")
    arguments = parser.parse_args()
    if os.geteuid() or not all(map(shutil.which, TOOLS)):
        sys.exit(f"Run this as root, with {', '.join(TOOLS)} on PATH.")
    for way in arguments.ways:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            scratch.chmod(0o755)
            run("git", "clone", "-q", ROOT, scratch / "source")
            WAYS[way].check((arguments.keep or scratch).resolve() / way, scratch / "source")


if __name__ == "__main__":
    main()
