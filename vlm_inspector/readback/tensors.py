"""Finds the ids, labels and masks in whatever a collator returned."""

import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vlm_inspector import limits
from vlm_inspector.encoding import IGNORE, Batch
from vlm_inspector.errors import InspectorError
from vlm_inspector.sample import MediaKind

Line: TypeAlias = NDArray[np.int64]

IDS = ("input_ids", "tokens", "token_ids", "ids", "text")
LABELS = ("labels", "shift_labels", "label", "label_ids", "targets", "target", "target_ids", "target_tokens")
MASKS = ("attention_mask", "attn_mask")
LOSS_MASKS = ("loss_mask", "loss_masks", "label_mask", "loss_weight", "loss_weights", "loss_scale")
POSITIONS = ("text_position_ids", "position_ids", "input_pos")
BOUNDARIES = ("cu_seqlens", "cu_seq_lens_q", "cu_seqlens_q", "cu_seq_lens", "cumulative_len")
TOKEN_FLAGS = ("token_type_ids", "mm_token_type_ids", "completion_mask", "assistant_masks", "cross_attention_mask")
GRIDS: dict[MediaKind, str] = {"image": "image_grid_thw", "video": "video_grid_thw"}
PIXELS: dict[MediaKind, str] = {"image": "pixel_values", "video": "pixel_values_videos"}
_VISION_INPUTS: dict[MediaKind, tuple[str, ...]] = {
    "image": ("image_sizes", "images", "image_patches", "flattened_patches", "image_pixel_values", "media"),
    "video": ("pixel_values", "videos", "media"),
}
_DEPTH = 3  # of the mappings and tuples that may wrap the tensors


class ShapesDiffer(InspectorError):
    """The labels or a mask do not fit the ids, so no row can be read."""


class Tensors:
    """Each tensor that says something about tokens, as one array for each line of the batch."""

    notes: Sequence[str] = ()  # how a preference or RL batch was read
    trains_completions = False  # answers before the first label are part of the prompt
    is_rollout = False  # the model wrote the answers

    def __init__(self, batch: object) -> None:
        self.named = holder(batch)
        self._read: dict[str, list[Line]] = {}
        self.ids_name = self._required(IDS, "token ids")
        self.ids = self._read[self.ids_name] = lines_of(self.ids_name, self.named[self.ids_name])
        if not (size := sum(map(len, self.ids))):
            raise InspectorError(f"The batch is empty: {self.ids_name} holds no ids.")
        if size > limits.ROW_TOKENS:
            raise InspectorError(f"The batch has {size:,} positions, and the limit is {limits.ROW_TOKENS:,}.")
        self._rename_cumulative_mask()
        self.labels_name = self._required(LABELS, "labels")
        self.labels = self._like_ids(self.labels_name)
        self.loss_mask_name, self.mask_name = self._name(LOSS_MASKS), self._name(MASKS)
        self.loss_mask = self._like_ids(self.loss_mask_name, flags=True) if self.loss_mask_name else None
        # A mask of queries by keys says nothing of padding that the ids do not.
        has_mask = self.mask_name and len(first_shape(self.named[self.mask_name])) <= 2
        self.mask = self._like_ids(self.mask_name) if has_mask else None

    def starts(self) -> list[list[int]]:
        """For each line, where the collator says that a packed row begins."""
        if name := self._name(BOUNDARIES):
            return self._cumulative(name)
        if self.mask and any(line.max(initial=0) > 1 for line in self.mask):  # it numbers the rows
            return [(np.flatnonzero((line[1:] != line[:-1]) & (line[1:] > 1)) + 1).tolist() for line in self.mask]
        if lines := self.axes(self._name(POSITIONS)):  # under M-RoPE, every axis starts again with a row
            firsts = [axes[0, : len(ids)] for axes, ids in zip(lines, self.ids, strict=True)]
            return [np.flatnonzero((line[:-1] == 0) & (line[1:] == 1)).tolist() for line in firsts]
        return [[] for _ in self.ids]

    def axes(self, name: str) -> list[Line]:
        """For each line, its position ids as [axes, positions]. It is empty unless each line has some."""
        if not (name and self._name((name,))):
            return []
        value, count = self.named[name], len(self.ids)
        shape = first_shape(value)
        if len(shape) == 3 and shape[2] in (3, 4) and shape[:2] == (count, len(self.ids[0])) and shape[1] > 4:
            lines = [np.array(lines_of(name, line)).T for line in value]
        elif len(shape) == 3 and shape[1] in (count, 1) and (shape[0] in (3, 4) or shape[0] != count):
            lines = [_stacked(axes) for axes in zip(*(lines_of(name, axis) for axis in value), strict=False)]
        elif len(shape) == 3:
            lines = [_stacked(lines_of(name, line)) for line in value]
        elif count == 1 and len(shape) == 2 and shape[0] in (3, 4):
            lines = [_stacked(lines_of(name, value))]
        else:
            lines = [line[np.newaxis] for line in lines_of(name, value)]
        return lines * count if len(lines) == 1 else lines if len(lines) == count else []

    def misfits(self) -> dict[str, str]:
        """For each other tensor that should have a value for every id and has not, what is wrong."""
        widths, found = list(map(len, self.ids)), {}
        for name in (*POSITIONS, *TOKEN_FLAGS, *LABELS[:2], *MASKS, *LOSS_MASKS):
            if name in self._read or not self._name((name,)):
                continue
            value = self.named[name]
            shape = first_shape(value)
            if name in POSITIONS:
                own = [axes.shape[1] for axes in self.axes(name)]
            elif name in MASKS and len(shape) > 2:  # queries by keys, perhaps shared by all lines
                own = [shape[-1]] * len(widths) if len(set(widths)) == 1 else widths
            else:
                own = [len(line) for line in value] if len(shape) > 1 else list(shape)
            if len(own) != len(widths):
                found[name] = f"{name} is {list(shape)}, and {self.ids_name} is {[len(widths), max(widths)]}."
            elif own != widths:
                one, other = next(pair for pair in zip(own, widths, strict=True) if pair[0] != pair[1])
                found[name] = f"{name} is {one:,} wide, and {self.ids_name} is {other:,}."
        return found

    def numbers(self, name: str) -> list[Any]:
        """Those of a small tensor, in a flat list."""
        return list(_flat(_nested(self.named.get(name))))

    def table(self, name: str, columns: int) -> list[list[int]] | None:
        """A row of whole numbers for each image or video, such as its size, however the rows are nested."""
        shapes = self.shapes(name)
        if not shapes or any(shape[-1:] != (columns,) for shape in shapes if 0 not in shape):
            return None
        numbers = list(map(int, self.numbers(name)))
        return [numbers[at : at + columns] for at in range(0, len(numbers) - columns + 1, columns)]

    def shapes(self, name: str) -> list[tuple[int, ...]]:
        return list(_shapes(self.named.get(name)))

    def views(self, name: str) -> list[tuple[int, int]]:
        """The height and width of each picture in a tensor of pixels, or in a list of them."""
        shapes = [shape for shape in self.shapes(name) if shape[-3:-2] == (3,)]
        return [(shape[-2], shape[-1]) for shape in shapes for _ in range(math.prod(shape[:-3]))]

    def painted_views(self, name: str) -> int:
        """How many of them are not all zeros."""
        return _painted(self.named[name])

    def vision_inputs(self, kind: MediaKind) -> list[str]:
        """The names of the tensors that may hold the batch's images, or its videos."""
        names = (PIXELS[kind], GRIDS[kind], *_VISION_INPUTS[kind])
        return [name for name in names if any(0 not in shape for shape in self.shapes(name))]

    def as_batch(self) -> Batch:
        batch = Batch({}, {}, self.ids_name, labels_name=self.labels_name)
        batch.loss_mask_name = self.loss_mask_name or batch.loss_mask_name
        batch.mask_name = self.mask_name if self.mask else ""
        batch.positions_name = self._name(POSITIONS[1:]) or self._name(POSITIONS)
        for name, value in self.named.items():
            if name in self._read:
                batch.tensors[name] = [line.tolist() for line in self._read[name]]
            elif _is_token_data(name, value):
                batch.tensors[name] = _nested(value)
            elif shapes := list(_shapes(value)):
                batch.pixel_shapes[name] = shapes
        return batch

    def _name(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if name in self.named and _is_numeric(self.named[name])), "")

    def _required(self, names: tuple[str, ...], what: str) -> str:
        if name := self._name(names) or next((name for name in names if self.named.get(name) is not None), ""):
            return name
        keys = "{}, {} or {}".format(*names)
        held = ", ".join([name for name, value in self.named.items() if value is not None][:20]) or "nothing"
        raise InspectorError(f"The batch has no {what}: it needs the key {keys}. It has {held}.")

    def _rename_cumulative_mask(self) -> None:
        """Qwen's own script passes the edges of its packed rows as the attention mask."""
        shape = first_shape(self.named.get(MASKS[0]))
        if len(self.ids) == 1 and len(shape) == 1 and 1 < shape[0] < len(self.ids[0]):
            edges = self.numbers(MASKS[0])
            if (edges[0], edges[-1]) == (0, len(self.ids[0])):
                self.named[BOUNDARIES[0]] = self.named.pop(MASKS[0])

    def _like_ids(self, name: str, flags: bool = False) -> list[Line]:
        lines = self._read[name] = self._fitting(name, lines_of(name, self.named[name], flags))
        return lines

    def _fitting(self, name: str, lines: list[Line]) -> list[Line]:
        own, wanted = list(map(len, lines)), list(map(len, self.ids))
        if own == wanted:
            return lines
        if len(own) == len(wanted) and len({*own}) + len({*wanted}) > 2:
            at = next(at for at, (one, other) in enumerate(zip(own, wanted, strict=True)) if one != other)
            raise ShapesDiffer(
                f"The shapes differ: in row {at}, {name} has {own[at]:,} values and {self.ids_name} {wanted[at]:,}."
            )
        shapes = [[len(lengths), max(lengths, default=0)] for lengths in (own, wanted)]
        raise ShapesDiffer(f"The shapes differ: {name} is {shapes[0]}, and {self.ids_name} is {shapes[1]}.")

    def _cumulative(self, name: str) -> list[list[int]]:
        lines = [[edge for edge in line.tolist() if edge > 0] for line in lines_of(name, self.named[name])]
        widths = list(map(len, self.ids))
        if len(lines) == 1 < len(widths):  # it counts through the whole batch
            offsets = np.cumsum([0, *widths]).tolist()
            if max(lines[0], default=0) != offsets[-1]:
                return [[] for _ in widths]  # it counts only the tokens that are left once padding is taken out
            return [
                [edge - low for edge in lines[0] if low < edge < low + width]
                for low, width in zip(offsets, widths, strict=False)
            ]
        if len(lines) != len(widths):
            raise ShapesDiffer(f"The shapes differ: {name} has {len(lines)} rows, and {self.ids_name} {len(widths)}.")
        for edges, width in zip(lines, widths, strict=True):
            if edges != sorted(edges) or max(edges, default=0) > width:
                raise InspectorError(
                    f"{name} must rise to at most {width:,}, the length of {self.ids_name}: {reprlib.repr(edges)}."
                )
        return lines


def holder(batch: object) -> dict[str, Any]:
    """The mapping that has the ids, with whatever else is found around it."""
    if isinstance(batch, list | tuple) and batch and all(isinstance(row, Mapping) for row in batch):
        rows = [holder(row) for row in batch]
        if len(rows) == 1:
            return rows[0]
        if all(len(first_shape(row.get(IDS[0]))) == 1 for row in rows):  # rows that are not yet padded
            return {name: [row.get(name, []) for row in rows] for name in rows[0]}
    if isinstance(batch, Mapping) and IDS[0] in batch:
        return {str(name): batch[name] for name in batch}
    named: dict[str, Any] = {}
    level = [batch]
    for _ in range(_DEPTH):
        members = [pair for each in level for pair in _members(each)]
        named = {name: value for name, value in members if name} | named
        level = [value for _, value in members]
    if not named:
        raise InspectorError(
            f"A batch is a mapping with input_ids and labels, and this is of type {type(batch).__name__}. "
            'Name its parts: {"input_ids": ..., "labels": ...}.'
        )
    return named


def _members(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(str(name), member) for name, member in value.items()]
    if isinstance(value, list | tuple):
        if hasattr(value, "_fields"):
            return list(zip(value._fields, value, strict=True))
        return [("", member) for member in value[:_DEPTH] if isinstance(member, Mapping)]
    return list(vars(value).items()) if hasattr(value, "__dataclass_fields__") else []


def _is_array(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def _first(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = next((each for each in value if not isinstance(each, list | tuple) or each), value[0])
    return value


def first_shape(value: Any) -> tuple[int, ...]:
    """Lists are taken to be like their first item."""
    if isinstance(value, list | tuple):
        return (len(value), *(first_shape(value[0]) if value else ()))
    return tuple(value.shape) if _is_array(value) else ()


def _is_numeric(value: Any) -> bool:
    first = _first(value)
    if _is_array(first):
        return getattr(first.dtype, "kind", "f") in "biuf"
    return isinstance(first, int | float | list | tuple)


def _is_token_data(name: str, value: Any) -> bool:
    """Small whole numbers are kept. Of pixels and the like, only the shape is."""
    first = _first(value)
    is_whole = (
        "int" in str(first.dtype) or "bool" in str(first.dtype) if _is_array(first) else isinstance(first, int | list)
    )
    is_pixels = "pixel" in name or "uint8" in str(getattr(first, "dtype", ""))
    shape = first_shape(value)
    is_square = len(shape) == 3 and shape[1] == shape[2] > 8
    return (
        is_whole and not is_pixels and not is_square and len(shape) <= 3 and name not in ("images", "videos", "media")
    )


def _nested(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_nested(each) for each in value]
    return value.tolist() if _is_array(value) else value if isinstance(value, int | float) else []


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _flat(each)
    else:
        yield value


def _stacked(axes: Sequence[Line]) -> Line:
    width = min(map(len, axes))
    return np.array([axis[:width] for axis in axes])


def _painted(pixels: Any) -> int:
    if len(first_shape(pixels)) != 3:
        return sum(map(_painted, pixels))
    return int(bool(pixels[0][0][0]) or _array(pixels).any())  # the first pixel nearly always tells


def _shapes(value: Any) -> Iterator[tuple[int, ...]]:
    if isinstance(value, list | tuple) and not isinstance(_first(value), int | float):
        for each in value:
            yield from _shapes(each)
    elif _is_numeric(value):
        yield first_shape(value)


def _array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return (value.float() if value.is_floating_point() else value).numpy()  # type: ignore[no-any-return]
    return np.asarray(value)


def lines_of(name: str, value: Any, flags: bool = False) -> list[Line]:
    shape = first_shape(value)
    if len(shape) == 3 and 1 in shape[:2]:
        return lines_of(name, value[0] if shape[0] == 1 else [line[0] for line in value], flags)
    if _is_numeric(value) and len(shape) not in (1, 2):
        raise InspectorError(f"{name} must have the shape [rows, positions] or [positions], and it has {list(shape)}.")
    if isinstance(value, list | tuple) and len(shape) == 2:
        return [_whole(name, line, flags, 1) for line in value]
    return list(np.atleast_2d(_whole(name, value, flags, len(shape))))


def _whole(name: str, value: Any, flags: bool, axes: int) -> Line:
    try:
        array = _array(value)
    except ValueError:  # numbers and lists side by side
        array = np.array(None)
    kind = array.dtype.kind
    if kind in "biuf" and array.ndim == axes:
        if flags:
            return np.where(array, 1, 0)
        if kind != "f" or (np.isfinite(array).all() and (array == array.round()).all()):
            return array.astype(np.int64, copy=False)
    raise InspectorError(f"{name} must hold rows of whole numbers, and it holds something else.")


def with_one_ignore_value(labels: Line, ids: Line) -> Line:
    """Any negative label is ignored, unless it is a placeholder's id."""
    return np.where((labels < 0) & ~np.isin(labels, ids), IGNORE, labels)
