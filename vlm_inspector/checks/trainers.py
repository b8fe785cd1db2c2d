"""Trainers"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, declared


@declared(ERROR)
def row_rejected() -> None:
    """The trainer raises on the row, skips it, or trains on a random other row in its place. Its own message often
    names the wrong cause.

    Fix: Fix the cause that is listed before it.

    Seen: `data fetch error`, `Failed to load image`, `Failed to fetch sample`,
    `another piece of data will be randomly selected`, `Failed to retrieve the dataset`, `Error processing instance`,
    `Cannot find valid samples`
    """


@declared(ERROR)
def unsupported_row() -> None:
    """The row is sound, but this trainer cannot take its kind: no image, several images, an image with a video, or a
    system turn.

    Fix: Reshape the row, keep such rows out of this run, or use a trainer that takes them.

    Seen: `data fetch error`
    """


@declared(ERROR)
def trainer_error() -> None:
    """Your own trainer raises on the row, drops it, crashes or hangs, and no check here knows why.

    Fix: Read the trainer's message, and repair the row or leave it out.
    """


@declared(WARNING)
def recipe_differs() -> None:
    """Your trainer gives other ids, labels or fates than the built-in recipe, which copies one version of it. The
    report is your trainer's.

    Fix: None is needed for the data. If you train with another version elsewhere, audit with that one.
    """


@declared(WARNING)
def version_differs() -> None:
    """The config records another version of its trainer than the one that these results are for. Versions differ in
    their tokens.

    Fix: Pass --trainer-python with the Python of the environment that you train in.
    """


@declared(ERROR)
def trainer_cannot_run() -> None:
    """With these options the trainer fails on every row. What is shown is what it gives once repaired.

    Fix: Make the repair that the message names, or change the option.
    Seen: `Merged position_ids shape mismatch`, `This model does not support ... input`
    """


@declared(ERROR)
def pixels_rescaled_twice() -> None:
    """The trainer divides pixels by 255 twice, so the model sees every image as nearly black.

    Fix: Pass do_rescale=False to the image processor, or give it pixels from 0 to 255.
    """


@declared(WARNING)
def option_ignored() -> None:
    """An option is set, but the trainer does not do what it asks.

    Fix: Leave it at its default, and use the option that the message names.
    """


@declared(NOTE)
def template_differs() -> None:
    """The trainer's prompts differ from those that the checkpoint's own chat code writes.

    Fix: Prompt the tuned model the way that it was trained.
    """


@declared(NOTE)
def resize_differs() -> None:
    """The trainer resizes pictures otherwise than the checkpoint's own processor, so training and serving see different
    sizes.

    Fix: Use the same pixel limits for training and serving.
    """


@declared(NOTE)
def trainer_needs_patch() -> None:
    """The released trainer refuses this checkpoint until a small change is made. What is shown assumes that change.

    Fix: Make the change that the message names.
    """
