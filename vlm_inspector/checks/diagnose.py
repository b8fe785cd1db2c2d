"""From a trainer's message or traceback to the faults that cause it."""

import re

from msgspec import Struct

from vlm_inspector.checks.registry import CHECKS
from vlm_inspector.encoding import Encoding
from vlm_inspector.findings import Severity

_N = r"\d{1,12}"
_NUMBERS = [
    re.compile(pattern)
    for pattern in (
        rf"tokens: ?(?P<tokens>{_N}),? features:? ?(?P<features>{_N})",
        rf"(?P<features>{_N}) multimodal tokens to (?P<tokens>{_N}) placeholders",
        rf"\[selected\]\.shape=torch\.size\(\[(?P<tokens>{_N}), {_N}\]\), "
        rf"vit_embeds\.shape=torch\.size\(\[(?P<features>{_N})",
        rf"ids=\[(?P<tokens>{_N})\] and text=\[(?P<features>{_N})\]",
        rf"(?:with length |for this model \()(?P<length>{_N})(?: > (?P<limit>{_N}))?",
        rf"(?:input length |length of row)\((?P<length>{_N})\)[^()]{{0,60}}\((?P<limit>{_N})\)",
    )
]
_DEAD_LOSS = re.compile(r"\bnan\b|\bloss\W{0,4}(?:is |of )?(?:0(?:\.0*)?|zero)(?![\w.])")
_SWAP = "It then trains on a random other row, so the run goes on."
_MISLEADING = {
    "failed to load image": f"InternVL prints this for any failure of an image row, truncation included. {_SWAP}",
    "data fetch error": f"MiniCPM-V prints this for any failure of a row. {_SWAP}",
    "long sequence with length": 'NeMo logs "dropped", but keeps the row.',
    "input_embeds[selected].shape": "InternVL zeroes the whole batch's loss when placeholders fall short of features.",
}
_DEAD_LOSS_NOTES = [
    "A loss of 0 is often NaN: the mean over no labels is NaN, and the transformers Trainer hides it from its log.",
    "The learning rate and fp16 overflow cause NaN too, so a clean audit does not explain it.",
]


class Suspect(Struct):
    code: str
    severity: Severity
    what: str
    fix: str
    fragments: list[str]  # the parts of the message that point to it


class Diagnosis(Struct):
    suspects: list[Suspect]  # likeliest first
    numbers: dict[str, int]  # any of tokens, features, length and limit
    notes: list[str]

    def fits(self, encoding: Encoding | None) -> bool:
        """Whether this row would give the message's numbers, on its own or in a batch with sound rows."""
        numbers = self.numbers
        if encoding is None:
            return False
        if "tokens" not in numbers:
            return numbers.get("length") in (encoding.full_length, encoding.length)
        features = sum(visual.features for visual in encoding.visuals)
        gap = features - encoding.visual_count
        return 0 != gap == numbers["features"] - numbers["tokens"] and features <= numbers["features"]


def diagnose(message: str) -> Diagnosis:
    """The faults that make a trainer print this, and what its numbers say."""
    text = " ".join(message.lower().split())
    matched = {code: [each for each in check.seen if each.lower() in text] for code, check in CHECKS.items()}
    notes = [note for fragment, note in _MISLEADING.items() if fragment in text]
    if dead := _DEAD_LOSS.search(text):
        matched["no-labels"].append(dead[0])
        notes += _DEAD_LOSS_NOTES
    numbers = _numbers(text)
    likely, reading = _read(numbers)
    # A rejection is only ever a consequence.
    codes = sorted(
        (code for code in matched if matched[code]), key=lambda code: (code == "row-rejected", -len(matched[code]))
    )
    checks = [CHECKS[code] for code in dict.fromkeys([*likely, *codes])]
    suspects = [Suspect(check.code, check.severity, check.what, check.fix, matched[check.code]) for check in checks]
    return Diagnosis(suspects, numbers, reading + notes)


def _numbers(text: str) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for pattern in _NUMBERS:
        if match := pattern.search(text):
            numbers = {name: int(value) for name, value in match.groupdict().items() if value} | numbers
    return numbers


def _read(numbers: dict[str, int]) -> tuple[list[str], list[str]]:
    """The codes that the numbers point to, and why."""
    if "tokens" not in numbers or numbers["tokens"] == numbers["features"]:
        if "length" not in numbers:
            return [], []
        limit = f", and the limit is {numbers['limit']:,}" if "limit" in numbers else ""
        return ["truncated-answer", "over-length"], [f"A row has {numbers['length']:,} tokens{limit}."]
    tokens, features = numbers["tokens"], numbers["features"]
    gap = abs(features - tokens)
    if tokens == 0:
        codes, reading = (
            ["placeholder-mismatch", "truncated-media"],
            "No placeholder arrived: no marker, or all of it cut.",
        )
    elif tokens < features:
        codes = ["truncated-media", "placeholder-mismatch"]
        reading = f"{gap:,} features have no placeholder: a row was cut, or a file has no marker."
    else:
        codes = ["placeholder-mismatch", "special-token-in-text"]
        reading = f"{gap:,} placeholders have no feature: a marker too many, or a typed placeholder token."
    totals = "Both numbers are batch totals. A gap of one for each image, or one row of patches, points to settings."
    return codes, [reading, totals]
