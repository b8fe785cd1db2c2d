"""What a reader assumed or left out"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, declared


@declared(WARNING)
def not_checked() -> None:
    """The row has something that cannot be judged here: a URL, audio, or a kind of data that the recipe lacks, such as
    tool calls or preference pairs. It may well be sound. It is counted apart, it stays among the clean rows, and the
    exit status is 1.

    Fix: Download remote files and name them by path, or check the trainer's own batch with `inspect_batch`. To accept
    such rows unchecked, pass --ignore not-checked.
    """


@declared(WARNING, once=True)
def entry_skipped() -> None:
    """A file, a folder or an entry of a dataset index was not read. The audit is incomplete, and the exit status is 1.

    Fix: Download, unpack or repair it, and run again. If it is no part of the dataset, name only the files that are.
    """


@declared(NOTE, once=True)
def output_passed_over() -> None:
    """The folder or zip holds reports or removed rows of an earlier audit, or clean copies of its other files. They
    were not read, so that no row counts twice.

    Fix: Name such a file to audit it. Move it away before a trainer reads the whole folder.
    """


@declared(WARNING, once=True)
def length_mismatch() -> None:
    """A meta file states another number of rows than its annotation file has.

    Fix: Correct `length` in the meta file.
    """


@declared(NOTE, once=True)
def rows_repeated() -> None:
    """A meta file has the trainer repeat an entry's rows, or keep a share of them. Here each row counts once.

    Fix: None is needed. Scale the token totals by `repeat_time`.
    """


@declared(ERROR, once=True)
def defaults_dropped() -> None:
    """`columns` or `tags` in dataset_info.json names only some keys. LLaMA-Factory then drops the defaults of the rest,
    which can leave prompts and answers empty.

    Fix: Name every key.
    """


@declared(ERROR, once=True)
def column_not_named() -> None:
    """The rows have media, a system prompt or a history in a column that dataset_info.json does not name, so the
    trainer will not see them.

    Fix: Name the column under `columns`.
    """


@declared(WARNING, once=True)
def code_not_run() -> None:
    """The dataset brings its own loader. It was not run, so the trainer's rows may differ from those shown. The exit
    status is 1.

    Fix: Export some rows as the loader gives them, and inspect those.
    """


@declared(WARNING)
def content_left_out() -> None:
    """The row gives a turn a weight, which the labels cannot show.

    Fix: Check the weights in the trainer's own batch.
    """


@declared(ERROR, once=True)
def media_column_misnamed() -> None:
    """A column holds pictures or videos, but the trainer does not read it. The model is trained on the text alone.

    Fix: Rename the column to the one that the trainer reads, or map it: in the trainer's config or, without one, with
    --column images=YOURS. If it is only a note, remove it or ignore this code.
    """


@declared(ERROR)
def media_folders_differ() -> None:
    """The paths in one file start at more folders than the trainer looks in, so it cannot find all of them.

    Fix: Make every path start at the same folder.
    """


@declared(NOTE)
def answers_left_out() -> None:
    """The row has more answers or turns than its layout reads.

    Fix: Give each answer that should be learned a turn or a row of its own.
    """


@declared(WARNING, ("placeholder-mismatch", "media-swapped"))
def marker_names() -> None:
    """A named marker is missing, unused or used twice, or the files are listed in another order than their markers.

    Fix: Use each name once, in the order of the list.
    """


@declared(ERROR)
def path_repaired() -> None:
    """The file was found only after its path was repaired: backslashes were read as slashes, or accents were put in
    another Unicode form. The trainer opens the path as it is written, and fails.

    Fix: Write the path that the message gives.
    """


@declared(NOTE)
def media_ambiguous() -> None:
    """A media path fits files in several folders, or several uploads of one name, and the first was used.

    Fix: Set the media folder to the one that the trainer uses, or drop the uploads in the order of their paths.
    """


@declared(NOTE)
def frame_rate_assumed() -> None:
    """A video is stored as frames, which have no frame rate, so one was assumed.

    Fix: Store it as a video file if the recipe samples by time.
    """


@declared(WARNING)
def frame_sizes_differ() -> None:
    """The frames of one video differ in size. The first frame's size was used for all.

    Fix: Resize the frames to one size.
    """


@declared(WARNING, once=True)
def template_unknown() -> None:
    """No known chat template's markers are in a batch's ids, so its turns are unknown and its labels were not checked
    against them.

    Fix: Pass the trainer's own transformers tokenizer or processor, whose chat template is then used.
    """


@declared(NOTE)
def prompt_assumed() -> None:
    """Captions were checked as conversations, each the answer to the prompt that you gave. No trainer adds that prompt
    to stored rows by itself.

    Fix: Write the same prompt into the rows, or have your own code add it, before you train.
    """
