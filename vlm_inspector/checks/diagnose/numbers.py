"""The counts in a trainer's message, and what they point to."""

import re

_N = r"\d{1,12}"
_NUMBERS = [
    re.compile(pattern)
    for pattern in (
        rf"tokens: ?(?P<tokens>{_N}),? features:? ?(?P<features>{_N})",
        rf"(?P<features>{_N}) multimodal tokens to (?P<tokens>{_N}) placeholders",
        rf"\[selected\]\.shape=torch\.size\(\[(?P<tokens>{_N}), {_N}\]\), "
        rf"vit_embeds\.shape=torch\.size\(\[(?P<features>{_N})",
        rf"got (?P<tokens>{_N}) \w+ tokens in the text (?:but|and) (?P<features>{_N}) tokens from",
        rf"got (?P<features>{_N}) image patches for (?P<tokens>{_N}) image placeholder",
        # A width in the hundreds tells features from the three rows of position ids.
        rf"value tensor of shape \[(?P<features>\d{{2,12}}), (\d{{3,5}})\] cannot be broadcast to indexing result of "
        rf"shape \[(?P<tokens>{_N}), \2\]",
        rf"ids=\[(?P<tokens>{_N})\] and text=\[(?P<features>{_N})\]",
        rf"(?:with length |for this model \()(?P<length>{_N})(?: > (?P<limit>{_N}))?",
        rf"prompt \((?:total )?length (?P<length>{_N})\)[^()]{{0,80}} length of (?P<limit>{_N})",
        rf"(?:input length |length of row)\((?P<length>{_N})\)[^()]{{0,60}}\((?P<limit>{_N})\)",
    )
]


def numbers_in(text: str) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for pattern in _NUMBERS:
        if match := pattern.search(text):
            numbers = {name: int(value) for name, value in match.groupdict().items() if value} | numbers
    return numbers


def reading_of(numbers: dict[str, int]) -> tuple[list[str], list[str]]:
    """The codes that the numbers point to, and why."""
    if "tokens" not in numbers or numbers["tokens"] == numbers["features"]:
        if "length" not in numbers:
            return [], []
        limit = f", and the limit is {numbers['limit']:,}" if "limit" in numbers else ""
        return ["over-length", "truncated-answer"], [f"A row has {numbers['length']:,} tokens{limit}."]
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
