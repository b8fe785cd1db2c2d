"""minicpm-v-2 takes the user's tokenizer, so these tests train a stand-in."""

import json

import pytest
import sentencepiece

from tests.support import sample_of, sized_image
from vlm_inspector import InspectorError
from vlm_inspector.encoding import IGNORE
from vlm_inspector.pipeline import Inspection, encode
from vlm_inspector.recipes import load_recipe
from vlm_inspector.recipes.minicpm import TAGS
from vlm_inspector.sample import Turn

END = 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["What is it? A cat. And now? A dog. <用户> <AI>"] * 20),
        model_prefix=str(folder / "tokenizer"),
        model_type="bpe",
        vocab_size=310,
        byte_fallback=True,
        user_defined_symbols=list(TAGS),
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    added = {model.piece_to_id(tag): {"content": tag} for tag in TAGS}
    (folder / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
    return folder


@pytest.fixture
def recipe(folder):
    return load_recipe("minicpm-v-2", {"tokenizer": str(folder), "query_num": 3})


def test_ids_and_labels(recipe, folder):
    model = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    user, assistant, cat, dog = model.encode(["<用户>", "<AI>", "A cat.", "A dog."])
    image = [model.piece_to_id("<image>"), 0, 0, 0, model.piece_to_id("</image>")]
    first = [*user, *image, *model.encode("\nWhat is it?"), *assistant]
    second = [*user, *model.encode("And now?"), *assistant]

    sample = sample_of("<image>\nWhat is it?", "A cat.", "And now?", "A dog.", media=[sized_image(100, 100)])
    encoding = recipe.encode(sample)

    assert encoding.input_ids() == [*first, *cat, *second, *dog, END]
    ignored_first, ignored_second = [IGNORE] * (len(first) - 1), [IGNORE] * (len(second) - 1)
    assert encoding.labels() == [*ignored_first, *cat, END, *ignored_second, *dog, END, IGNORE]


def test_batch_has_a_bound_for_each_view_and_no_sizes(recipe):
    result = Inspection([sample_of("<image>", "A cat.", media=[sized_image()])], recipe, collate=True).to_dict()
    assert [end - start for start, end in result["batch"]["image_bound"][0]] == [3, 3, 3]
    assert result["batch"]["tgt_sizes"] == [[]]
    assert "trainer-cannot-run" in [finding["code"] for finding in result["recipe_findings"]]


@pytest.mark.parametrize("turn", [Turn("system", "Be brief."), Turn("user", "")])
def test_a_system_turn_or_an_empty_one_is_rejected(recipe, turn):
    sample = sample_of("<image>", "A cat.", "And now?", "A dog.", media=[sized_image()])
    sample.turns[2] = turn
    assert "turn 3" in encode(sample, recipe)[1].why


def test_it_asks_for_the_tokenizer():
    with pytest.raises(InspectorError, match="Set the option `tokenizer`"):
        Inspection([sample_of("<image>", "A cat.", media=[sized_image()])], load_recipe("minicpm-v-2"))
