"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InspectorError(ValueError):
    """Bad input. The message names the cause and is shown without a traceback."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InspectorError:
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InspectorError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")
