"""Preference pairs and KTO rows under a live recipe."""

from collections.abc import Callable, Sequence

from vlm_inspector.encoding import Encoding
from vlm_inspector.readback.alignment import Meant
from vlm_inspector.recipes.live.line import Reply
from vlm_inspector.recipes.live.reader import Reader
from vlm_inspector.sample import Sample, Turn


def read_sides(
    reader: Reader, sample: Sample, reply: Reply, meant: Callable[[Sequence[Turn]], Meant]
) -> Encoding | None:
    """Of a row that is too long and refused, the uncut sides."""

    def read(name: str, own: Sample) -> Encoding | None:
        side, uncut = (reply.get(key, {}).get(name) for key in ("sides", "uncut"))
        return reader.encoding(own, meant(own.turns), shown, uncut) if (shown := side or uncut) else None

    chosen = read("chosen", sample)
    if chosen and sample.rejected:
        chosen.rejected = read("rejected", sample.rejected_side)
    return chosen
