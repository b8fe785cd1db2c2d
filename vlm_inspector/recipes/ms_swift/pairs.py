"""ms-swift's preference pairs and KTO rows. Each side is encoded as a supervised row is."""

from collections.abc import Callable

from vlm_inspector.encoding import Encoding, Fate, Rejection
from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.recipes.kit.pairs import each_alone, require_label, require_sides
from vlm_inspector.sample import ASSISTANT, Sample, Task


def encode_preference(sample: Sample, encode: Callable[[Sample], Encoding]) -> Encoding:
    if sample.task is Task.LABELLED:
        check_labelled(sample)
        return encode(sample)
    require_sides(sample, Fate.SWAPPED)
    if sample.style.has("rejected_response") and _repeats_answer(sample):
        raise Rejection(Fate.SKIPPED, "its rejected_response equals the chosen answer", "pair-identical")
    return each_alone(sample, encode)


def _repeats_answer(sample: Sample) -> bool:
    return len(sample.rejected) <= len(sample.turns) and sample.rejected[-1].text == sample.turns[-1].text


def check_labelled(sample: Sample) -> None:
    if sample.desirable is None and isinstance(sample.raw, dict) and sample.raw.get("label") is not None:
        raise Rejection(Fate.UNREAD, "its `label` is not true or false, and the trainer may still read it", NOT_CHECKED)
    require_label(sample, Fate.STOPS)
    if sample.turns[-1].role != ASSISTANT:
        raise Rejection(Fate.STOPS, "it does not end in an answer, which KTO lends to another row", "role-order")
