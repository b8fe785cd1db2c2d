"""Batches"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import BATCHES, Collated
from vlm_inspector.checks.words import counted, listed, named_rows
from vlm_inspector.encoding import IGNORE, Placement


@declared(ERROR)
def batch_rejected() -> None:
    """The collator raises on these rows together, and the run stops.

    Fix: Fix the faults of the rows, or change the setting that the message names.
    """


@declared(ERROR)
def shapes_differ() -> None:
    """A tensor that has a value for each token, such as the position ids or the token types, has another shape than the
    ids, or than the model takes. The model raises.

    Fix: Cut, pad and pack every such tensor together with the ids.
    """


@declared(WARNING)
def positions_flat() -> None:
    """The model numbers a picture's tokens by time, height and width (M-RoPE), and the batch gives it the positions of
    plain text. Nothing is logged, and the model is trained on other positions than it gets when it answers.

    Fix: Make the position ids with the model's `get_rope_index` or, if rows are not packed, leave them out.
    """


@BATCHES.check(ERROR)
def padding_labelled(collated: Collated) -> Hit | None:
    """A padding position counts in the loss, which then varies with the batch size.

    Fix: Pad the labels with the ignore value, -100.
    """
    count, rows = _in_padding(collated, collated.batch.loss_mask)
    if not count:
        return None
    return Hit(f"The loss counts {counted(count, 'padding position')} of {named_rows(rows)}.", rows=rows)


@BATCHES.check(NOTE, ("padding-labelled",))
def labels_padded_with_token(collated: Collated) -> Hit | None:
    """The labels are padded with a real id, and only a separate loss mask keeps them out of the loss.

    Fix: None is needed while the loss uses that mask.
    """
    batch = collated.batch
    if batch.loss_mask_name not in batch.tensors:
        return None
    count, rows = _in_padding(collated, [[label != IGNORE for label in line] for line in batch.labels or []])
    if not count:
        return None
    message = f"The labels hold a real id at {counted(count, 'padding position')} of {named_rows(rows)}."
    return Hit(message, rows=rows)


@BATCHES.check(WARNING)
def attention_mask_wrong(collated: Collated) -> Hit | None:
    """The attention mask hides a real token or shows padding. A mask built by comparing ids with the pad id does that:
    id 0 is "!" in Qwen and Llama 3.

    Fix: Build the mask from the rows' lengths.
    """
    if not (mask := collated.batch.attention_mask):
        return None
    shown, rows = _in_padding(collated, mask)
    hidden = {collated.rows[at.row]: mask[at.line][at.start : at.stop].count(0) for at in _placements(collated)}
    rows = sorted({*rows, *(row for row, count in hidden.items() if count)})
    if not rows:
        return None
    faults = [f"hides {counted(count, 'real token')}" for count in [sum(hidden.values())] if count]
    faults += [f"shows {counted(shown, 'padding position')}"] * bool(shown)
    return Hit(f"The attention mask {listed(faults)} in {named_rows(rows)}.", rows=rows)


@BATCHES.check(ERROR)
def features_misplaced(collated: Collated) -> Hit | None:
    """The model pours the features of a whole batch, in order, into its placeholders. One row has more features than
    placeholders, so the rows after it are trained on another row's picture.

    Fix: Repair the first of these rows: give it its marker, or keep its image from being cut.
    """
    if not collated.pools_features:
        return None
    spare, givers, takers = 0, [], []
    for row, encoding in zip(collated.rows, collated.encodings, strict=True):
        placeholders = encoding.visual_count
        if spare and placeholders:
            takers.append(row)
        if (surplus := sum(visual.features for visual in encoding.visuals) - placeholders) > 0:
            givers.append((row, surplus))
            spare += surplus
    if not takers:
        return None
    giver, surplus = givers[0]
    message = (
        f"Row {giver} has {counted(surplus, 'feature')} with no placeholder. They land on later rows, "
        f"so the model sees the wrong picture in {named_rows(takers)}."
    )
    return Hit(message, rows=[giver, *takers])


@BATCHES.check(WARNING)
def rank_without_labels(collated: Collated) -> Hit | None:
    """Under sequence parallelism a rank's shard holds no trained token. A loss that is averaged on each rank is NaN
    there, and one that gives the ranks equal weight is too low.

    Fix: Weight each rank's loss by its trained tokens, or use fewer ranks.
    """
    counts = collated.batch.trained_by_rank() if collated.batch.sequence_parallel_size > 1 else []
    if not (idle := [rank for rank, count in enumerate(counts) if not count]):
        return None
    message = f"No trained token falls on {len(idle)} of the {len(counts)} ranks: {listed(idle)}."
    return Hit(message, rows=collated.rows)


@declared(WARNING)
def packed_rows_mix() -> None:
    """Rows that share a packed line attend to each other, and their positions run on, so each is trained with unrelated
    rows as its context.

    Fix: Use the trainer's option that keeps packed rows apart.
    """


def _placements(collated: Collated) -> list[Placement]:
    return collated.batch.placed(collated.encodings)


def _in_padding(collated: Collated, flags: list[list[int]] | None) -> tuple[int, list[int]]:
    """How many flags are set outside every row, and the rows of those lines."""
    if not flags:
        return 0, []
    placements = _placements(collated)
    counts = [len(line) - line.count(0) for line in flags]
    for at in placements:
        real = flags[at.line][at.start : at.stop]
        counts[at.line] -= len(real) - real.count(0)
    return sum(counts), [collated.rows[at.row] for at in placements if counts[at.line]]
