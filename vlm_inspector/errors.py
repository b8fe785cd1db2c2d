"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

_PACKAGES_OF_EXTRA = {
    "hub": "datasets",
    "model": "jinja2 torch torchvision transformers",
    "ray": '"ray[data]"',
    "sglang": "sglang==0.5.23",
}


class InspectorError(ValueError):
    """Bad input. The message names the cause and is shown without a traceback."""


def how_to_install(extra: str) -> str:
    """By the clone's path: the name is not this project's on PyPI."""
    from importlib.metadata import distributions

    if any(distributions(name="vlm-inspector-core")):  # an extra would bring the whole app into a trainer's environment
        return f"Run: pip install {_PACKAGES_OF_EXTRA[extra]}"
    return f'In a clone of VLM Inspector, run: pip install ".[{extra}]"'


def require(module: str, purpose: str, packages: str | None = None) -> None:
    """Call this before importing a library that `pip install ./core` does not bring."""
    if find_spec(module) is None:
        raise InspectorError(f"{purpose} needs {module}. Run: pip install {packages or module}")


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InspectorError:
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InspectorError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")
