"""Feature counts are held to real processors and to the models' own encoders."""

from functools import cache
from random import Random

import numpy as np
import pytest
from PIL import Image

from tests.dumps.batches import IMAGE, PAD, PICTURE, QWEN, chat, codes, padded
from tests.recipes import trl_processors
from tests.recipes.trl_processors import CHATML, blocks, chatml
from vlm_inspector import guard, inspect_batch
from vlm_inspector.findings import Severity, any_as_bad_as
from vlm_inspector.render.terminal import print_inspection

FAMILIES = ["llava", "llava_next", "onevision", "pixtral", "gemma3", "idefics3", "internvl", "qwen"]
# These batches label every token, and some of their templates end no answer.
LABELS = ["prompt-labelled", "media-labelled", "template-labelled", "stop-token-unlabelled", "truncated-answer"]


@cache
def processor_of(name):
    import transformers as t

    if name != "idefics3":
        return trl_processors.BUILDERS[name](t)
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    words = trl_processors.tokenizer([*CHATML, "<global-img>", *tiles])
    images = t.Idefics3ImageProcessor(size={"longest_edge": 256}, max_image_size={"longest_edge": 64})
    return t.Idefics3Processor(images, words, image_seq_len=4, chat_template=chatml(blocks("<image>")))


def collated(processor, sizes, **settings):
    answer = {"role": "assistant", "content": [{"type": "text", "text": "A red cat."}]}
    questions = [[*({"type": "image"} for _ in row), {"type": "text", "text": "What is it?"}] for row in sizes]
    texts = [processor.apply_chat_template([{"role": "user", "content": each}, answer]) for each in questions]
    images = [[Image.new("RGB", size, "red") for size in row] for row in sizes]
    batch = dict(processor(images=images, text=texts, padding=True, return_tensors="pt", **settings))
    return batch | {"labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}


def media_of(result):
    return [media for row in result.to_dict()["rows"] for media in row["media"]]


def less_one_placeholder(batch):
    """Without the column in which the first row has its third placeholder."""
    placeholder = np.bincount(batch["input_ids"][0]).argmax()
    at = np.flatnonzero(batch["input_ids"][0] == placeholder)[2]
    shape = batch["input_ids"].shape
    kept = [column for column in range(shape[1]) if column != at]
    return {name: value[:, kept] if getattr(value, "shape", 0) == shape else value for name, value in batch.items()}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_processors_batch_is_counted_and_sound(name, tmp_path):
    processor, random = processor_of(name), Random(name)
    processor.save_pretrained(tmp_path)
    for images in ([1, 1], [2, 1], [1]):
        sizes = [[(random.randint(40, 700), random.randint(40, 700)) for _ in range(count)] for count in images]
        batch = collated(processor, sizes)
        for source in (processor, tmp_path):
            result = inspect_batch(batch, source, ignore=LABELS)
            assert result.findings == []
            assert media_of(result)
            assert all(each["features"] == each["placeholders"] for each in media_of(result))

    short, found = less_one_placeholder(batch), []
    result = inspect_batch(short, tmp_path, ignore=LABELS)
    assert [each.code for each in result.findings] == ["feature-count-mismatch"]
    assert [each["features"] - each["placeholders"] for each in media_of(result)] == [1]
    guard(dict, processor, ignore=LABELS, on_finding=found.append)(short)
    assert found == result.findings


def tiny_model(name, processor):
    import transformers as t

    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = t.LlamaConfig(vocab_size=len(processor.tokenizer), num_key_value_heads=1, **small)
    shared = {"text_config": text, "image_token_index": processor.image_token_id, "vision_feature_layer": -1}
    clip = t.CLIPVisionConfig(image_size=336, patch_size=14, **small)
    if name == "llava":
        return t.LlavaModel(t.LlavaConfig(vision_config=clip, **shared))
    if name == "llava_next":
        return t.LlavaNextModel(t.LlavaNextConfig(vision_config=clip, **shared))
    siglip = t.SiglipVisionConfig(image_size=384, patch_size=14, **small)
    return t.LlavaOnevisionModel(t.LlavaOnevisionConfig(vision_config=siglip, **shared))


@pytest.mark.parametrize("name", ["llava", "llava_next", "onevision"])
def test_the_count_is_the_encoders(name):
    processor = processor_of(name)
    batch = collated(processor, [[(1700, 1300)], [(333, 90), (90, 700)]])
    names = ["pixel_values", "image_sizes", "batch_num_images"]
    made = tiny_model(name, processor).get_image_features(**{each: batch[each] for each in names if each in batch})
    result = inspect_batch(batch, processor)
    assert sum(each["features"] for each in media_of(result)) == sum(map(len, made.pooler_output))


def test_a_processor_that_forgets_the_class_token_is_found():
    import transformers

    processor = trl_processors.llava(transformers)
    processor.num_additional_image_tokens = 0
    (finding,) = inspect_batch(collated(processor, [[(64, 64)]]), processor, ignore=LABELS).findings
    assert "575 image placeholders in 1 block, and pixel_values makes 576 features" in finding.message


def test_gemmas_crops_and_onevisions_video():
    gemma, onevision = processor_of("gemma3"), processor_of("onevision")
    crops = {"pan_and_scan_min_crop_size": 256, "pan_and_scan_max_num_crops": 4}
    batch = collated(gemma, [[(900, 300)]], do_pan_and_scan=True, pan_and_scan_min_ratio_to_activate=1.2, **crops)
    assert [each["features"] for each in media_of(inspect_batch(batch, gemma))] == [256] * 4

    text = "<|im_start|>user\n<video>Why?<|im_end|><|im_start|>assistant\nSo.<|im_end|>"
    batch = dict(onevision(videos=[np.ones((3, 40, 40, 3), np.uint8)], text=[text], return_tensors="pt"))
    result = inspect_batch(batch | {"labels": batch["input_ids"]}, onevision, ignore=LABELS)
    assert (result.findings, media_of(result)[0]["features"]) == ([], 3 * 196 + 1)


@pytest.mark.parametrize("name", ["llava", "llava_next", "pixtral"])
def test_pixels_that_cannot_be_counted_are_no_all_clear(name):
    processor, found = processor_of(name), []
    batch = collated(processor, [[(64, 64)]])
    result = inspect_batch(batch, processor.tokenizer, ignore=LABELS)
    assert [each.code for each in result.findings] == ["not-checked"]
    assert any_as_bad_as(result.findings, Severity.ERROR)
    assert media_of(result)[0]["features"] is None
    guarded = guard(dict, processor.tokenizer, strict=True, ignore=LABELS, on_finding=found.append)
    guarded(batch), guarded(batch)
    assert found == result.findings


def test_the_terminal_prints_no_figure_that_was_not_counted(capsys):
    video = PICTURE.replace("image", "video")
    print_inspection(inspect_batch(padded([chat(f"{PICTURE}And {video}?", "Yes.")]), "qwen2-vl"))
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("24 placeholders, embeddings unknown") == 2
    assert "features are unknown, as the batch has no pixels or sizes" in printed
    assert "0 × 0" not in printed and "fps" not in printed


def test_a_recipes_name_counts_as_its_model_does():
    def batch(count):
        ids = [1, 2223, 725, 28747, *[-200] * count, 8602, 8048, 12738, 28747, 6005, 2]
        return {"input_ids": [ids], "labels": [[-100] * (count + 8) + ids[-2:]], "image_sizes": [[336, 336]]}

    assert codes(batch(1176), "llava-next") == codes(batch(1), "llava-next") == set()
    assert codes(batch(1175), "llava-next") == {"feature-count-mismatch"}
    result = inspect_batch(batch(1), "llava-next", max_length=512)
    assert [each.code for each in result.findings] == ["placeholder-unexpanded"]
    assert "limit" not in repr(result)


def test_internvls_own_collator_flags_its_dummy_views():
    picture = f"<img>{'<IMG_CONTEXT>' * 512}</img>"
    words = processor_of("internvl").tokenizer
    ids = words.encode(f"<|im_start|>user\n{picture}Why?<|im_end|>\n<|im_start|>assistant\nSo.<|im_end|>")
    batch = {"input_ids": [ids], "labels": [ids], "pixel_values": np.zeros((3, 3, 448, 448), np.float16)}
    assert codes(batch | {"image_flags": [1, 1, 0]}, words, ignore=LABELS) == set()
    assert codes(batch, words, ignore=LABELS) == {"placeholder-mismatch"}


def test_grids_in_another_order_than_the_rows():
    small = PICTURE.replace("<|image_pad|>", "", 8)
    batch = padded([chat(f"{PICTURE}A?", "Yes."), chat(f"{small}B?", "No.")])
    assert codes(batch | {"image_grid_thw": [[1, 8, 12], [1, 8, 8]]}) == set()
    assert codes(batch | {"image_grid_thw": [[1, 8, 8], [1, 8, 12]]}) == {"features-misplaced"}


def test_a_dummy_image_is_counted_too():
    ids, labels = chat("Hi", "Hello.")
    dummy = QWEN.encode(PICTURE)
    batch = {
        "input_ids": [ids + dummy],
        "labels": [labels + [-100] * 26],
        "attention_mask": [[1] * len(ids) + [0] * 26],
    }
    assert dummy.count(IMAGE) == 24 and PAD not in dummy
    assert codes(batch | {"image_grid_thw": [[1, 8, 12]]}) == set()
    assert codes(batch | {"image_grid_thw": [[1, 8, 8]]}) == {"placeholder-mismatch"}
