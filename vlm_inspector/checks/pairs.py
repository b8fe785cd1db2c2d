"""Preference pairs and tasks"""

from vlm_inspector.checks.registry import ERROR, WARNING, Hit, Stage, declared
from vlm_inspector.checks.words import listed
from vlm_inspector.encoding import Encoding, Stretch, shared_length
from vlm_inspector.findings import Finding
from vlm_inspector.sample import Media, Sample

CHOSEN, REJECTED = SIDES = ("chosen", "rejected")
PAIRS: Stage[tuple[Sample, Encoding | None]] = Stage()


@PAIRS.check(ERROR, ("truncated-answer", "truncated-media"))
def pair_identical(pair: tuple[Sample, Encoding | None]) -> Hit | None:
    """The model gets the same tokens for the chosen and the rejected side, as they are written or once they are cut.
    The pair teaches no preference, and its DPO loss stays at 0.693.

    Fix: Write a rejected answer that differs, or drop the row.
    """
    sample, chosen = pair
    rejected = chosen.rejected if chosen else None
    if media_differ(sample):
        return None
    if not (chosen and rejected):
        is_same = sample.turns == sample.rejected
        return Hit("The chosen and the rejected side are the same text.") if is_same else None
    if chosen.tokens == rejected.tokens:
        return Hit("The chosen and the rejected side are the same tokens, so the pair teaches no preference.")
    if not (chosen.is_cut or rejected.is_cut) or chosen.input_ids() != rejected.input_ids():
        return None
    at = first_difference(chosen, rejected)
    message = f"The sides first differ at token {at:,}, but the cut leaves them the same, so the pair teaches nothing."
    return Hit(message, "Raise the length limit, or shorten what the sides share.", positions=[(at, at + 1)])


@PAIRS.check(WARNING)
def pair_media_differ(pair: tuple[Sample, Encoding | None]) -> Hit | None:
    """The sides of a pair have different images or videos, so the preference is between pictures too. ms-swift gives
    `rejected_messages` no files but `rejected_images`.

    Fix: Unless that is meant, give both sides the same files.
    """
    sample = pair[0]
    if not (sample.rejected and media_differ(sample)):
        return None
    chosen, rejected = (listed(each.name for each in side.media) or "none" for side in (sample, sample.rejected_side))
    return Hit(f"The sides have different media: the chosen one has {chosen}, and the rejected one {rejected}.")


@declared(ERROR)
def pair_incomplete() -> None:
    """The run trains on preferences, and the row lacks its chosen or rejected answer, or its KTO label.

    Fix: Add what is missing, or keep the row out of this run.
    """


@declared(WARNING)
def chosen_longer() -> None:
    """The chosen answer is the longer one in at least 90% of the pairs, of 20 or more. The model can then win by
    writing more, whatever it says.

    Fix: Add pairs whose better answer is the shorter, or use a loss that divides by length, such as SimPO.
    """


@declared(WARNING)
def labels_one_sided() -> None:
    """Every KTO row has the same label, so the model sees nothing to tell good answers from bad ones.

    Fix: Add rows with the other label.

    Seen: `Your dataset only has one preference type`
    """


@declared(ERROR)
def mixed_tasks() -> None:
    """The rows are for different tasks, such as pairs among supervised conversations. A run trains one task, and
    drops, misreads or stops at the other rows.

    Fix: Split the dataset, or set the option task to see what that run does with each row.
    """


def first_difference(chosen: Encoding, rejected: Encoding) -> int:
    """How many positions the uncut sides have in common at their start."""
    return shared_length(chosen.full_ids(), rejected.full_ids())


def of_both(chosen: list[Finding], rejected: list[Finding], encoding: Encoding | None) -> list[Finding]:
    """What both sides have is said once, and the rest under its side's name."""
    if not (chosen or rejected):
        return []
    common = first_difference(encoding, encoding.rejected) if encoding and encoding.rejected else 0

    def identity(finding: Finding) -> tuple[str, str | tuple[Stretch, ...]]:
        is_shared = finding.positions and finding.positions[-1][1] <= common
        return finding.code, tuple(finding.positions) if is_shared else finding.message

    on_both = set(map(identity, chosen)) & set(map(identity, rejected))
    only_rejected = [finding for finding in rejected if identity(finding) not in on_both]
    for side, findings in zip(SIDES, (chosen, only_rejected), strict=True):
        for finding in findings:
            if identity(finding) not in on_both:
                finding.side, finding.message = side, f"{side.capitalize()} side: {finding.message}"
    return chosen + only_rejected


def media_differ(sample: Sample) -> bool:
    other = sample.rejected_side.media
    return other is not sample.media and list(map(_file, other)) != list(map(_file, sample.media))


def _file(media: Media) -> object:
    found = media.source if media.location is None else media.location
    return found if isinstance(found, str | bytes) else id(found)
