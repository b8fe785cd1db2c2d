import pytest

from vlm_inspector import InspectorError
from vlm_inspector.recipes import load_recipe, recipe_class, recipe_names
from vlm_inspector.recipes.options import describe, parse_options


def test_strings_become_values():
    given = {
        "max_length": " 4096",
        "fps": "1.5",
        "video_as_images": "True",
        "max_num_images": "null",
        "system_prompt": "7",
    }
    options = load_recipe("nvila", given).options
    assert (options.max_length, options.fps, options.video_as_images) == (4096, 1.5, True)
    assert (options.max_num_images, options.system_prompt) == (None, "7")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("intern-vl", {}, "Did you mean 'internvl'"),
        ("internvl", {"max_lenght": 1}, "Did you mean 'max_length'"),
        ("internvl", {"force_image_size": 224}, "Did you mean 'image_size'"),
        ("internvl", {"max_length": 0}, "max_length must be a whole number from 1 to"),
        ("internvl", {"max_dynamic_patch": 10**9}, "from 1 to 256"),
        ("internvl", {"downsample_ratio": "nan"}, "downsample_ratio must be a number"),
        ("internvl", {"use_thumbnail": "maybe"}, "true or false, not 'maybe'"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(InspectorError, match=message):
        load_recipe(name, options)


@pytest.mark.parametrize("name", recipe_names())
def test_every_option_is_explained_and_its_default_can_be_typed(name):
    options_type = recipe_class(name).options_type
    described = describe(options_type).values()
    assert all(info.meaning for info in described)
    assert parse_options(options_type, {info.name: info.default_text for info in described}, name) == options_type()


def test_a_whole_number_may_be_spelled_as_the_page_spells_it():
    assert load_recipe("internvl", {"max_length": " 3,470"}).options.max_length == 3470
    assert load_recipe("qwen2-vl", {"max_pixels": "1,003,520"}).options.max_pixels == 1_003_520


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_length", "3,47"), ("max_length", "0,470"), ("video_fps", "1,000")],
)
def test_a_comma_that_may_be_a_decimal_one_is_refused(name, value):
    with pytest.raises(InspectorError, match=f"{name} must be"):
        load_recipe("llamafactory" if name == "video_fps" else "internvl", {name: value})
