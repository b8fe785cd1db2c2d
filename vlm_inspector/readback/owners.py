"""Which file each run of placeholders stands for."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from vlm_inspector.encoding import NO_MEDIA
from vlm_inspector.readback.turns import SAME_MEDIA, Text
from vlm_inspector.sample import Media, MediaKind

Shares = list[tuple[int, int]]  # of one run: each file, and how many of the placeholders are its


def owners_of(
    text: Text,
    kinds: Mapping[int, MediaKind],
    media: Sequence[Media],
    features: Mapping[int, int],
    has_words: Callable[[int, int], bool],
) -> dict[int, Shares]:
    """`kinds` has the runs that were not typed, by their index in the tokens. `features` has what is known of files.

    `has_words` tells whether a turn's text, or its end, lies between two such indices.
    """
    shares: dict[int, Shares] = {at: [(NO_MEDIA, count)] for at, count in text.counts.items()}
    held = {each.kind for each in media}
    if "video" not in held:  # -300 is a video to some families, and a part of a picture to Ovis
        kinds = {at: "image" if text.tokens[at] < 0 else kind for at, kind in kinds.items()}
    written = set(kinds.values())
    # Some families write a video's frames as images, and some a video's own sound between its frames.
    for_files = {"video": "image"} if "video" not in written else {"image": "video"} if "image" not in written else {}
    for_runs = {"audio": "video"} if "audio" not in held and "video" in held else {}
    if "image" in held and "video" in held and "image" not in written:
        for_files = {}
    for kind in written:
        runs = [at for at, own in kinds.items() if for_runs.get(own, own) == kind]
        files = [index for index, each in enumerate(media) if for_files.get(each.kind, each.kind) == kind]
        if runs and files:
            shares |= _shared(text, runs, files, [features.get(file, 0) for file in files], has_words)
    return shares


def _shared(
    text: Text, runs: list[int], files: list[int], features: list[int], has_words: Callable[[int, int], bool]
) -> dict[int, Shares]:
    counts = [text.counts[at] for at in runs]
    if len(runs) == len(files):
        return {at: [(file, count)] for at, file, count in zip(runs, files, counts, strict=True)}
    if all(features) and sum(features) == sum(counts):
        return _poured(runs, counts, files, features)
    if len(runs) < len(files):  # pictures with nothing between them make one run
        each, rest = divmod(sum(counts), len(files))
        if each and not rest and not any(count % each for count in counts):
            return _poured(runs, counts, files, [each] * len(files))
        return {at: [(file, count)] for at, file, count in zip(runs, files, counts, strict=False)}

    def firmness(number: int) -> tuple[bool, bool, float]:
        before, after = runs[number - 1], runs[number]
        unevenness = abs((number * len(files) / len(runs) + 0.5) % 1 - 0.5)
        return has_words(before, after), not SAME_MEDIA.search(text.between(before + 1, after)), -unevenness

    borders = sorted(sorted(range(1, len(runs)), key=firmness, reverse=True)[: len(files) - 1])
    blocks = zip(files, pairwise([0, *borders, len(runs)]), strict=True)
    return {at: [(file, text.counts[at])] for file, (first, last) in blocks for at in runs[first:last]}


def _poured(runs: list[int], counts: list[int], files: list[int], features: list[int]) -> dict[int, Shares]:
    waiting, (file, left) = zip(files, features, strict=True), (NO_MEDIA, 0)
    shares: dict[int, Shares] = {at: [] for at in runs}
    for at, count in zip(runs, counts, strict=True):
        while count:
            if not left:
                file, left = next(waiting)
            shares[at].append((file, taken := min(count, left)))
            count, left = count - taken, left - taken
    return shares
