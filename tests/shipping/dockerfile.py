"""Reads the Dockerfile."""

from tests.shipping.support import ROOT


def stages():
    """Each target's instructions, as pairs of a keyword and the rest."""
    found = {}
    for line in (ROOT / "Dockerfile").read_text("utf-8").replace("\\\n", "").splitlines():
        keyword, _, rest = line.partition(" ")
        if keyword == "FROM":
            steps = found[rest.split()[-1]] = []
        if keyword.isupper():
            steps.append((keyword, rest))
    return found


def context_names():
    lines = (ROOT / ".dockerignore").read_text("utf-8").splitlines()
    return [line[1:] for line in lines if line.startswith("!")]
