"""Rows as text that someone pasted. One of them can be replaced, and the text around it stays as it is."""

import json
import os
import re
from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers import open_container
from vlm_inspector.formats.dataset import Dataset
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.formats.sources import Shard, Sources
from vlm_inspector.formats.unpack import Scratch
from vlm_inspector.media import Locator

_indentation = re.compile(r"\n([ \t]*)").findall
_is_compact = re.compile(r'[\[{]+"[^"]*":\S').match


class PastedRows:
    """A row, an array of rows, or a row on each line. `samples` are not measured."""

    def __init__(self, text: str, reading: Reading | None = None) -> None:
        if not text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
            raise InspectorError("A row is JSON, and starts with { or [.")
        self._data, scratch, reading = text.encode(errors="surrogatepass"), Scratch(), reading or Reading()
        path, nowhere = os.path.join(scratch.path, "rows"), Locator(allowed=())
        with open(path, "wb") as file:
            file.write(self._data)
        container = open_container(path, "The text", self._data, reading, None)
        sources = Sources(nowhere, None, reading, None)
        sources.parts.append(Shard(None, container, reading, nowhere))
        chunks = list(Dataset(sources).chunks())
        self.samples = [sample for chunk in chunks for sample in chunk.samples(measured=False)]
        self._written = [record.data for chunk in chunks for record in container.records(chunk.extent)]

    def row(self, index: int) -> Any:
        """A row that can be read, as Python's own parser gives it."""
        return json.loads(self._written[index])

    def with_row(self, index: int, row: Any) -> str:
        start = stop = 0
        for written in self._written[: index + 1]:
            start = self._data.index(written.strip(), stop)
            stop = start + len(written.strip())
        before, old, after = (
            part.decode(errors="surrogatepass")
            for part in (self._data[:start], self._data[start:stop], self._data[stop:])
        )
        return before + _written_like(old, row) + after


def _written_like(old: str, row: Any) -> str:
    """With the old row's indentation, spacing and escapes."""
    escaped = old.isascii() and "\\u" in old
    if not (indents := _indentation(old)):
        return json.dumps(row, ensure_ascii=escaped, separators=(",", ":") if _is_compact(old) else None)
    margin = min(indents, key=len)
    step = indents[0].removeprefix(margin) or "  "
    return json.dumps(row, ensure_ascii=escaped, indent=step).replace("\n", "\n" + margin)
