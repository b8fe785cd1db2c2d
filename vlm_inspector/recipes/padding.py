"""What most collators do."""

from collections.abc import Sequence

from vlm_inspector.encoding import IGNORE, Encoding


def padded(rows: Sequence[list[int]], value: int, width: int | None = None) -> list[list[int]]:
    """Padded on the right to `width`, or to the longest."""
    width = max(map(len, rows)) if width is None else width
    return [row + [value] * (width - len(row)) for row in rows]


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def padded_tensors(encodings: Sequence[Encoding], pad_id: int, multiple: int = 1) -> dict[str, list[list[int]]]:
    width = round_up(max(encoding.length for encoding in encodings), multiple)
    return {
        "input_ids": padded([encoding.input_ids() for encoding in encodings], pad_id, width),
        "labels": padded([encoding.labels() for encoding in encodings], IGNORE, width),
        "attention_mask": padded([[1] * encoding.length for encoding in encodings], 0, width),
    }


def loss_mask(labels: Sequence[list[int]]) -> list[list[int]]:
    return [[int(label != IGNORE) for label in row] for row in labels]
