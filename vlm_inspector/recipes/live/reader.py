"""From a driver's reply to an Encoding."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from vlm_inspector.encoding import Encoding
from vlm_inspector.readback.alignment import Aligner, Meant, label
from vlm_inspector.readback.cuts import kept_stretches
from vlm_inspector.readback.frame import PROBE, Frame, frame_of
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.processor import settings_of
from vlm_inspector.readback.visuals import Pictures
from vlm_inspector.recipes.live.line import Line
from vlm_inspector.recipes.live.rows import request_row
from vlm_inspector.sample import Media, Sample, Turn
from vlm_inspector.vocab import Vocabulary

Side = Mapping[str, Any]
PATIENCE = 10


class Reader:
    def __init__(self, line: Line, vocabulary: Vocabulary, changes: tuple[tuple[str, object], ...]) -> None:
        description = line.opened.description
        self.lexicon, self.processor = Lexicon(vocabulary), settings_of(description.processor)
        self.aligner = Aligner(self.lexicon, self._frame(line, changes), description.placeholders)

    def encoding(self, sample: Sample, meant: Meant, side: Side, uncut: Side | None) -> Encoding:
        ids, labels, kept = side["input_ids"], side["labels"], None
        if uncut and uncut["input_ids"] != ids:
            kept = kept_stretches(uncut["input_ids"], uncut["labels"], ids, labels)
        if uncut and kept is not None:
            ids, labels, own = uncut["input_ids"], list(uncut["labels"]), iter(labels)
            for start, stop in kept:
                labels[start:stop] = [next(own) for _ in range(start, stop)]
        pictures = None
        if sample.media:
            inputs = {name: _arrays(value) for name, value in side["tensors"].items() if value is not None}
            pictures = Pictures(
                sample.media, inputs, _frames(sample.media, side["frames"]), self.processor, self.lexicon
            )
        encoding = self.aligner.encoding(sample, ids, meant, pictures)
        label(encoding, ids, labels)
        encoding.kept = encoding.kept if kept is None else kept
        return encoding

    def _frame(self, line: Line, changes: tuple[tuple[str, object], ...]) -> Frame:
        """Some templates take no system turn, no second round, or no row without a picture."""
        Image.new("RGB", (64, 64)).save(file := BytesIO(), "PNG")
        picture = Media("image", "probe", file.getvalue())
        marked = Turn(PROBE[1].role, f"<image>{PROBE[1].text}")
        probes = []
        for system in ([], PROBE[:1]):
            for sample in (
                Sample(system + PROBE[1:]),
                Sample(system + PROBE[1:3]),
                Sample([*system, marked, PROBE[2]], [picture]),
            ):
                request = {"do": "encode", "row": request_row(sample, False, ()), "changes": changes, "pixels": True}
                reply = line.ask(request, PATIENCE)
                if sides := reply.get("uncut") or reply.get("sides"):
                    probes.append((sides["chosen"]["input_ids"], bool(sample.media)))
                    break
        spelled = [b"".join(self.lexicon.pieces[token] for token in ids) for ids, _ in probes]
        return frame_of(spelled, frozenset(token for ids, has_picture in probes if not has_picture for token in ids))


def _arrays(value: Any) -> Any:
    """Pixels come as their shape alone."""
    if isinstance(value, dict):
        return np.broadcast_to(np.float32(1), value["shape"])
    return list(map(_arrays, value)) if isinstance(value, list) else value


def _frames(media: Sequence[Media], sampled: list[list[int]]) -> dict[int, Sequence[int]]:
    videos = [index for index, each in enumerate(media) if each.kind == "video"]
    files = [index for index in videos if not isinstance(media[index].location, list)]
    frames: dict[int, Sequence[int]] = {
        index: range(media[index].frame_count) for index in videos if index not in files
    }
    if files and len(sampled) % len(files) == 0:  # a trainer may go through them more than once
        for index, taken in zip(files, sampled, strict=False):
            frames[index] = [frame for frame in taken if frame < media[index].frame_count]
    return frames
