"""What a `Seen:` fragment cannot say: signs that depend on their context, and failures that are not the data's.

All text here is in lower case.
"""

import re
from collections.abc import Iterator

# Among the faults that share a message, these come first, in this order.
COMMONEST = (
    *("truncated-media", "placeholder-mismatch", "media-missing", "over-length", "role-order", "no-labels"),
    "unreadable-row",
)

_MEDIA = r"\.(?:jpe?g|png|webp|bmp|gif|tiff?|heic|avif|mp4|avi|mov|mkv|webm|wav|mp3|flac)\b"
_OPENS_MEDIA = r"pil/|image\.open|av\.open|av/container|decord|load_(?:image|video|audio|file)|fetch_(?:image|video)"
_LOADS_MODEL = r"from_pretrained|_load_state_dict|load_checkpoint|configuration_utils"
_DEAD_LOSS = r"\b(?:eval_|train_)?loss\W{0,4}(?:is |of |becomes )?(?:0(?:\.0*)?|zero|nan)(?![\w.])|\bnan loss|^nan$"
_EPOCH_ENDED = "not to be a single sample in your epoch_iterator"
_KNOWN_ROLE = r"(?:user|human|assistant|gpt|system|tool\w*|function\w*|observation)'"

# A code, what the message holds, and what the innermost frames hold.
_FAULTS = (
    ("media-missing", r"incorrect image source|incorrect format used for (?:image|video)", ""),
    ("media-missing", rf"(?:not found|not exist|no such file|not a file).{{0,300}}{_MEDIA}", ""),
    ("media-missing", rf"{_MEDIA}\W{{0,3}}(?:is |was |does )?(?:not found|not exist)", ""),
    ("truncated-media", r"value tensor of shape \[3, \d+\] cannot be broadcast", ""),
    (
        "placeholder-mismatch",
        r"indexerror|stopiteration|nonetype",
        r"get_rope_index|cur_image_idx|grid_thw|image_index",
    ),
    ("placeholder-mismatch", r"number of \S+ (?:tokens|tags|placeholders).{0,80} (?:from|to|than) num_images", ""),
    ("over-length", r"(?:prompt|sequence|input) is too long|sequence_length=\d+ is larger than", ""),
    ("mixed-column-types", r"unsupported cast from", ""),
    ("role-order", r"keyerror: '(?:user|assistant|human|gpt)'", ""),
    (
        "unknown-role",
        rf"(?:invalid role tag|assertionerror: message:).{{0,1000}}'(?:role|from)': '(?!{_KNOWN_ROLE})",
        "",
    ),
    ("unreadable-row", r"assertionerror: message: .*'content': none", ""),
    ("unreadable-row", r"'nonetype' object has no attribute '(?:count|replace|strip)'", r"content|value"),
    ("media-corrupt", r"error reading ", r"decord"),
    ("special-token-in-text", _EPOCH_ENDED, ""),
    ("no-labels", _DEAD_LOSS, ""),
)

_FILE = "A file that is no picture or video was not found. Check its path, and the folder in which the trainer starts."
_CHECKPOINT = "The checkpoint could not be loaded. Check its path and its files, and that transformers is new enough."
_VERSIONS = "A library is missing, or the versions of two do not fit. Install those that the trainer asks for."
# What to tell the user, what the message holds, and what the innermost frames hold.
_OTHER_CAUSES = (
    (_VERSIONS, r"modulenotfounderror|importerror|packagenotfounderror|undefined symbol|no module named", ""),
    (_VERSIONS, r"unexpected keyword argument|module '[\w.]+' has no attribute|config' object has no attribute", ""),
    (_VERSIONS, r"is required as a model input|is only for image models|recomputed values for the following", ""),
    (
        _CHECKPOINT,
        r"repo id must|not a valid model identifier|unrecognized (?:model|configuration|processing)|safetensorerror"
        r"|does not recognize this architecture|loading state_dict|gated ?repo|does not appear to have a file named"
        r"|can't load (?:the )?(?:tokenizer|configuration|image processor|processor)|processor was not found"
        r"|failed to load tokenizer",
        "",
    ),
    (_CHECKPOINT, "not found", "snapshot_download"),
    ("The model does not fit into memory as it loads. Shard it or quantize it.", "out of memory", _LOADS_MODEL),
    (_CHECKPOINT, r"jsondecodeerror|oserror|filenotfounderror", _LOADS_MODEL),
    (
        "The trainer refuses its settings. Correct the one that it names.",
        r"not used by the hfargumentparser|unrecognized arguments|remaining_argv|error: argument |undefined dataset"
        r"|template \S+ does not exist|deepspeed config|output directory .{0,200}exists"
        r"|target modules? .{0,200}not (?:found|supported)"
        r"|please (?:explicitly )?(?:pass|set|specify) .{0,40}(?:model_type|template)",
        "",
    ),
    (
        "The GPU, its driver or the precision does not fit this run. Check the machine and the dtype.",
        r"cuda driver|nvidia driver|no cuda gpus|no kernel image|invalid device ordinal|support bf16|ecc error"
        r"|not compiled with cuda|flashattention only supports?|unscale fp16|same dtype|expected scalar type"
        r"|to be on the same device|cuda_home|error building extension",
        "",
    ),
    (
        "No trained weight takes part in the loss. Check what is frozen, and gradient checkpointing.",
        r"does not require grad|marked? (?:a variable |as )ready",
        "",
    ),
    (
        "The disk is full, or a folder cannot be written. Check the output folder, the caches and /dev/shm.",
        r"no space left|disk quota|read-only file system|insufficient shared memory",
        "",
    ),
    ("The output folder cannot be made. Check its path.", r"errno", r"makedirs|mkdir"),
    (
        "A server or another rank could not be reached. Check the network and the port.",
        r"address already in use|eaddrinuse|couldn't connect to|offlinemodeisenabled|localentrynotfound"
        r"|distnetworkerror|host='(?:huggingface|www\.modelscope)",
        "",
    ),
    ("The run was stopped from outside.", r"keyboardinterrupt|got signal: (?:1|2|15)\b|due to time limit", ""),
)

_SWAP = "It then trains on a random other row, so the run goes on."
_NOTES = (
    ("failed to load image", f"InternVL prints this for any failure of an image row, truncation included. {_SWAP}"),
    ("data fetch error", f"MiniCPM-V prints this for any failure of a row. {_SWAP}"),
    ("randomly selected|failed to retrieve the dataset", "ms-swift prints this for any failure of a row."),
    ("long sequence with length", 'NeMo logs "dropped", but keeps the row.'),
    (r"input_embeds\[selected", "InternVL zeroes the whole batch's loss when placeholders fall short of features."),
    ("out of memory", "The batch size and the model's size cause this too. A long row does if it comes late in a run."),
    (
        _EPOCH_ENDED,
        "Either no row is left, or the collator ran out of pictures, which ends the epoch without an error.",
    ),
    ("watchdog caught", "This only says that a rank stopped answering. Look for that rank's own error above it."),
    ("childfailederror", "The launcher only says that a rank failed. That rank's own error stands above it."),
    (
        _DEAD_LOSS,
        "A loss of 0 is often NaN: the mean over no labels is NaN, and the transformers Trainer hides it from its log.",
    ),
    (_DEAD_LOSS, "The learning rate and fp16 overflow cause NaN too, so a clean audit does not explain it."),
)

only_passes_on = re.compile(
    r"childfailederror|calledprocesserror|processraisedexception|datasetgenerationerror|distbackenderror|ncclerror"
    r"|caught \w+ in|got signal: 15|subprocesses has abruptly died|connection (?:closed|reset) by peer|^stopiteration$"
).search
has_other_causes_too = re.compile(f"out of memory|{_EPOCH_ENDED}|{_DEAD_LOSS}").search


def faults_in(message: str, frames: list[str]) -> Iterator[tuple[str, str]]:
    """Each code, with the words that point to it."""
    for code, said, place in _FAULTS:
        if (found := re.search(said, message)) and re.search(place, " ".join(frames[-2:])):
            yield code, found[0][:80]


def other_cause(message: str, frames: list[str]) -> str | None:
    """Why the run failed, if that is known and is not its data."""
    where = " ".join(frames)
    if not re.search(r"got signal: 15|invalid role tag|tokens in \[", message):  # a consequence, or it quotes a row
        for cause, said, place in _OTHER_CAUSES:
            if re.search(said, message) and re.search(place, where):
                return cause
    is_missing = re.search(r"no such file or directory: \S|unable to find '", message)
    is_of_media = re.search(_MEDIA, message) or re.search(_OPENS_MEDIA, where)
    has_other_name = re.search(r"\w\.[a-z]\w{1,11}\b['\"]|/bin/|'\w+'$", message)
    return _FILE if is_missing and not is_of_media and (has_other_name or frames) else None


def notes_on(text: str) -> list[str]:
    return [note for said, note in _NOTES if re.search(said, text)]
