"""Tool calls and reasoning under LLaMA-Factory and ms-swift. tests/trainers/tools.py holds them to the trainers."""

import json

import pytest

import vlm_inspector
from tests.support import write_image
from vlm_inspector.encoding import total
from vlm_inspector.readback.thoughts import thoughts_of
from vlm_inspector.render.payload import row_payload
from vlm_inspector.render.terminal_tokens import token_lines

LF, SWIFT = "llamafactory", "ms-swift"
TOOLS = json.dumps([{"name": "zoom", "description": "Crop it."}])
CALL = '{"name":"zoom","arguments":{"steps":[1,2],"why":"é"}}'
AS_JSON = '<tool_call>\n{"name": "zoom", "arguments": {"steps": [1, 2], "why": "é"}}\n</tool_call>'
AS_BLOCK = (
    "<tool_call>\n<function=zoom>\n<parameter=steps>\n[1, 2]\n</parameter>\n<parameter=why>\né\n</parameter>\n"
    "</function>\n</tool_call>"
)
THOUGHT, END = "<think>\nIt is red.\n</think>", "<|im_end|>\n"
ASK, CALLS, RESULT, ANSWER = ("user", "Where?"), ("function_call", CALL), ("observation", "42"), ("assistant", "Left.")
both = pytest.mark.parametrize("recipe", [LF, SWIFT])


def row(*turns, **columns):
    messages = [dict(zip(("role", "content", "tool_calls"), turn, strict=False)) for turn in turns]
    return {"messages": messages, "tools": TOOLS} | columns


def inspected(recipe, *turns, columns=None, **options):
    return vlm_inspector.inspect([row(*turns, **columns or {})], recipe, options=options)


def codes(result):
    return [finding.code for finding in result.rows[0].findings]


def whole(result):
    return result.recipe.vocabulary.decode(result.rows[0].encoding.input_ids())


def trained(result):
    return result.recipe.vocabulary.decode([label for label in result.rows[0].encoding.labels() if label >= 0])


@both
@pytest.mark.parametrize("model", ["qwen2-vl", "qwen2.5-vl", "qwen3-vl", "qwen3.5"])
def test_calls_are_trained_and_results_are_not(recipe, model, stand_ins, tmp_path):
    write_image(picture := tmp_path / "crop.png")
    options = {"tokenizer": str(stand_ins / model)} if model == "qwen3.5" else {}
    turns = ASK, CALLS, ("observation", "<image>42"), ANSWER

    result = inspected(recipe, *turns, columns={"images": [str(picture)]}, model=model, **options)

    assert trained(result) == f"{AS_BLOCK if options else AS_JSON}{END}Left.{END}"
    assert "<|im_start|>user\n<tool_response>\n<|vision_start|>" in whole(result)
    assert '"name": "zoom", "description": "Crop it."' in whole(result)
    assert codes(result) == []


def test_ms_swift_joins_an_answer_with_its_calls_and_their_results():
    listed = [{"function": json.loads(CALL)}] * 2
    for turns in ([("assistant", "Hm."), CALLS, CALLS], [("assistant", "Hm.", listed)]):
        result = inspected(SWIFT, ASK, *turns, RESULT, RESULT, ANSWER)

        assert trained(result) == f"Hm.{AS_JSON}\n{AS_JSON}{END}Left.{END}"
        assert "42\n</tool_response>\n<tool_response>\n42" in whole(result)
        assert codes(result) == []
    assert codes(inspected(SWIFT, ASK, ("assistant", None, listed))) == []


def test_llamafactory_writes_an_empty_system_turn_for_an_empty_list_of_tools():
    assert whole(inspected(LF, ASK, ANSWER, columns={"tools": "[]"})).startswith(f"<|im_start|>system\n{END}")
    assert whole(inspected(SWIFT, ASK, ANSWER, columns={"tools": "[]"})).startswith("<|im_start|>user")


@both
@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([ASK, ("function_call", CALL[:-1]), RESULT, ANSWER], ["tool-call-malformed", "row-rejected"]),
        ([ASK, ("function_call", '{"name": "zoom"}')], ["tool-call-malformed", "row-rejected"]),
        ([ASK, ("assistant", '<tool_call>\n{"name": zoom}\n</tool_call>')], ["tool-call-malformed"]),
        ([ASK, ("function_call", CALL.replace("zoom", "pan")), RESULT, ANSWER], ["tool-undeclared"]),
        ([ASK, ANSWER, RESULT, ANSWER], ["tool-result-without-call"]),
        ([ASK, ("assistant", f"{AS_JSON}<tool_response>42</tool_response>Left.")], ["tool-result-labelled"]),
        ([ASK, CALLS, RESULT, ASK, ANSWER], ["role-order", "row-rejected"]),
        ([ASK, ("assistant", AS_BLOCK), RESULT, ANSWER], []),
        ([ASK, CALLS], []),
    ],
)
def test_faults_of_tool_rows(recipe, turns, expected):
    assert codes(inspected(recipe, *turns)) == expected


def test_faults_that_depend_on_the_trainer():
    turns, listed = (ASK, CALLS, RESULT, ANSWER), {"tools": json.loads(TOOLS)}
    quoted = ("function_call", '{"name": "zoom", "arguments": "{}"}')

    assert codes(inspected(LF, *turns, train_on_prompt=True)) == ["tool-result-labelled"]
    assert codes(inspected(SWIFT, *turns, loss_scale="all")) == ["tool-result-labelled"]
    assert codes(inspected(LF, *turns, columns=listed)) == ["tools-malformed", "row-rejected"]
    assert codes(inspected(SWIFT, *turns, columns=listed)) == ["text-rewritten"]
    assert (codes(inspected(LF, ASK, quoted)), codes(inspected(SWIFT, ASK, quoted))) == (["tool-call-malformed"], [])
    assert trained(inspected(LF, ASK, CALLS, tool_format="qwen3_5")) == AS_BLOCK + END.strip()
    assert trained(inspected(SWIFT, ASK, CALLS, agent_template="qwen3_5")) == AS_BLOCK + END
    assert codes(inspected(LF, ASK, ("assistant", "", [json.loads(CALL)]))) == ["not-checked"]


def test_results_that_ms_swift_would_sort_are_not_guessed_at():
    calls = [{"id": name, "function": json.loads(CALL)} for name in "ab"]
    for order, expected in (("ab", []), ("ba", ["not-checked"])):
        stored = row(ASK, ("assistant", "", calls), ("tool", "1"), ("tool", "2"), ANSWER)
        for turn, name in zip(stored["messages"][2:], order, strict=False):
            turn["tool_call_id"] = name
        assert codes(vlm_inspector.inspect([stored], SWIFT)) == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, set()),
        ({"columns": {"messages": "conversations"}}, {"column-not-named", "tool-undeclared"}),
        (
            {"tags": {"role_tag": "from", "content_tag": "value", "user_tag": "human", "assistant_tag": "gpt"}},
            {"unknown-role", "row-rejected"},
        ),
    ],
)
def test_a_config_must_name_the_tools_and_their_roles(tmp_path, entry, expected):
    turns = [{"from": role, "value": text} for role, text in (("human", "Where?"), CALLS, RESULT, ("gpt", "Left."))]
    named = {
        "file_name": "rows.json",
        "formatting": "sharegpt",
        "columns": {"messages": "conversations", "tools": "tools"},
    }
    (tmp_path / "rows.json").write_text(json.dumps([{"conversations": turns, "tools": TOOLS}]))
    (tmp_path / "dataset_info.json").write_text(json.dumps({"rows": named | entry}))
    config = tmp_path / "train.yaml"
    config.write_text(
        "model_name_or_path: Qwen/Qwen2.5-VL-3B-Instruct\ntemplate: qwen2_vl\ndataset: rows\ndataset_dir: ."
    )

    assert set(vlm_inspector.audit(config).to_dict()["findings"]) == expected


@both
@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (f"{THOUGHT}\n\nLeft.", None),
        ("<think>\nIt is red. Left.", "is not closed"),
        ("<think><think>Red.</think>Left.", "is not closed"),
        ("It is red.\n</think>\n\nLeft.", "is not opened"),
        (f"{THOUGHT}\n\n", "has no answer"),
    ],
)
def test_malformed_reasoning(recipe, answer, fault):
    findings = inspected(recipe, ("user", "Use <think>."), ("assistant", answer)).rows[0].findings

    assert [(each.code, fault in each.message) for each in findings] == [("reasoning-malformed", True)] * bool(fault)


def test_a_call_is_an_answer_to_a_thought():
    assert codes(inspected(SWIFT, ASK, ("assistant", THOUGHT), CALLS)) == []
    assert codes(inspected(LF, ASK, ("function_call", f"{THOUGHT}\n\n{CALL}"))) == []


@pytest.mark.parametrize("model", ["qwen2.5-vl", "qwen3-vl"])
def test_thoughts_are_found_whether_or_not_their_tags_are_tokens(model):
    turns = ASK, ("assistant", f"{THOUGHT} Left.")
    result = inspected(LF, *turns, columns={"tools": ""}, model=model)
    sample, encoding, vocabulary = result.rows[0].sample, result.rows[0].encoding, result.recipe.vocabulary

    ((start, stop),) = thoughts_of(sample, encoding, vocabulary)
    assert vocabulary.decode(encoding.full_ids()[start:stop]) == THOUGHT
    for limit, expected in ((stop - 1, ["truncated-answer", "truncated-reasoning"]), (stop, ["truncated-answer"])):
        cut = inspected(
            SWIFT, *turns, columns={"tools": ""}, model=model, max_length=limit, truncation_strategy="right"
        )
        assert codes(cut) == expected


def test_a_template_that_drops_thoughts_is_named():
    turns = [ASK, ("assistant", f"{THOUGHT}\n\nLeft.")] * 2

    assert codes(inspected(LF, *turns, template="qwen3_vl")) == []
    assert codes(inspected(LF, *turns, template="qwen3_vl", enable_thinking=False)) == ["reasoning-dropped"]
    assert codes(inspected(LF, *turns, template="qwen3_vl", mask_history=True)) == ["earlier-reasoning-dropped"]
    assert codes(inspected(SWIFT, *turns, preserve_thinking=False)) == ["reasoning-dropped"]


def test_thoughts_are_marked_and_counted():
    stored = row(ASK, ("assistant", f"{THOUGHT} Left."))
    result = vlm_inspector.inspect([stored], SWIFT)
    sample, encoding, vocabulary = result.rows[0].sample, result.rows[0].encoding, result.recipe.vocabulary
    size = len(vocabulary.encode(THOUGHT))

    lines = [line.plain for line in token_lines(sample, encoding, vocabulary, 200)]
    assert [line.split()[1] for line in lines[-4:-1]] == ["ignored", "THOUGHT", "TRAINED"]
    assert lines[-1].startswith(f"{size} of the {encoding.trained_count} trained tokens")
    assert total(row_payload(result)["encoding"]["thoughts"]) == size
    assert vlm_inspector.audit([stored, row(ASK, ANSWER), stored], SWIFT).to_dict()["thought_tokens"] == 2 * size
