"""Arrow's JSON type, in which `datasets` stores any value whose type varies, such as a turn's `content`."""

from collections.abc import Callable
from typing import Any

from vlm_inspector.formats.containers.base import Record
from vlm_inspector.formats.parsing import RowError, parse_json

_Decode = Callable[[Any], Any]


def records_of(table: Any) -> list[Record]:
    """The rows of an Arrow table. One whose JSON is broken holds its RowError."""
    rows, decode = table.to_pylist(), _fields_decoder(table.schema)
    return [Record(_decoded(row, decode) if decode else row) for row in rows]


def _decoded(row: Any, decode: _Decode) -> Any:
    try:
        return decode(row)
    except RowError as error:
        return RowError(f"a JSON column holds {error}")


def _fields_decoder(fields: Any) -> _Decode | None:
    decoders = {field.name: decode for field in fields if (decode := _decoder(field))}

    def decode_fields(value: dict[str, Any]) -> dict[str, Any]:
        return value | {key: decode(value[key]) for key, decode in decoders.items() if value[key] is not None}

    return decode_fields if decoders else None


def _decoder(field: Any) -> _Decode | None:
    """None if there is no JSON in the field."""
    import pyarrow as pa

    kind = field.type
    # Before version 19, pyarrow leaves the type's name in the metadata.
    named = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if getattr(kind, "extension_name", named) == "arrow.json":
        return lambda text: parse_json(text.encode())
    if pa.types.is_struct(kind):
        return _fields_decoder(kind)
    if hasattr(kind, "value_field") and (decode := _decoder(kind.value_field)):
        return lambda items: [None if item is None else decode(item) for item in items]
    return None
