"""Markers and placeholders"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import ENCODED, MARKERS, ROWS, Conversation, Encoded
from vlm_inspector.checks.words import counted, listed, named_turns
from vlm_inspector.encoding import NO_MEDIA, Kind, merged
from vlm_inspector.sample import ASSISTANT, MediaKind


@ROWS.check(ERROR, ("special-token-in-text", "turn-dropped"))
def placeholder_mismatch(row: Conversation) -> Hit | None:
    """Image or video markers and files differ in number, after any marker that the trainer adds itself.

    Fix: Write one marker for each file, where the trainer reads it, and check the name of the media column.

    Seen: `features and image tokens do not match`, `features and video tokens do not match`,
    `does not match the number of`, `number of special image tokens`, `placeholders exceeds the number`,
    `remain unused`, `Number mismatch between`, `images in the sample, but`, `image start token != image end tokens`,
    `cur_image_idx`, `data fetch error`, `Failed to load image`, `should be the same as the number of`,
    `tokens in the text but no`, `Prompt contained ... tokens but received`, `is less than the number of`,
    `The number of image tokens is ... while`, `does not match number of image placeholders`,
    `We will only replace the frontmost`
    """
    kinds = [media.kind for media in row.sample.media]
    unplaced = _unplaced(row)
    if not unplaced and len(row.markers["image"]) == kinds.count("image") == len(kinds) - len(row.markers["video"]):
        return None
    if wrong := [kind for kind in MARKERS if _differ(row, kind, unplaced)]:
        counts = [f"{counted(kinds.count(kind), kind)} and {_markers(row, kind)}" for kind in wrong]
        effect = f" The model gets no placeholder for {_names(row, unplaced)}." if unplaced else ""
        turns = [turn for kind in wrong for turn in row.markers[kind]]
        media = unplaced[0] if unplaced else None
        return Hit(f"The row has {'; it has '.join(counts)}.{effect}", turn=turns[-1] if turns else 0, media=media)
    if unplaced:
        message = (
            f"The marker of {_names(row, unplaced)} stands where the trainer ignores it, so it has no placeholder."
        )
        return Hit(message, "Put the marker in a question that has an answer.", media=unplaced[0])
    return None


@ENCODED.check(ERROR, ("special-token-in-text",))
def feature_count_mismatch(row: Encoded) -> Hit | None:
    """Markers match the files and nothing is cut, yet the placeholders differ in number from the features that the
    vision encoder makes. The model raises.

    Fix: Align the settings and versions of the processor and the model, or resize the picture by a few pixels.

    Seen: `features and image tokens do not match`, `features and video tokens do not match`, `multimodal tokens to`,
    `embeddings are consumed`
    """
    encoding, counts = row.encoding, row.placeholders
    wrong = [
        visual.media for visual in encoding.visuals if counts.get(visual.media, visual.features) != visual.features
    ]
    if not (wrong or NO_MEDIA in counts) or encoding.is_cut or placeholder_mismatch(row.row):
        return None
    features = sum(visual.features for visual in encoding.visuals)
    message = f"The row has {counted(sum(counts.values()), 'placeholder')}, but its media make {features:,} features."
    strays = [(run.start, run.stop) for run in encoding.runs if run.media == NO_MEDIA]
    fix = "Remove the placeholder token from the text." if strays else ""
    return Hit(message, fix, media=wrong[0] if wrong else None, positions=merged(strays))


@ENCODED.check(ERROR)
def media_ignored(row: Encoded) -> Hit | None:
    """The trainer never shows the model one of the row's images or videos, and trains on the text all the same. The
    model learns to describe what it has not seen.

    Fix: Use a trainer that takes this kind and number of files, or split the row.
    """
    media = row.row.sample.media
    if len(row.placeholders) == len(media) and NO_MEDIA not in row.placeholders:
        return None
    seen = {visual.media for visual in row.encoding.visuals if visual.grids or not visual.is_counted} | set(
        row.placeholders
    )
    seen |= {
        remark.media for remark in row.encoding.remarks if remark.code == "media-capped" and remark.media is not None
    }
    if not (ignored := [index for index in range(len(media)) if index not in seen]):
        return None
    return Hit(
        f"The model never sees {_names(row.row, ignored)}, and the text is trained without it.", media=ignored[0]
    )


@declared(NOTE)
def media_capped() -> None:
    """An option limits the number of images in a row, and this one is left out. The text that speaks of it stays.

    Fix: Raise the option, or split the row.
    """


@ENCODED.check(ERROR)
def media_swapped(row: Encoded) -> Hit | None:
    """The pixels are sent in another order than the markers stand in, so a placeholder is filled from the wrong file.

    Fix: List the files in the order of their markers.
    """
    if len(row.placeholders) < 2:
        return None
    media = row.row.sample.media
    for kind in MARKERS:
        sent = [each.media for each in row.encoding.visuals if each.media in row.placeholders]
        written = [index for index in row.placeholders if index != NO_MEDIA and media[index].kind == kind]
        for marked, shown in zip(written, (index for index in sent if media[index].kind == kind), strict=False):
            if marked != shown:
                return Hit(
                    f"The placeholder of {media[marked].name} gets the pixels of {media[shown].name}.", media=marked
                )
    return None


@ENCODED.check(WARNING)
def marker_added(row: Encoded) -> Hit | None:
    """The row marks some of its files but not all, and the trainer adds markers for the rest. Files can land beside the
    wrong words.

    Fix: Write one marker for each file.
    """
    if len(row.placeholders) < 2:
        return None
    for kind in MARKERS:
        placed = [index for index in row.row.sample.indices_of(kind) if index in row.placeholders]
        if 0 < len(row.row.markers[kind]) < len(placed):
            message = (
                f"The row has {counted(len(placed), kind)} and {_markers(row.row, kind)}; the trainer adds the rest."
            )
            return Hit(message, media=placed[-1])
    return None


@ENCODED.check(WARNING, ("placeholder-mismatch", "special-token-in-text", "role-order"))
def media_in_wrong_turn(row: Encoded) -> Hit | None:
    """The trainer puts an image or video in another turn than its marker. The model sees it before it is meant to.

    Fix: Split the conversation into one row for each file, or put the marker in the first question.
    """
    markers, sample = row.row.markers, row.row.sample
    if not (any(markers["image"]) or any(markers["video"])):
        return None
    placed = {span.media: span.turn for span in reversed(row.tokens.blocks)}
    for kind, turns in markers.items():
        for index, turn in zip(sample.indices_of(kind), turns, strict=False):
            if placed.get(index, turn) != turn:
                message = (
                    f"{sample.media[index].name} is marked in turn {turn + 1}, but stands in turn {placed[index] + 1}."
                )
                return Hit(message, turn=turn, media=index)
    return None


@ENCODED.check(NOTE, ("placeholder-mismatch", "media-in-wrong-turn"))
def marker_moved(row: Encoded) -> Hit | None:
    """The trainer puts an image or video at another place in the question than its marker.

    Fix: Usually none is needed. Prompt the tuned model in the order that it was trained on.
    """
    for kind, turns in row.row.markers.items():
        if not turns:
            continue
        turn, marker = turns[-1], MARKERS[kind]
        before = row.row.sample.turns[turn].text.rpartition(marker)[0]
        if not before or not before.replace(MARKERS["image"], "").replace(MARKERS["video"], "").strip():
            continue
        blocks = [span for span in row.tokens.blocks if span.turn == turn]
        text = next((span for span in row.encoding.spans if span.turn == turn and span.kind is Kind.TEXT), None)
        if blocks and text and blocks[-1].start < text.start:
            message = f"{marker} follows text in turn {turn + 1}, but the trainer puts the {kind} before that text."
            return Hit(message, turn=turn, media=blocks[-1].media)
    return None


def _unplaced(row: Conversation) -> list[int]:
    """The files that are encoded, but have no placeholder."""
    if not row.tokens:
        return []
    placed = {run.media for run in row.tokens.encoding.runs}
    return [visual.media for visual in row.tokens.encoding.visuals if visual.media not in placed and visual.features]


def _differ(row: Conversation, kind: MediaKind, unplaced: list[int]) -> bool:
    files, turns = row.sample.indices_of(kind), row.markers[kind]
    if len(turns) > len(files):
        # One in an answer may be mere text to the trainer.
        asked = sum(row.sample.turns[turn].role != ASSISTANT for turn in turns)
        return asked != len(files) or _is_repeated(row, files)
    if len(turns) == len(files):
        return False
    if not row.tokens:
        return not row.recipe.adds_missing_markers
    encoded = {visual.media for visual in row.tokens.encoding.visuals}
    return encoded.isdisjoint(files) or not set(unplaced).isdisjoint(files)


def _is_repeated(row: Conversation, files: list[int]) -> bool:
    if not row.tokens:
        return False
    encoding, wanted = row.tokens.encoding, set(files)
    placeholders = sum(run.count for run in encoding.runs if run.media in wanted)
    return placeholders > sum(visual.features for visual in encoding.visuals if visual.media in wanted)


def _markers(row: Conversation, kind: MediaKind) -> str:
    turns = row.markers[kind]
    return f"{counted(len(turns), f'{MARKERS[kind]} marker')}{f' ({named_turns(turns)})' * bool(turns)}"


def _names(row: Conversation, files: list[int]) -> str:
    return listed(row.sample.media[index].name for index in files)
