"""Tokens are aligned to a Sample under templates that the aligner has never heard of."""

from random import Random

import pytest

from vlm_inspector.checks import check_tokens
from vlm_inspector.encoding import IGNORE, NO_MEDIA, Intent, Kind
from vlm_inspector.readback.alignment import Aligner, Meant, label
from vlm_inspector.readback.cuts import kept_stretches
from vlm_inspector.readback.frame import PROBE, frame_of
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.sample import ASSISTANT, SYSTEM, USER, Media, Sample, Turn
from vlm_inspector.vocab import numbered, qwen_vocabulary

VOCABULARY = qwen_vocabulary(numbered(151_643, ("<go>", "<halt>", "<pic>", "<|vision_start|>", "<|vision_end|>")))
PICTURE = VOCABULARY.added["<pic>"]
# What opens and closes a turn of each role, and what stands for a picture.
TEMPLATES = {
    "marked": (
        {role: (f"<go>{role}\n", "<halt>\n") for role in (SYSTEM, USER, ASSISTANT)},
        "<|vision_start|>{}<|vision_end|>",
    ),
    "worded": ({SYSTEM: ("", "\n\n"), USER: ("USER: ", " "), ASSISTANT: ("ASSISTANT:", "<halt>")}, "{}"),
    "bracketed": ({SYSTEM: ("[SYS]", "[/SYS]"), USER: ("[INST]", "[/INST]"), ASSISTANT: ("", "<halt>")}, "{}\n"),
}
WORDS = ("a", "user", "assistant", "1", "pic", "halt", "Yes", "é", "中文", "two words", "go")


def encoded(template, turns, count=4):
    """Ids, and labels on each answer and its stop token."""
    frames, block = TEMPLATES[template]
    ids, labels = [], []
    for turn in turns:
        opening, closing = frames[turn.role]
        for text in (opening, turn.text.replace("<image>", block.format("<pic>" * count)) + closing):
            own = VOCABULARY.encode(text)
            ids += own
            labels += own if turn.role == ASSISTANT and text is not opening else [IGNORE] * len(own)
    return ids, labels


def aligned(template, sample, written=None):
    probes = [encoded(template, turns)[0] for turns in (PROBE[1:], PROBE)]
    frame = frame_of([VOCABULARY.decode(ids).encode() for ids in probes], frozenset(probes[1]))
    ids, labels = encoded(template, written or sample.turns)
    meant = Meant([Intent.TRAIN if turn.role == ASSISTANT else Intent.IGNORE for turn in sample.turns])
    encoding = Aligner(Lexicon(VOCABULARY), frame, {PICTURE: "image"}).encoding(sample, ids, meant, None)
    label(encoding, ids, labels)
    assert (encoding.input_ids(), encoding.labels()) == (ids, labels)
    return encoding


def text_of(encoding, turn):
    ids = encoding.full_ids()
    own = [ids[span.start : span.stop] for span in encoding.spans if span.turn == turn and span.kind is Kind.TEXT]
    return "".join("".join(map(VOCABULARY.decode, own)).split())


@pytest.mark.parametrize("template", TEMPLATES)
def test_random_rows_have_each_text_and_picture_in_its_turn(template):
    random = Random(0)
    for _ in range(300):
        turns = [Turn(SYSTEM, "Be brief")] * random.randint(0, 1)
        for _ in range(random.randint(1, 3)):
            words = random.choices([*WORDS, "<image>", "<image>", "<image>"], k=random.randint(1, 3))
            turns += [Turn(USER, random.choice(["", " "]).join(words)), Turn(ASSISTANT, random.choice(WORDS))]
        marked = [number for number, turn in enumerate(turns) for _ in range(turn.text.count("<image>"))]
        sample = Sample(turns, [Media("image", "picture", "")] * len(marked))
        encoding = aligned(template, sample)

        assert [span.start for span in encoding.spans[1:]] == [span.stop for span in encoding.spans[:-1]]
        assert [text_of(encoding, at) for at in range(len(turns))] == [
            "".join(turn.text.replace("<image>", "").split()) for turn in turns
        ]
        assert [(run.media, run.count) for run in encoding.runs] == [(at, 4) for at in range(len(marked))]
        assert list({span.media: span.turn for span in encoding.spans if span.kind is Kind.MEDIA}.values()) == marked
        assert check_tokens(sample, encoding, VOCABULARY) == []


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("dropped", [(0,), (1, 2), (3, 4)])
def test_a_dropped_turn_has_no_tokens(template, dropped):
    texts = ["You are a pirate.", "First question?", "First answer.", "Second question?", "Second answer."]
    turns = [Turn(turn.role, text) for turn, text in zip(PROBE, texts, strict=True)]
    encoding = aligned(template, Sample(turns), [turn for at, turn in enumerate(turns) if at not in dropped])

    assert {span.turn for span in encoding.spans} == set(range(5)) - set(dropped)


def test_a_typed_placeholder_stands_for_no_file():
    sample = Sample([Turn(USER, "A <pic> and <image>"), Turn(ASSISTANT, "Yes.")], [Media("image", "picture", "")])

    assert [(run.media, run.count) for run in aligned("marked", sample).runs] == [(NO_MEDIA, 1), (0, 4)]


def test_negative_ids_of_several_kinds_are_one_picture_in_a_row_without_video():
    ids = [-301, *[-300] * 12, -302, *VOCABULARY.encode("\nWhat?")]
    sample = Sample([Turn(USER, "<image>What?")], [Media("image", "picture", "")])
    frame = frame_of([VOCABULARY.decode(encoded("marked", PROBE)[0]).encode()], frozenset())
    encoding = Aligner(Lexicon(VOCABULARY), frame, {}).encoding(sample, ids, Meant([Intent.IGNORE]), None)

    assert [(run.media, run.count) for run in encoding.runs] == [(0, 1), (0, 12), (0, 1)]


def test_what_truncation_kept_is_found():
    random = Random(0)
    for _ in range(300):
        whole = random.choices(range(4), k=random.randint(1, 40))
        cut = [token for token in whole if random.random() < 0.7]
        kept = kept_stretches(whole, whole, cut, cut)

        assert [token for start, stop in kept for token in whole[start:stop]] == cut
    assert kept_stretches([1, 2, 3, 2, 4, 5], [0] * 6, [1, 2, 4, 5], [0] * 4) == [(0, 2), (4, 6)]
    assert kept_stretches([1, 2], [0, 0], [2, 1], [0, 0]) is None
