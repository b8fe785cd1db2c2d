"""Boxes and points"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, Stage, declared
from vlm_inspector.checks.words import counted
from vlm_inspector.grounding.frames import FRAME_NAMES
from vlm_inspector.grounding.placing import Grounding, Placed

MARKS: Stage[Grounding] = Stage()  # only rows that have any


@declared(ERROR)
def box_frame_mismatch() -> None:
    """The coordinates of a file fit another frame than the model's: pixels where it wants 0 to 1000, say, or stored
    pixels on pictures that the trainer shrinks. The loss still falls, and the model learns to point beside things.

    Fix: Open a row and switch its frame to see which is meant. Then rescale the coordinates to the model's frame, or
    set box_frame if you mean to teach the model another.
    """


@MARKS.check(WARNING)
def box_out_of_frame(row: Grounding) -> Hit | None:
    """A box, point or polygon lies outside the model's frame, or a box is inverted or empty. The frame is 0 to 1000
    (Qwen2-VL, Qwen3-VL, InternVL, MiniCPM-V) or the resized image (Qwen2.5-VL). Boxes drift after tuning.

    Fix: Rescale the coordinates to the model's frame, with the top left corner first.
    """
    faults = [(each, fault) for each in row.placed if (fault := _misfit(row, each))]
    if not faults:
        return None
    first, (clause, fix) = faults[0]
    return Hit(f"{_named(first)} {clause}.{_others(len(faults))}", fix, first.mark.turn)


@MARKS.check(WARNING)
def box_malformed(row: Grounding) -> Hit | None:
    """An answer's coordinates stand in JSON that does not parse, or a box or point has the wrong count of numbers. The
    model learns to write what no program can read.

    Fix: Write the answer with a JSON library, with four numbers for a box and two for a point.
    """
    if not row.faults:
        return None
    turn = row.faults[0][0]
    clauses = [clause for number, clause in row.faults if number == turn]
    return Hit(f"In turn {turn + 1}, {', and '.join(dict.fromkeys([clauses[0], clauses[-1]]))}.", turn=turn)


@MARKS.check(WARNING, ("box-out-of-frame",))
def box_too_small(row: Grounding) -> Hit | None:
    """After the trainer's resizing, a box is both narrower and lower than the patch of one token. The model can hardly
    see what it is taught to find.

    Fix: Allow the picture more pixels or tiles, or crop it around the target.
    """
    patches, small = row.patches(), []
    for each in row.placed:
        if each.mark.shape == "box" and each.media in patches and (shares := row.shares(each)):
            across, down = (
                (shares[2] - shares[0]) / patches[each.media][0],
                (shares[3] - shares[1]) / patches[each.media][1],
            )
            if max(across, down) < 1 - 1e-9 and not _misfit(row, each):
                small.append((each, across, down))
    if not small:
        return None
    first, across, down = small[0]
    message = f"{_named(first)} covers {across:.2f} × {down:.2f} of one token's patch.{_others(len(small))}"
    return Hit(message, turn=first.mark.turn)


@MARKS.check(WARNING, ("exif-rotated",))
def box_on_turned_image(row: Grounding) -> Hit | None:
    """A picture with boxes or points has an EXIF orientation that the trainer does not apply. Most labelling tools show
    it upright, so its marks land elsewhere, although they may stay in range.

    Fix: Rotate the pixels and clear the tag. Then check that the marks lie on their targets.
    """
    for each in row.placed:
        media = row.sample.media[each.media]
        if media.orientation != each.picture.orientation:
            message = (
                f"{_named(each)} lies on {media.name}, whose EXIF orientation {media.orientation} the trainer does not "
                "apply. If it was drawn on the upright picture, it misses its target."
            )
            return Hit(message, turn=each.mark.turn, media=each.media)
    return None


@MARKS.check(NOTE, once=True)
def box_frame_unknown(row: Grounding) -> Hit | None:
    """The row has boxes or points, but the frame that this model wants is not known, so their range is not checked.

    Fix: Name the frame with the option box_frame.
    """
    message = "The frame of this model's coordinates is not known, so their range is not checked."
    return Hit(message) if row.placed and not row.frame else None


def _misfit(row: Grounding, placed: Placed) -> tuple[str, str] | None:
    """What is wrong with the mark, and the fix."""
    numbers = placed.mark.numbers
    if placed.mark.shape == "box":
        left, top, right, bottom = numbers
        if left > right or top > bottom:
            return "is inverted", "Write the top left corner first, and then the bottom right one."
        if left == right or top == bottom:
            return "is empty", "Give it a width and a height, or drop it."
    if not (row.frame and (extent := placed.picture.extent(row.frame))):
        return None
    is_in_pixels = row.frame in ("stored", "resized")
    frame = f"{extent[0]} × {extent[1]} {FRAME_NAMES[row.frame]}" if is_in_pixels else FRAME_NAMES[row.frame]
    fix = f"Rescale it to {frame}."
    is_beyond = max(numbers[::2]) > extent[0] or max(numbers[1::2]) > extent[1]
    if min(numbers) < 0 or (is_beyond and not (is_in_pixels and placed.mark.is_guess)):
        return f"lies outside the model's frame of {frame}", fix
    if min(extent) > 100 and max(numbers) <= 1 and any(number % 1 for number in numbers):
        return f"runs from 0 to 1, but the model's frame is {frame}", fix
    return None


def _named(placed: Placed) -> str:
    mark = placed.mark
    numbers = ", ".join(f"{number:g}" for number in mark.numbers[:8]) + ", …" * (len(mark.numbers) > 8)
    return f"The {mark.shape} ({numbers}) in turn {mark.turn + 1}"


def _others(count: int) -> str:
    return f" The row has {counted(count, 'such mark')}." if count > 1 else ""
