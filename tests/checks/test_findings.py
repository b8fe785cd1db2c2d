"""What a finding says: its cause, its place, its fix and its remedies."""

import pytest
from msgspec.structs import replace

import vlm_inspector
from tests.checks.planting import clean_sample, found, typed_stop_token, with_image
from tests.support import llava_row, sample_of, sized_image, sized_video
from vlm_inspector import InspectorError
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.style import Style


def inspected(name, *samples, ignore=(), **options):
    return Inspection(samples, load_recipe(name, options), ignore=ignore)


def findings_of(name, sample, **options):
    return inspected(name, sample, **options).rows[0].findings


@pytest.mark.parametrize(
    ("name", "limit", "budget", "words"),
    [
        ("internvl", 2000, "max_dynamic_patch", "max_length"),
        ("minicpm-v", 200, "max_slice_nums", "model_max_length"),
        ("nvila", 2000, "max_tiles", "model_max_length"),
        ("nvila-lite", 1000, "max_tiles", "model_max_length"),
        ("qwen2-vl", 300, "max_pixels", "max_padding_length"),
    ],
)
def test_n_is_the_full_length_and_m_the_largest_setting_that_fits(name, limit, budget, words):
    recipe, sample = load_recipe(name, {"max_length": limit}), with_image(clean_sample(), width=640, height=480)
    row = Inspection([sample], recipe).rows[0]
    cause, length = row.findings[0], row.encoding.full_length
    longer, smaller = cause.remedies

    assert longer == {"max_length": length}
    assert cause.fix == f"Raise {words} to {length:,}, or lower {budget} to {smaller[budget]:,}."
    assert found(recipe, sample, **longer) == found(recipe, sample, **smaller) == []
    assert found(recipe, sample, **{budget: smaller[budget] + 1})
    assert {finding.caused_by for finding in row.findings[1:]} <= {cause.code}
    assert cause.positions[0][0] == limit


def test_no_smaller_picture_is_offered_for_text_that_is_too_long():
    (finding,) = findings_of("internvl", sample_of("<image>", "word " * 9000, media=[sized_image()]))
    assert [list(remedy) for remedy in finding.remedies] == [["max_length"]]


@pytest.mark.parametrize(
    ("name", "sample", "options", "remedy"),
    [
        ("llava-next", clean_sample(), {"stop_string": "###"}, {"stop_string": "</s>"}),
        (
            "nvila",
            sample_of("<image><image>", "Two.", media=[sized_image()] * 2),
            {"max_num_images": 1},
            {"max_num_images": None},
        ),
        ("nvila", sample_of("<video>", "Rain.", media=[sized_video(frames=3)]), {}, {"num_video_frames": 3}),
        ("minicpm-v", sample_of("<video>", "Rain.", media=[sized_video(frames=300)]), {}, {"max_num_frames": 16}),
        (
            "internvl",
            with_image(clean_sample(), width=1500, height=1500),
            {"max_dynamic_patch": 1},
            {"max_dynamic_patch": 4},
        ),
        ("internvl", with_image(clean_sample(), width=178, height=218), {}, {"max_dynamic_patch": 3}),
    ],
)
def test_other_remedies_work(name, sample, options, remedy):
    assert findings_of(name, sample, **options)[0].remedies == [remedy]
    assert findings_of(name, sample, **options | remedy) == []


def test_a_typed_token_is_pointed_at():
    recipe = load_recipe("internvl")
    row = Inspection([typed_stop_token(clean_sample(), recipe)], recipe).rows[0]
    ((start, stop),) = row.findings[0].positions
    assert recipe.vocabulary.decode(row.encoding.full_ids()[start - 1 : stop + 1]) == " <|im_end|> mean"


def test_a_file_finding_points_at_its_placeholders():
    row = inspected("nvila", with_image(clean_sample(), orientation=6)).rows[0]
    (finding,), (run,) = row.findings, row.encoding.runs
    assert (finding.media, finding.positions) == (0, [(run.start, run.stop + 1)])
    assert "does not apply" in finding.message


def test_what_happens_to_every_row_is_said_once():
    result = inspected("minicpm-v", clean_sample(1), clean_sample(2))
    assert {"template-labelled", "label-differs-from-token"} < {finding.code for finding in result.recipe_findings}
    assert result.findings == result.recipe_findings

    darkened = inspected("llava-next", clean_sample()).findings[0]
    assert (darkened.code, darkened.severity) == ("pixels-rescaled-twice", "error")
    assert inspected("internvl", use_varlen_attn=True).findings[0].remedies == [{"use_varlen_attn": False}]


def test_ignoring_a_cause_frees_its_consequences():
    findings = findings_of("minicpm-v", clean_sample(), max_length=60, ignore=["truncated-media"])
    assert [(each.code, each.caused_by) for each in findings] == [
        ("truncated-answer", None),
        ("no-labels", "truncated-answer"),
        ("row-rejected", "truncated-answer"),
    ]


def test_an_unknown_code_names_the_nearest():
    with pytest.raises(InspectorError, match="Did you mean 'no-labels'"):
        inspected("internvl", ignore=["no-label"])


def test_each_cause_for_conversion_is_said_once():
    def read_as(role, *keys, layout="llava"):
        style = Style(tuple((key, key) for key in ("conversations", *keys)), (("user_tag", role),))
        return replace(clean_sample(), layout=layout, style=style)

    rows = [read_as("human", "image"), read_as("Human"), read_as("Human", "system_prompt")]
    result = inspected("internvl", *rows, read_as("user", layout="other"))

    assert [[finding.fix for finding in row.findings] for row in result.rows] == [
        [],
        ["Write 'human' instead."],
        ["Move its text into a turn."],
        ["Convert the rows to LLaVA's layout: `conversations` of `from` and `value`."],
    ]
    assert inspected("minicpm-v", rows[0]).recipe_findings[0].code == "needs-conversion"


def test_real_rows_that_need_conversion():
    def messages(name, row):
        result = vlm_inspector.inspect([row], name)
        return [finding.message for finding in result.findings if finding.code == "needs-conversion"]

    parts = [{"from": "human", "value": [{"type": "text", "text": "Hi"}]}, {"from": "bot", "value": "Hello"}]
    roles = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]

    assert messages("nvila", llava_row("Hi", "Hello")) == messages("minicpm-v", {"conversations": roles}) == []
    assert messages("nvila", {"conversations": parts}) == [
        "The trainer does not read content that is a list of parts.",
        "The trainer does not read the role 'bot'.",
    ]
    assert messages("qwen2-vl", {"messages": roles}) == ["The trainer does not read the key 'messages'."]


def test_a_preference_row_is_not_told_to_drop_its_question():
    row = llava_row("Which?") | {"chosen": "This.", "rejected": "That."}
    findings = vlm_inspector.inspect([row], "llamafactory").rows[0].findings
    assert [finding.code for finding in findings] == ["needs-conversion"]
