"""Clean rows, and a way to plant each fault in one."""

import random

from msgspec.structs import replace

from tests.support import sample_of, sized_image
from vlm_inspector.findings import Severity
from vlm_inspector.pipeline import inspect_sample
from vlm_inspector.sample import Remark, Turn

QUESTIONS = ("What is it?", "Describe the scene, briefly.", "Wie viele Katzen?", "这是什么？", "Count them:\n1, 2, 3")
ANSWERS = ("A cat.", "There are 3 dogs, asleep.", "The sign says “café”.", "No; x < y > z.", "It is a box 📦")
SIZES = ((640, 480), (500, 500), (480, 640), (800, 450))


def clean_sample(seed=0, rounds=2):
    pick = random.Random(seed)
    texts = [pick.choice(texts) for _ in range(rounds) for texts in (QUESTIONS, ANSWERS)]
    return sample_of(f"<image>\n{texts[0]}", *texts[1:], media=[sized_image(*pick.choice(SIZES))])


def found(recipe, sample, **options):
    """The codes of the errors and warnings, causes first."""
    findings = inspect_sample(sample, recipe.changed(options) if options else recipe).findings
    return [finding.code for finding in findings if finding.severity is not Severity.NOTE]


def with_text(sample, turn, change):
    turns = list(sample.turns)
    turns[turn] = replace(turns[turn], text=change(turns[turn].text))
    return replace(sample, turns=turns)


def with_image(sample, **fields):
    return replace(sample, media=[replace(sample.media[0], **fields)])


def unopened(sample, code):
    return with_image(sample, width=0, height=0, problem=Remark(code, "photo.jpg cannot be opened"))


def typed_stop_token(sample, recipe):
    stop = next(token for token in ("<|im_end|>", "<|eot_id|>", "</s>") if token in recipe.control_tokens)
    return with_text(sample, 0, lambda text: f"{text} What does {stop} mean?")


# Each takes a clean sample of two rounds and the recipe.
PLANTS = {
    "placeholder-mismatch": lambda sample, _: with_text(sample, 0, lambda text: f"<image>\n{text}"),
    "special-token-in-text": typed_stop_token,
    "empty-answer": lambda sample, _: with_text(sample, 3, lambda _: ""),
    "role-order": lambda sample, _: replace(sample, turns=[*sample.turns, Turn("user", "And?"), Turn("user", "Well?")]),
    "unknown-role": lambda sample, _: replace(sample, turns=[*sample.turns[:2], Turn("tool", "42"), sample.turns[3]]),
    "unreadable-row": lambda sample, _: replace(sample, turns=[], media=[], unreadable="line 3 is not JSON"),
    "box-out-of-frame": lambda sample, _: with_text(sample, 3, lambda _: "Here <box>(500,400),(100,600)</box>"),
    "media-missing": lambda sample, _: unopened(sample, "media-missing"),
    "media-corrupt": lambda sample, _: unopened(sample, "media-corrupt"),
    "media-size-mismatch": lambda sample, _: with_image(sample, declared_size=(123, 456)),
    "exif-rotated": lambda sample, _: with_image(sample, orientation=6),
    "extreme-aspect-ratio": lambda sample, _: with_image(sample, width=1260, height=56),
    "tiny-image": lambda sample, _: with_image(sample, width=27, height=40),
    "huge-image": lambda sample, _: with_image(sample, width=10_000, height=9_000),
}
