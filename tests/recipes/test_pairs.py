"""Preference pairs and KTO rows under the built-in recipes."""

import json

import pytest

import vlm_inspector
from tests.support import write_image
from vlm_inspector.encoding import IGNORE
from vlm_inspector.errors import InspectorError

ASKED = [{"role": "user", "content": "Where is the button?"}]
LONG = "It is blue and round. " * 40
TRAINERS = ("llamafactory", "ms-swift")


def answer(text):
    return {"role": "assistant", "content": text}


def pair(recipe, chosen="Top left.", rejected="Bottom.", prompt=ASKED, **more):
    return {
        "llamafactory": {"messages": prompt, "chosen": answer(chosen), "rejected": answer(rejected)},
        "ms-swift": {"messages": [*prompt, answer(chosen)], "rejected_response": rejected},
        "trl": {"prompt": prompt, "chosen": [answer(chosen)], "rejected": [answer(rejected)]},
    }[recipe] | more


def labelled(label, text="Top left."):
    return {"messages": [*ASKED, answer(text)], "label": label}


@pytest.fixture
def stored(tmp_path):
    def write(*rows):
        (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / "rows.jsonl"

    write_image(tmp_path / "a.png", 64, 64)
    write_image(tmp_path / "b.png", 128, 64)
    return write


def taught(inspection, side):
    return inspection.recipe.vocabulary.decode([label for label in side["labels"] if label != IGNORE])


def codes(inspection):
    return [(finding.code, finding.side) for finding in inspection.findings]


@pytest.mark.parametrize("recipe", TRAINERS)
def test_a_pair_trains_the_last_answer_of_each_side(recipe, stored):
    inspection = vlm_inspector.inspect(stored(pair(recipe, prompt=[*ASKED, answer("Which?"), *ASKED])), recipe)

    (row,) = inspection.to_dict()["rows"]
    assert "input_ids" not in row
    assert [taught(inspection, side) for side in row["sides"].values()] == [
        "Top left.<|im_end|>\n",
        "Bottom.<|im_end|>\n",
    ]
    assert codes(inspection) == []
    assert "Task: preference pairs, taken from the rows." in inspection.notes


def test_trl_takes_a_pair_whatever_its_dataset_format(stored, tmp_path):
    from tests.recipes.trl_processors import save_processor

    save_processor("qwen", tmp_path / "qwen")
    inspection = vlm_inspector.inspect(stored(pair("trl", images=["a.png"])), "trl", {"model": str(tmp_path / "qwen")})

    sides = inspection.to_dict()["rows"][0]["sides"]
    assert taught(inspection, sides["chosen"]).startswith("Top left.")
    assert taught(inspection, sides["rejected"]).startswith("Bottom.")
    assert codes(inspection) == []
    unpaired = [{"prompt": ASKED, "completion": [answer("No.")], key: False} for key in ("label", "kto_tag")]
    rows = vlm_inspector.inspect(unpaired, inspection.recipe.name, {"model": str(tmp_path / "qwen")}).to_dict()["rows"]
    assert [(row["outcome"], row["desirable"]) for row in rows] == [("encoded", False), ("rejected", False)]


def test_the_longer_answer_cuts_llamafactorys_shared_prompt(stored):
    row = pair("llamafactory", rejected=LONG, prompt=[{"role": "user", "content": LONG}])

    inspection = vlm_inspector.inspect(stored(row), "llamafactory", {"max_length": 100})

    chosen, rejected = inspection.to_dict()["rows"][0]["sides"].values()
    assert chosen["labels"].count(IGNORE) == rejected["labels"].count(IGNORE) == 51
    assert (len(chosen["labels"]), len(rejected["labels"])) == (56, 100)
    assert codes(inspection) == [("truncated-answer", "rejected"), ("truncated-prompt", None)]
    assert inspection.findings[0].remedies == [{"max_length": inspection.rows[0].encoding.rejected.full_length}]


def test_ms_swift_loses_a_pair_whose_rejected_side_is_too_long(stored):
    path = stored(pair("ms-swift", rejected=LONG), pair("ms-swift"))

    report = vlm_inspector.audit(path, "ms-swift", {"max_length": 100}, workers=1).to_dict()

    assert report["findings"] == {"row-rejected": 1, "over-length": 1}
    assert report["task"] == "preference"
    roomy = vlm_inspector.audit(path, "ms-swift", report["advice"]["max_length"][-1]["options"], workers=1)
    assert roomy.findings == {}


@pytest.mark.parametrize("recipe", TRAINERS)
def test_equal_sides_are_found_also_when_the_cut_makes_them_so(recipe, stored):
    options = {"max_length": 100} | ({"truncation_strategy": "right"} if recipe == "ms-swift" else {})
    path = stored(pair(recipe, "Yes.", "Yes."), pair(recipe, LONG + "Yes.", LONG + "No."), pair(recipe))

    rows = vlm_inspector.inspect(path, recipe, options).rows

    assert [any(each.code == "pair-identical" for each in row.findings) for row in rows] == [True, True, False]


def test_a_side_with_no_trained_token_is_named(stored):
    row = pair("ms-swift")

    inspection = vlm_inspector.inspect(
        stored({"messages": row["messages"], "rejected_messages": [{"role": "user", "content": LONG}, answer("No.")]}),
        "ms-swift",
        {"max_length": 100, "truncation_strategy": "right"},
    )

    assert ("no-labels", "rejected") in codes(inspection)
    assert ("no-labels", "chosen") not in codes(inspection)


def test_the_rejected_side_may_have_its_own_images(stored):
    prompt = [{"role": "user", "content": "<image>Where?"}]
    rows = [
        pair("ms-swift", prompt=prompt, images=["a.png"], rejected_images=[name])
        for name in ("b.png", "a.png", "c.png")
    ]

    other, same, lost = vlm_inspector.inspect(stored(*rows), "ms-swift").rows

    assert [side.visual_count for side in other.encoding.sides] == [4, 8]
    assert "pair-media-differ" in [finding.code for finding in other.findings]
    assert "pair-media-differ" not in [finding.code for finding in same.findings]
    assert (lost.findings[0].code, lost.findings[0].side) == ("media-missing", "rejected")


@pytest.mark.parametrize(("recipe", "other"), [TRAINERS, TRAINERS[::-1]])
def test_another_trainers_pair_needs_conversion(recipe, other, stored):
    assert codes(vlm_inspector.inspect(stored(pair(other)), recipe)) == [("needs-conversion", None)]


@pytest.mark.parametrize("recipe", TRAINERS)
def test_the_told_task_rules_over_the_rows(recipe, stored):
    path = stored({"messages": [*ASKED, answer("Top left.")]}, pair(recipe))

    def outcomes(task):
        return [row["outcome"] for row in vlm_inspector.inspect(path, recipe, {"task": task}).to_dict()["rows"]]

    assert outcomes("preference") == ["rejected", "encoded"]
    assert outcomes("sft") == ["encoded", "unchecked"]
    assert [each.code for each in vlm_inspector.audit(path, recipe, workers=1).dataset_findings] == ["mixed-tasks"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([pair("ms-swift", f"It is at the top, in place {n}.") for n in range(20)], ["chosen-longer"]),
        ([pair("ms-swift", f"Top {n}.", "At the very bottom of it." * (n % 2) + "No") for n in range(20)], []),
        ([labelled(True), labelled(True, "Top.")], ["labels-one-sided"]),
        ([labelled(True), labelled(False, "Top.")], []),
    ],
)
def test_what_only_the_whole_dataset_shows(rows, expected, stored):
    report = vlm_inspector.audit(stored(*rows), "ms-swift", workers=1)

    assert [finding.code for finding in report.dataset_findings] == expected
    assert report.findings == {}


def test_budget_advice_counts_both_sides(stored):
    prompt = [{"role": "user", "content": "<image>Where?"}]
    path = stored(*[pair("llamafactory", rejected="No. " * n, prompt=prompt, images=["big.png"]) for n in (1, 2, 60)])
    write_image(path.with_name("big.png"), 900, 900)
    options = {"max_length": 700}

    advised = vlm_inspector.audit(path, "llamafactory", options, workers=1).to_dict()["advice"]["budget"]

    assert advised
    for advice in advised:
        again = vlm_inspector.audit(path, "llamafactory", options | advice["options"], workers=1).to_dict()
        assert (again["tokens"], again["cut"]) == (advice["tokens"], advice["cut"])


def test_llamafactorys_stage_gives_the_task_and_must_fit_ranking(stored, tmp_path):
    stored(pair("llamafactory"))
    columns = {name: name for name in ("messages", "chosen", "rejected")}
    tags = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
    entry = {"file_name": "rows.jsonl", "formatting": "sharegpt", "ranking": True, "columns": columns, "tags": tags}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"mine": entry}))

    def audit(stage):
        config = {"model_name_or_path": "Qwen/Qwen2.5-VL-7B-Instruct", "template": "qwen2_vl", "stage": stage}
        (tmp_path / "train.yaml").write_text(json.dumps(config | {"dataset": "mine", "dataset_dir": str(tmp_path)}))
        return vlm_inspector.audit(config=tmp_path / "train.yaml", trainer_python="none", workers=1).to_dict()

    report = audit("dpo")
    assert (report["task"], report["verdict"]) == ("preference", "sound")
    with pytest.raises(InspectorError, match="has ranking: true, so LLaMA-Factory refuses it with stage sft"):
        audit("sft")


@pytest.mark.parametrize(
    ("flags", "row", "task"),
    [
        ("", pair("ms-swift"), "preference"),
        ("--rlhf_type orpo", pair("ms-swift"), "preference"),
        ("--rlhf_type kto", labelled(False), "kto"),
        (
            """--rlhf_type kto --columns '{"good": "label"}'""",
            {"messages": labelled(False)["messages"], "good": False},
            "kto",
        ),
    ],
)
def test_ms_swifts_rlhf_type_gives_the_task(flags, row, task, stored, tmp_path):
    script = tmp_path / "train.sh"
    script.write_text(f"swift rlhf --model Qwen/Qwen3-VL-4B-Instruct --dataset {stored(row)} {flags}")

    inspection = vlm_inspector.inspect(config=script, trainer_python="none")

    assert (inspection.task, codes(inspection)) == (task, [])


def test_an_alpaca_pair_has_its_answers_as_text(stored):
    inspection = vlm_inspector.inspect(
        stored({"instruction": "Where?", "chosen": "Top.", "rejected": ""}), "llamafactory"
    )

    assert codes(inspection) == [("empty-answer", "rejected")]
