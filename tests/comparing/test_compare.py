import json
from random import Random

import pytest

import vlm_inspector
from tests.random_text import random_turns
from tests.support import llava_row, sample_of, sized_image, sized_video, write_image
from vlm_inspector import InspectorError
from vlm_inspector.comparing import Comparison
from vlm_inspector.comparing.curves import scaled
from vlm_inspector.comparing.diff import differs
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.media import Locator, measure
from vlm_inspector.recipes import load_recipe
from vlm_inspector.render.curves import draw_curves
from vlm_inspector.sample import Sample, Turn

SAMPLE = sample_of("<image>\nWhat is it?", "A cat.", "Sure?", "Yes.", media=[sized_image()])


def compared(*choices, sample=SAMPLE):
    return Comparison(sample, [load_recipe(*choice) for choice in choices])


def test_equal_columns_do_not_differ():
    assert not differs(compared(["nvila"], ["nvila", {"num_video_frames": 2}]).diff())


def test_fewer_tiles_differ_in_one_run():
    (hunk,) = [
        hunk for hunk in compared(["internvl"], ["internvl", {"max_dynamic_patch": 1}]).diff() if hunk.kind != "same"
    ]
    assert (hunk.kind, [item.count for item in hunk.left + hunk.right]) == ("tokens", [3328, 256])


def test_masked_history_differs_in_labels_only():
    comparison = compared(["llamafactory"], ["llamafactory", {"mask_history": True}])
    (hunk,) = [hunk for hunk in comparison.diff() if hunk.kind != "same"]
    assert hunk.kind == "labels"
    assert comparison.columns[0].recipe.vocabulary.decode([item.token for item in hunk.left]) == "A cat.<|im_end|>\n"


def test_one_id_with_two_meanings_differs():
    sample = sample_of("<img>", "Yes.")  # 151646 is <img> for InternVL and [BOS] for NVILA
    other = sample_of("[BOS]", "Yes.")
    left, right = compared(["internvl"], sample=sample), compared(["nvila"], sample=other)
    left.columns += right.columns
    assert all(item.token != 151646 for hunk in left.diff() if hunk.kind == "same" for item in hunk.left)


def test_a_diff_accounts_for_every_token_of_both_sides():
    random = Random(0)
    for _ in range(100):
        sample = Sample([Turn(*turn) for turn in random_turns(random, ["<image>"])], [sized_image(200, 100)])
        comparison = compared(["internvl", {"max_length": random.randint(1, 900)}], ["nvila-lite"], sample=sample)
        if all(column.encoding for column in comparison.columns):
            hunks = comparison.diff()
            for side, column in zip(("left", "right"), comparison.columns, strict=True):
                shown = sum(item.count for hunk in hunks for item in getattr(hunk, side))
                assert shown + sum(hunk.hidden for hunk in hunks) == column.encoding.length


def test_other_vocabularies_have_no_diff():
    with pytest.raises(InspectorError, match="different vocabularies"):
        compared(["nvila"], ["llava-next"]).diff()


@pytest.mark.parametrize("choice", [["internvl"], ["qwen2-vl"], ["qwen2-vl", {"max_length": 900}], ["nvila"]])
@pytest.mark.parametrize("videos", [0, 1])
def test_a_dot_is_its_columns_count_and_lies_on_its_curve(choice, videos):
    media = [sized_image(), sized_image(1300, 700), sized_image(90, 300), *[sized_video()] * videos]
    comparison = compared(choice, sample=sample_of("<image>" * 3 + "<video>" * videos, "A cat.", media=media))
    encoding = comparison.columns[0].encoding
    for axes in draw_curves(comparison).axes[: 1 + videos]:
        lines = {line.get_gid(): line.get_xydata().tolist() for line in axes.lines}
        assert [count for _, count in lines.get("dot", [])] == ([encoding.visual_count] if encoding else [])
        assert all(dot in lines["curve"] for dot in lines.get("dot", []))


def test_a_rejected_row_has_no_dot():
    figure = draw_curves(compared(["llamafactory"], sample=sample_of("<image><image>", "A.", media=[sized_image()])))
    assert "dot" not in [line.get_gid() for axes in figure.axes for line in axes.lines]
    assert "rejects this sample" in figure.legends[0].get_texts()[0].get_text()


def test_a_real_videos_curve_grows_whatever_the_trainers_decoder():
    sample = EXAMPLES["clip"].sample()
    measure(sample.media[0], Locator())
    figure = draw_curves(compared(["qwen2-vl"], ["llamafactory"], ["ms-swift"], sample=sample))
    curves = [line.get_ydata() for line in figure.axes[1].lines if line.get_gid() == "curve"]
    assert [curve[0] < curve[20] for curve in curves] == [True] * 3


def test_a_long_sample_is_encoded_at_few_sizes():
    assert len(scaled(sample_of("<image>", "word " * 100_000, media=[sized_image()]), "image")) == 5


def test_the_command_prints_a_table_a_diff_and_a_plot(run_cli, tmp_path):
    write_image(tmp_path / "a.jpg")
    file = tmp_path / "row.json"
    file.write_text(json.dumps(llava_row("<image>\nWhat?", "A cat.", image="a.jpg")))

    every = run_cli("compare", file, "--plot", tmp_path / "plot.svg")
    two = run_cli("compare", file, "-r", "internvl", "-r", "internvl:max_dynamic_patch=1,use_thumbnail=false")
    as_json = json.loads(
        run_cli("compare", file, "-r", "nvila", "-r", "qwen2-vl", "--set", "max_tiles=9", "--json").out
    )

    assert every.status == 0 and "3,072" in every.out and "ms-swift" in every.out
    assert (tmp_path / "plot.svg").stat().st_size > 10_000
    assert "<IMG_CONTEXT> × 3,328" in two.out and "<IMG_CONTEXT> × 256" in two.out
    assert [column["tokens"]["visual"] for column in as_json["columns"]] == [2304, 391]


def test_an_option_that_no_column_has_is_refused():
    with pytest.raises(InspectorError, match="Did you mean 'max_tiles'"):
        vlm_inspector.compare([llava_row("Hi", "Hello")], ["nvila"], {"max_tile": 9})
