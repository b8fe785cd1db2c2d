"""Keys of a row or a turn that only some trainers read."""

import pytest

import vlm_inspector
from tests.recipes.trl_processors import SMOL
from tests.support import llava_row, write_image

TOOLS = [{"type": "function", "function": {"name": "zoom"}}]


def talk(first=None, last=None, **columns):
    turns = [("user", "One?", None), ("assistant", "Red", first), ("user", "Two?", None), ("assistant", "Blue", last)]
    return {"messages": [{"role": role, "content": text, **(keys or {})} for role, text, keys in turns], **columns}


def inspected(row, recipe="ms-swift", **options):
    return vlm_inspector.inspect([row], recipe, options=options | ({"model": SMOL} if recipe == "trl" else {}))


def codes(result):
    return [finding.code for finding in result.rows[0].findings]


@pytest.mark.parametrize(
    ("row", "loss_scale", "trained"),
    [
        (talk({"loss": None, "loss_scale": None}), "default", "Red<|im_end|>\nBlue<|im_end|>\n"),
        (talk({"loss": False}), "default", "Blue<|im_end|>\n"),
        (talk({"loss_scale": 0}), "default", "Blue<|im_end|>\n"),
        (talk(last={"loss": False}), "default", "Red<|im_end|>\n<|im_end|>\n"),
        (talk({"loss": True}), "last_round", "Red<|im_end|>\nBlue<|im_end|>\n"),
        (talk({"loss_scale": 1}), "last_round", "Blue<|im_end|>\n"),
    ],
)
def test_ms_swift_honours_an_answers_own_loss(row, loss_scale, trained):
    result = inspected(row, loss_scale=loss_scale)

    labels = [label for label in result.rows[0].encoding.labels() if label >= 0]
    assert labels == result.recipe.vocabulary.encode(trained)
    assert codes(result) == []


def test_a_weight_is_named_and_a_wrong_one_spoils_only_its_row():
    assert codes(inspected(talk({"loss_scale": 2.5}))) == ["content-left-out"]
    assert "unreadable-row" in codes(inspected(talk({"loss_scale": "high"})))


def test_a_trainer_that_ignores_loss_says_so():
    assert codes(inspected(talk({"loss": False}), "llamafactory")) == ["needs-conversion"]
    assert codes(inspected(talk({"loss": True}), "llamafactory")) == []


def test_trl_names_tools_unless_they_are_empty():
    assert "not-checked" in codes(inspected(talk(tools=TOOLS), "trl"))
    for empty in ([], "", "[]", None):
        assert "not-checked" not in codes(inspected(talk(tools=empty), "trl"))


def test_trl_names_template_arguments():
    assert "not-checked" in codes(inspected(talk(chat_template_kwargs={"enable_thinking": False}), "trl"))


@pytest.mark.parametrize("recipe", ["llamafactory", "ms-swift"])
def test_audio_is_refused_as_audio(recipe):
    result = inspected(llava_row("<audio>What?", "Rain.", audios=["rain.wav"]), recipe)

    assert "has audio" in result.rows[0].rejection.why
    assert "placeholder-mismatch" not in codes(result)


@pytest.mark.parametrize(("key", "expected"), [("image", []), ("url", ["needs-conversion"])])
def test_ms_swift_reads_a_part_only_by_its_type(tmp_path, key, expected):
    row = talk()
    row["messages"][0]["content"] = [{"type": "image", key: str(write_image(tmp_path / "a.jpg"))}]

    assert codes(inspected(row)) == expected


def test_ms_swift_reads_question_and_answer_and_adds_the_marker_itself(tmp_path):
    image = str(write_image(tmp_path / "a.jpg"))

    result = inspected({"image": image, "question": "What?", "answer": "A cat."})

    marked = inspected(llava_row("<image>What?", "A cat.", image=image))
    assert result.rows[0].encoding.input_ids() == marked.rows[0].encoding.input_ids()
    assert "needs-conversion" not in codes(result)


def test_ms_swift_reads_prompt_and_completion_only_as_strings():
    turns = talk()["messages"]

    assert codes(inspected({"prompt": "What?", "completion": "A cat."})) == []
    assert codes(inspected({"prompt": turns[:1], "completion": turns[1:2]})) == ["needs-conversion"]


@pytest.mark.parametrize("recipe", ["nvila", "internvl"])
def test_a_system_key_that_the_trainer_never_reads_rejects_nothing(recipe):
    result = inspected(llava_row("What?", "A cat.", system_prompt="Be brief."), recipe)

    assert codes(result) == ["needs-conversion", "turn-dropped"]
    assert result.rows[0].findings[1].turn == 0
    assert (
        result.rows[0].encoding.input_ids()
        == inspected(llava_row("What?", "A cat."), recipe).rows[0].encoding.input_ids()
    )
