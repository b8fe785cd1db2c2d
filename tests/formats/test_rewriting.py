"""Edited turns go back into a row of any layout, and nothing else in it changes."""

import json
import random

import pytest
from msgspec.structs import asdict, replace

from vlm_inspector.formats.layouts import Reading, to_sample
from vlm_inspector.formats.layouts.rewriting import EditedMedia, EditedTurn, rewritten
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.formats.pasted import PastedRows
from vlm_inspector.sample import Origin


def said(*texts, keys=("role", "content"), roles=("user", "assistant")):
    return [{keys[0]: roles[at % 2], keys[1]: text} for at, text in enumerate(texts)]


def parts(media, text):
    return [media, {"type": "text", "text": text}]


LLAVA = {"keys": ("from", "value"), "roles": ("human", "gpt")}
TEXTS, FILES = ("<image>Q1", "A1", "<image>Q2", "A2"), ["a.png", "b.png"]
ANSWER = [{"type": "text", "text": "A1"}]
ROUNDS = {
    "llava": {"id": 7, "image": FILES, "conversations": said(*TEXTS, **LLAVA)},
    "messages": {"messages": [turn | {"loss": False} for turn in said(*TEXTS)], "images": FILES, "system": "S"},
    "as a string": {"messages": json.dumps(said(*TEXTS)), "images": FILES},
    "as columns": {"messages": {"role": ["user", "assistant"] * 2, "content": [*TEXTS]}, "images": FILES},
    "qwen-vl": {"conversations": said("<img>a.png</img>Q1", "A1", "<img>b.png</img>Q2", "A2", keys=("from", "value"))},
    "minicpm": {
        "image": {"<image_00>": "a.png", "<image_01>": "b.png"},
        "conversations": said("<image_00>Q1", "A1", "<image_01>Q2", "A2"),
    },
    "bare parts": said(
        parts({"type": "image", "image": "a.png", "max_pixels": 9}, "Q1"),
        "A1",
        parts({"type": "image", "image": "b.png"}, "Q2"),
        "A2",
    ),
    "openai": {
        "messages": said(
            parts({"type": "image_url", "image_url": {"url": "a.png"}}, "Q1"),
            ANSWER,
            parts({"type": "image_url", "image_url": {"url": "b.png"}}, "Q2"),
            "A2",
        )
    },
    "trl": {
        "messages": said(parts({"type": "image"}, "Q1"), ANSWER, parts({"type": "image"}, "Q2"), "A2"),
        "images": [{"path": name, "bytes": None} for name in FILES],
    },
    "prompt turns": {"prompt": said(*TEXTS)[:3], "completion": said(*TEXTS)[3:], "images": FILES},
    "alpaca": {"history": [TEXTS[:2]], "instruction": TEXTS[2], "input": "", "output": "A2", "images": FILES},
    "swift": {"history": [TEXTS[:2]], "query": TEXTS[2], "response": "A2", "images": FILES, "system": "S"},
    "pairs": {"conversation": [{"human": TEXTS[at], "assistant": TEXTS[at + 1]} for at in (0, 2)], "images": FILES},
    "texts": {
        "texts": [{"user": TEXTS[at], "assistant": TEXTS[at + 1], "source": at} for at in (0, 2)],
        "images": FILES,
    },
    "preference": {"messages": said(*TEXTS[:3]), "chosen": "A2", "rejected": "No", "images": FILES},
}
SINGLE = {
    "vqa": {"question": "Q1", "answers": ["A1", "other"], "image": "a.png"},
    "number": {"question": "Q1", "answer": 3, "image": "a.png"},
    "input": {"instruction": "Q1", "input": "more", "output": "A1"},
    "chosen parts": {"prompt": said("Q1"), "chosen": said("", ANSWER)[1:], "rejected": said("", "No")[1:]},
    "strings": {"prompt": "Q1", "completion": "A1"},
    "calls": {"messages": [*said("Q1"), {"role": "assistant", "content": None, "tool_calls": [{"name": "f"}]}]},
}
ROWS = json.loads(json.dumps(ROUNDS | SINGLE))


def read(row):
    return to_sample(row, Reading(), Origin())


def written(row, turns, media):
    return rewritten(row, read(row), Reading(), turns, media).raw


def opened(row):
    sample = read(row)
    turns = [EditedTurn(**asdict(turn), was=at) for at, turn in enumerate(sample.turns)]
    return turns, [EditedMedia(media.kind, at, media.source) for at, media in enumerate(sample.media)]


@pytest.mark.parametrize("name", ROWS)
def test_only_the_edited_text_changes(name):
    row = ROWS[name]
    turns, media = opened(row)
    assert written(row, turns, media) == row
    edited = [replace(turn, text=turn.text.replace("Q1", "Why?")) for turn in turns]
    assert json.dumps(written(row, edited, media)) == json.dumps(row).replace("Q1", "Why?")


@pytest.mark.parametrize("name", ROUNDS)
def test_random_edits_read_back_with_each_file_at_its_marker(name):
    chance = random.Random(name)
    for _ in range(20):
        turns, media = opened(ROWS[name])
        system, turns = turns[:-4], turns[-4:]
        rounds = [(turns[:2], media[:1]), (turns[2:], media[1:])]
        for number in range(chance.randrange(3)):
            pair = [EditedTurn("user", "<image>New"), EditedTurn("assistant", f"Answer {number}")]
            rounds.append((pair, [EditedMedia("image", None, f"{number}.png")]))
        rounds = chance.sample(rounds, chance.randint(1, len(rounds)))
        if chance.random() < 0.5:
            (question, answer), _ = rounds[0]
            rounds[0] = [replace(question, text="Bare"), answer], []
        turns = system + [turn for pair, _ in rounds for turn in pair]
        media = [file for _, files in rounds for file in files]
        sample = read(written(ROWS[name], turns, media))
        assert [(turn.role, turn.text) for turn in sample.turns] == [(turn.role, turn.text) for turn in turns]
        assert [each.source for each in sample.media] == [each.path for each in media]


def test_a_layout_says_when_it_has_no_place_for_an_edit():
    turns, media = opened(ROWS["vqa"])
    with pytest.raises(RowError, match="one question and its answer"):
        written(ROWS["vqa"], [*turns, EditedTurn("user", "More?")], media)


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows: "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps(rows, indent=4, ensure_ascii=False),
        lambda rows: json.dumps(rows, separators=(",", ":")),
        lambda rows: "\n".join(json.dumps(row, indent="\t") for row in rows),
    ],
)
def test_a_replaced_row_is_written_like_the_old_one(spell):
    rows = [{"question": "哪个?", "answer": "A", "id": 2**70} for _ in range(3)]
    pasted = PastedRows(spell(rows))
    rows[1]["answer"] = "B"
    assert pasted.with_row(1, pasted.row(1) | {"answer": "B"}) == spell(rows)
